//! Another process writes a file while kdbind works on it.

use std::fs::{self, File};
use std::process::Stdio;

use crate::object_builder::Recipe;
use crate::support::{KDBIND, Scratch, sample};

#[test]
fn a_file_that_is_truncated_while_it_is_read_fails_alone_and_by_name() {
    let large = Recipe::plain(3000).build();
    for arguments in [
        "verify large small",
        "inspect large small",
        "patch large small",
        "patch large -o out",
        "extract large -o .",
        "verify twin --against large",
    ] {
        // On a busy machine, kdbind may be done before this process gets its turn.
        let failed = (0..20).find_map(|_| {
            let scratch = Scratch::new();
            scratch.write("small", sample("none.hsaco"));
            ["large", "twin"].into_iter().for_each(|name| scratch.write(name, &large));
            let file = File::options().write(true).open(scratch.path("large")).unwrap();
            let mut command = scratch.command(KDBIND);
            command.args(arguments.split(' ')).stdout(File::create(scratch.path("log")).unwrap());
            let child = command.stderr(Stdio::piped()).spawn().unwrap();
            let maps = || fs::read_to_string(format!("/proc/{}/maps", child.id())).unwrap();
            while !Some(maps()).is_some_and(|maps| maps.is_empty() || maps.contains("/large")) {}
            file.set_len(0).unwrap();
            let output = child.wait_with_output().unwrap();
            let code = output.status.code().expect("no signal ends it");
            (code == 2).then(|| (scratch, String::from_utf8(output.stderr).unwrap()))
        });
        let (scratch, complaint) = failed.expect(arguments);
        assert!(
            complaint.starts_with("kdbind: error: large: cannot read it: it was truncated"),
            "{complaint}"
        );
        assert_eq!(scratch.list("."), ["large", "log", "small", "twin"], "{arguments}");
        let report = String::from_utf8(scratch.read("log")).unwrap();
        assert_eq!(
            report.contains("1 code object") || report.contains("small"),
            arguments.ends_with("small"),
            "{report}"
        );
    }
}

#[test]
fn patches_of_one_file_at_once_lose_no_binding() {
    const RUNS: usize = 24;
    let without_key = |_, note: &mut serde_json::Value| {
        note["amdhsa.kernels"][0].as_object_mut().unwrap().remove(".device_enqueue_symbol");
    };
    let original = Recipe { edit: without_key, ..Recipe::plain(RUNS) }.build();
    for _ in 0..5 {
        let scratch = Scratch::new();
        scratch.write("k", &original);
        let start = |n: usize| {
            let mut command = scratch.command(KDBIND);
            command.args(["patch", "k", &format!("--bind=k{n}.runtime.handle=k{n}")]);
            command.args(["-o", "./k"].into_iter().filter(|_| n % 2 == 1));
            command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
        };
        for mut child in Vec::from_iter((0..RUNS).map(start)) {
            assert!(child.wait().unwrap().success());
        }
        let report = scratch.kdbind("inspect k --format json").exits(0).json();
        let handles = report["objects"][0]["handles"].as_array().unwrap();
        assert_eq!(Vec::from_iter(handles.iter().map(|h| &h["state"])), ["bound"; RUNS]);
    }
}

#[test]
fn a_walk_passes_over_what_another_run_is_writing() {
    let scratch = Scratch::with(&["none.hsaco"]);
    scratch.write(".kdbind-a1B2c3", &sample("enqueue.hsaco")[..1000]);
    scratch.kdbind("verify .").exits(0).prints("1 code object in 1 file");
}

#[test]
fn a_lock_that_the_caller_holds_does_not_hold_up_a_patch() {
    let scratch = Scratch::with(&["enqueue.hsaco"]);
    let ran = scratch.shell("timeout 60 flock enqueue.hsaco kdbind patch enqueue.hsaco");
    ran.exits(0).prints("bound 3 handles");
}
