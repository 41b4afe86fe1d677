//! The policy on made-up facts, with no file and no process.

use super::exceptions::{Exception, ExceptionList};
use super::*;
use crate::container::{Found, Item, Surroundings};
use crate::diagnostic::{Error, ErrorKind, Fault, Rule, Severity, Subject, Unread, fault};
use crate::diff::{Changes, Compared};
use crate::report::{Description, Run};
use crate::text::pattern::{NamePattern, PathPattern};
use crate::tree::{self, FileName, ObjectFacts, Origin, ReadFile, Root, Scanned};

type FileFacts = tree::FileFacts<Description>;
type RunFacts = tree::RunFacts<Description>;

fn words(list: &[&str]) -> Vec<String> {
    list.iter().map(ToString::to_string).collect()
}

fn policy(allow: &[&str], deny: &[&str], all: Vec<Exception>) -> Policy {
    let exceptions = ExceptionList { file: "kdbind.toml".into(), all };
    Policy::new(&words(allow), &words(deny), Some(exceptions)).unwrap()
}

fn exception(rule: Rule) -> Exception {
    Exception { rule, path: None, kernel: None, line: 1, description: rule.name().into() }
}

/// One code object that has been checked, and has these faults.
fn object_with(faults: Vec<Fault>) -> FileFacts {
    let object =
        ObjectFacts { target: None, version: None, faults, result: Description::default() };
    let items = vec![Item::Object(Surroundings::default(), Some(object))];
    FileFacts::new(Found::new(items))
}

fn unread() -> Fault {
    Fault {
        unread: Some(Unread::DeviceCode),
        ..fault!(CodeUnread, "it is of a later version").of_unread_format()
    }
}

/// A run over the folder `tree`.
fn folder(files: Vec<(&str, FileFacts)>) -> RunFacts {
    let name =
        |path: String, origin| FileName { path: path.into(), relative_paths: Vec::new(), origin };
    let root = Root {
        name: name("tree".into(), Origin::Named),
        is_folder: true,
        real_folder: Default::default(),
        neighbours: None,
    };
    let mut read = Vec::new();
    for (path, facts) in files {
        let name = name(format!("tree/{path}"), Origin::Walked(path.into()));
        read.push(ReadFile {
            name,
            roots: vec![0],
            real_paths: Vec::new(),
            facts: Ok(facts),
            loader_members: Vec::new(),
        });
    }
    let (passed_over, errors, skipped) = Default::default();
    RunFacts::new(Scanned { roots: vec![root], files: read, passed_over, errors, skipped })
}

fn rules(run: &Run) -> Vec<&'static str> {
    run.findings().map(|finding| finding.rule).collect()
}

#[test]
fn a_rules_own_name_outweighs_warnings() {
    let severity = |allow: &[&str], deny: &[&str]| {
        let facts = folder(vec![("k", object_with(vec![unread()]))]);
        let run = policy(allow, deny, Vec::new()).judge(facts);
        run.findings().next().map(|finding| finding.severity)
    };
    assert_eq!(severity(&[], &[]), Some(Severity::Warning));
    assert_eq!(severity(&[], &["warnings"]), Some(Severity::Error));
    assert_eq!(severity(&["code-unread"], &["warnings"]), None);
    assert_eq!(severity(&["warnings"], &["code-unread"]), Some(Severity::Error));
}

#[test]
fn an_unread_format_is_an_error_only_in_a_file_that_was_named() {
    let judge = |facts| exit_code(&policy(&[], &[], Vec::new()).judge(facts));
    let unread_file = || FileFacts::of_faults([unread()]);
    assert_eq!(judge(RunFacts::of_bytes("-", unread_file())), ExitCode::Fault);
    assert_eq!(
        judge(folder(vec![("a", unread_file()), ("k", object_with(vec![]))])),
        ExitCode::Done
    );
}

#[test]
fn an_exception_takes_away_its_own_rule_and_nothing_that_follows_from_it() {
    let facts = FileFacts::of_faults([unread(), fault!(TargetMissing, "no code runs on gfx900")]);
    let run = policy(&[], &[], vec![exception(Rule::CodeUnread)]).judge(folder(vec![("k", facts)]));
    assert_eq!(rules(&run), ["target-missing"]);
    assert_eq!(run.excepted, 1);
    assert_eq!(exit_code(&run), ExitCode::Fault);
}

#[test]
fn an_exception_needs_both_of_its_patterns_to_match() {
    let about =
        |name: &str| fault!(KernelSizes, "{name}").about(Subject::Kernel(name.as_bytes().into()));
    let both = || object_with(vec![about("gemm"), about("scan")]);
    let narrow = Exception {
        path: Some(PathPattern::new("lib/*").unwrap()),
        kernel: Some(NamePattern::new("ge*").unwrap()),
        ..exception(Rule::KernelSizes)
    };
    let run =
        policy(&[], &[], vec![narrow]).judge(folder(vec![("bin/k", both()), ("lib/k", both())]));
    assert_eq!(Vec::from_iter(run.findings().map(|it| &it.message)), ["gemm", "scan", "scan"]);
}

#[test]
fn an_exception_that_covers_nothing_is_a_finding() {
    let facts = folder(vec![("k", object_with(Vec::new()))]);
    let run = policy(&[], &[], vec![exception(Rule::CodeUnread)]).judge(facts);
    assert_eq!(rules(&run), ["exception-unused"]);
}

#[cfg(feature = "files")]
#[test]
fn a_baseline_lets_only_its_own_findings_pass() {
    let facts = |faults| folder(vec![("k", object_with(faults))]);
    let old = || fault!(HandleUnbound, "the handle is not bound");
    let first = policy(&[], &[], Vec::new()).judge(facts(vec![old()]));
    let stored = serde_json::to_string(&first.into_report()).unwrap();
    let judge = |faults| {
        let policy = policy(&[], &[], Vec::new()).with_baseline(Baseline::parse(&stored).unwrap());
        exit_code(&policy.judge(facts(faults)))
    };
    assert_eq!(judge(vec![old()]), ExitCode::Done);
    assert_eq!(
        judge(vec![old(), fault!(TargetMissing, "no code runs on gfx900")]),
        ExitCode::Fault
    );
}

#[test]
fn a_run_that_has_checked_nothing_does_not_pass() {
    let facts = || folder(vec![("k", FileFacts::of_faults([unread()]))]);
    for policy in [
        policy(&["code-unread"], &[], Vec::new()),
        policy(&[], &[], vec![exception(Rule::CodeUnread)]),
    ] {
        assert_eq!(exit_code(&policy.judge(facts())), ExitCode::Failure);
    }
}

#[test]
fn a_failure_of_the_machine_outweighs_any_finding() {
    let mut facts =
        folder(vec![("k", object_with(vec![fault!(HandleUnbound, "it is not bound")]))]);
    facts.errors.push(Error::new(ErrorKind::OutOfMemory, "out of memory"));
    assert_eq!(exit_code(&policy(&[], &[], Vec::new()).judge(facts)), ExitCode::Failure);
}

#[test]
fn a_gate_passes_only_if_it_has_compared_something_and_all_was_read() {
    let compared = Compared { has_old_target: true, has_old_kernel: true, has_common_kernel: true };
    let same = Changes { compared, ..Changes::default() };
    for name in Gates::names() {
        let gates = Gates::new(&words(&[name])).unwrap();
        let kind = |changes: &Changes, unread| {
            gates.judge(changes.clone(), unread).gate_failure.map(|error| error.kind())
        };
        assert_eq!(kind(&same, 0), None);
        assert_eq!(kind(&same, 1), Some(ErrorKind::GateFailed));
        assert_eq!(kind(&Changes::default(), 0), Some(ErrorKind::NoCodeObject));
    }
}
