//! For each rule, a good file with one thing changed, and a near miss.

mod containers;
mod handles;
mod launches;
mod loading;
mod metadata;

use std::cell::RefCell;
use std::collections::BTreeSet;

use kdbind::{Hide, Severity, VerifyOptions};
use serde_json::{Value, json};

use crate::elf_editor::*;
use crate::object_builder::Recipe;
use crate::support::Scratch;

fn rules_with(elf: &Elf, options: &VerifyOptions) -> Vec<&'static str> {
    let report = kdbind::verify(&elf.0, options).unwrap();
    report.objects.iter().flat_map(|object| &object.findings).map(|finding| finding.rule).collect()
}

thread_local! {
    /// The rules that this thread has seen both tripped and missed.
    static TRIED: RefCell<BTreeSet<String>> = RefCell::default();
}

#[track_caller]
pub fn assert_found(rule: &str, tripped: &[&str], missed: &[&str]) {
    assert!(tripped.contains(&rule), "{rule} is not in {tripped:?}");
    assert!(!missed.contains(&rule), "the near miss trips {rule}");
    TRIED.with_borrow_mut(|tried| tried.insert(rule.into()));
}

#[track_caller]
fn assert_rule(rule: &str, trips: &Elf, near_miss: &Elf) {
    let mut options = VerifyOptions::default();
    options.deny = vec![rule.into()];
    assert_found(rule, &rules_with(trips, &options), &rules_with(near_miss, &options));
}

/// The highest that the rule's findings have by default.
#[track_caller]
fn severity_of(rule: &str, elf: &Elf) -> Severity {
    let report = kdbind::verify(&elf.0, &Default::default()).unwrap();
    let findings = report.objects[0].findings.iter().filter(|finding| finding.rule == rule);
    let severities = findings.map(|finding| finding.severity);
    severities.max_by_key(|&severity| severity == Severity::Error).expect("the rule is tripped")
}

fn bound(name: &str) -> Elf {
    Elf::sample(&format!("{name}.hsaco")).patched()
}

fn edited(mut elf: Elf, edit: impl FnOnce(&mut Elf)) -> Elf {
    edit(&mut elf);
    elf
}

/// The bound sample trips the rule with the first value, and not with the second.
#[track_caller]
fn assert_edit<T>(rule: &str, values: [T; 2], edit: impl Fn(&mut Elf, T)) {
    let [trips, near_miss] = values.map(|value| edited(bound("enqueue"), |elf| edit(elf, value)));
    assert!(near_miss != bound("enqueue"), "the near miss of {rule} changes nothing");
    assert_rule(rule, &trips, &near_miss);
}

fn with_notes(edit: fn(usize, &mut Value)) -> Elf {
    Elf(Recipe { edit, ..Recipe::plain(2) }.build())
}

fn kernel(note: &mut Value) -> &mut Value {
    &mut note["amdhsa.kernels"][0]
}

fn argument(kind: &str) -> Value {
    json!([{".offset": 0, ".size": 0, ".value_kind": kind}])
}

#[test]
fn bound_samples_have_no_finding() {
    for name in [
        "enqueue",
        "gfx1030",
        "generic",
        "version2",
        "version3",
        "bss",
        "rodata",
        "emit-relocs",
        "two-notes",
        "nested",
        "helper",
        "none",
        "xnack",
    ] {
        // The stand-in for the device library loads the hidden arguments of every version.
        let is_old = ["version2", "version3", "bss"].contains(&name);
        let warnings = Vec::from_iter(is_old.then_some("kernarg-overrun"));
        assert_eq!(rules_with(&bound(name), &Default::default()), warnings, "{name}");
        assert!(!kdbind::verify(&bound(name).0, &Default::default()).unwrap().has_errors());
    }
}

#[test]
fn allow_and_deny_decide_the_exit_code() {
    let scratch = Scratch::with(&["query.hsaco"]);
    let verify = |flags: &str| scratch.kdbind(&format!("verify query.hsaco {flags}"));
    verify("").exits(1).prints("1 error, 1 warning");
    verify("--allow handle-unbound").exits(0).prints("0 errors, 1 warning");
    verify("--allow handle-unbound --deny warnings").exits(1).prints("error[handle-unused]");
    verify("--allow handle-unbound --deny warnings --allow handle-unused").exits(0);
    verify("--allow handle-unbund").exits(2).complains("Did you mean 'handle-unbound'?");
    verify("--rocm six").exits(2).complains("X.Y");
}

#[test]
fn an_exception_that_matches_nothing() {
    let [unused, used] = ["handle-orphan", "handle-unbound"].map(|rule| {
        let scratch = Scratch::with(&["query.hsaco"]);
        scratch.write("kdbind.toml", format!("[[exception]]\nrule = '{rule}'"));
        scratch.kdbind("verify query.hsaco").stdout
    });
    let words = |text| Vec::from_iter(str::split(text, ['[', ']']));
    assert_found("exception-unused", &words(&unused), &words(&used));
}

#[test]
fn every_rule_is_explained_and_is_tripped_by_a_case() {
    let families = [
        handles::CASES,
        loading::CASES,
        metadata::CASES,
        launches::CASES,
        containers::CASES,
        crate::installations::CASES,
    ];
    families.concat().iter().for_each(|case| case());
    an_exception_that_matches_nothing();
    let scratch = Scratch::new();
    let listed = scratch.kdbind("explain").exits(0).stdout;
    let rules =
        BTreeSet::from_iter(listed.lines().map(|line| line.split(' ').next().unwrap().into()));
    let untried = Vec::from_iter(rules.symmetric_difference(&TRIED.take()).cloned());
    assert_eq!(untried, [""; 0]);
    for rule in rules {
        let ran = scratch.kdbind(&format!("explain {rule}")).exits(0);
        ran.prints("Meaning: ").prints("Cause: ").prints("Cure: ");
    }
}
