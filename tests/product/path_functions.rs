//! The library's functions that take paths give what the commands give.

use kdbind::{DiffOptions, ErrorKind, InspectOptions, VerifyOptions};
use serde_json::{Value, to_value};

use crate::support::{Scratch, sample};

fn tree() -> Scratch {
    let scratch = Scratch::new();
    for name in ["enqueue.hsaco", "version3.ccob", "none.hsaco"] {
        scratch.write(&format!("tree/lib/{name}"), sample(name));
    }
    scratch
}

/// One field of each object in a report.
fn each(report: &Value, field: &str) -> Vec<Value> {
    report["objects"].as_array().unwrap().iter().map(|object| object[field].clone()).collect()
}

#[test]
fn verify_paths_gives_the_commands_findings_and_takes_its_baseline() {
    let scratch = tree();
    let root = scratch.path("tree");
    let command = scratch.kdbind(&format!("verify {} --format json", root.display())).exits(1);
    let report = kdbind::verify_paths(&[&root], &VerifyOptions::default()).unwrap();
    assert!(report.has_errors());
    for field in ["path", "findings"] {
        assert_eq!(each(&to_value(&report).unwrap(), field), each(&command.json(), field));
    }

    scratch.write("baseline.json", command.stdout);
    let mut options = VerifyOptions::default();
    options.baseline = Some(scratch.path("baseline.json"));
    let report = kdbind::verify_paths(&[&root], &options).unwrap();
    assert!(!report.has_errors() && report.objects[0].findings[0].is_in_baseline());
}

#[test]
fn verify_paths_takes_a_configuration_and_verify_refuses_one() {
    let scratch = tree();
    scratch.write("gate.toml", "[[exception]]\nrule = 'handle-unbound'\nreason = 'bound later'\n");
    let mut options = VerifyOptions::default();
    options.config = Some(scratch.path("gate.toml"));
    assert!(!kdbind::verify_paths(&[scratch.path("tree")], &options).unwrap().has_errors());
    let refusal = kdbind::verify(&sample("none.hsaco"), &options).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::InvalidOption);
}

#[test]
fn a_path_that_is_missing_or_has_no_code_does_not_pass() {
    let scratch = tree();
    scratch.write("text/a", "no code");
    let options = VerifyOptions::default();
    for (path, kind) in [("gone", ErrorKind::Io), ("text", ErrorKind::NoCodeObject)] {
        let report = kdbind::verify_paths(&[scratch.path(path)], &options).unwrap();
        assert!(report.has_errors());
        assert_eq!(report.failures[0].kind, kind);
    }
    assert!(kdbind::verify_paths(&[""; 0], &options).is_err());
}

#[test]
fn inspect_paths_gives_the_commands_kernels() {
    let scratch = tree();
    let mut options = InspectOptions::default();
    options.exclude = vec!["*.ccob".into()];
    let report = kdbind::inspect_paths(&[scratch.path("tree")], &options).unwrap();
    let command = scratch.kdbind("inspect tree --format json --exclude *.ccob").exits(0);
    assert_eq!(report.objects.len(), 2);
    assert_eq!(each(&to_value(&report).unwrap(), "kernels"), each(&command.json(), "kernels"));
}

#[test]
fn diff_paths_gives_the_commands_changes_and_judges_its_gates() {
    let scratch = Scratch::with(&["demo-1.0.hipfb", "demo-1.1.hipfb"]);
    let mut options = DiffOptions::default();
    options.fail_on = vec!["targets".into()];
    let [old, new] = ["demo-1.0.hipfb", "demo-1.1.hipfb"].map(|name| scratch.path(name));
    let difference = kdbind::diff_paths(&old, &new, &options).unwrap();
    let command =
        scratch.kdbind("diff demo-1.0.hipfb demo-1.1.hipfb --format json --fail-on targets");
    assert_eq!(to_value(&difference).unwrap()["changes"], command.exits(1).json()["changes"]);
    assert_eq!(difference.gate_failure().unwrap().kind(), ErrorKind::GateFailed);
    assert_eq!(kdbind::diff_paths(&old, &old, &options).unwrap().gate_failure(), None);
}
