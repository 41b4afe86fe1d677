//! Runs each case of `c_interface.c` against the static and the shared library.

use std::path::PathBuf;
use std::sync::LazyLock;

use crate::container_builder::bundle;
use crate::object_builder::Recipe;
use crate::support::{Ran, Scratch, project, sample};

/// Built once, in cargo's directory for such files.
static PROGRAMS: LazyLock<[PathBuf; 2]> = LazyLock::new(|| {
    // cargo puts the libraries beside the test program.
    let libraries = std::env::current_exe().unwrap().parent().unwrap().to_owned();
    ["a", "so"].map(|suffix| {
        let program =
            PathBuf::from(format!("{}/c_interface-{suffix}", env!("CARGO_TARGET_TMPDIR")));
        let mut cc = std::process::Command::new("cc");
        cc.args(["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-s", "-I"])
            .args([project("include"), project("tests/product/c_interface.c")])
            .arg(libraries.join(format!("libkdbind.{suffix}")))
            .args(["-Wl,--gc-sections", "-lpthread", "-ldl", "-lm", "-o"]);
        Ran::of(cc.arg(&program)).exits(0);
        program
    })
});

/// With the samples, and what the command line makes of them.
fn samples() -> Scratch {
    let scratch = Scratch::with(&[
        "enqueue.hsaco",
        "none.hsaco",
        "declared.hsaco",
        "rel.hsaco",
        "version3.ccob",
        "demo-1.0.hipfb",
        "demo-1.1.hipfb",
    ]);
    let script = "kdbind patch enqueue.hsaco -o bound
                  kdbind patch enqueue.hsaco -o hidden --hide handles
                  kdbind patch declared.hsaco -o declared --bind child_handle=child
                  kdbind patch version3.ccob -o bound.ccob";
    scratch.shell(script).exits(0);
    scratch
}

#[track_caller]
fn passes(case: &str) -> [Ran; 2] {
    let scratch = samples();
    PROGRAMS.each_ref().map(|program| Ran::of(scratch.command(program).arg(case)).exits(0))
}

#[test]
fn patch_gives_the_bytes_of_the_command_line() {
    passes("patches");
}

#[test]
fn verify_judges_alone_and_against_an_original() {
    passes("verifies");
}

#[test]
fn options_are_spelled_as_on_the_command_line() {
    passes("options");
}

#[test]
fn an_error_has_a_status_and_a_text_and_no_data() {
    passes("errors");
}

#[test]
fn null_pointers_are_failures() {
    passes("nulls");
}

#[test]
fn threads_get_their_own_results() {
    passes("threads");
}

/// One code object is never split among threads.
fn shared_among_threads() -> Vec<u8> {
    bundle(8, &[("gfx900", &Recipe::plain(600).build()[..]); 4])
}

#[test]
fn no_thread_outlives_a_call_and_a_forked_child_can_patch() {
    passes_with_a_large_object("forks", &shared_among_threads());
}

#[test]
fn the_librarys_threads_take_no_signal() {
    passes_with_a_large_object("signals", &shared_among_threads());
}

#[test]
fn no_memory_for_a_copy_of_the_input_is_a_failure() {
    let ballast = vec![0xaa; 48 << 20];
    for name in ["enqueue.hsaco", "none.hsaco"] {
        let entries = [("cuda-nvptx64-nvidia-cuda--sm_80", &*ballast), ("gfx900", &sample(name))];
        passes_with_a_large_object("starves", &bundle(8, &entries));
        passes_with_a_large_object("starves", &[&sample(name), &ballast[..]].concat());
    }
}

#[track_caller]
fn passes_with_a_large_object(case: &str, bytes: &[u8]) {
    assert!(bytes.len() >= 1 << 20, "a smaller one starts no thread");
    let scratch = Scratch::new();
    scratch.write("large", bytes);
    for program in &*PROGRAMS {
        Ran::of(scratch.command(program).arg(case)).exits(0);
    }
}

#[test]
fn reports_are_the_json_of_the_command_line() {
    let scratch = samples();
    let patch = scratch.shell("kdbind patch - --format json < enqueue.hsaco 2>&1 >/dev/null");
    let verify = scratch.shell("kdbind verify - --format json < enqueue.hsaco");
    let inspect = scratch.shell("kdbind inspect - --format json --target gfx1030 < version3.ccob");
    for ran in passes("reports") {
        assert_eq!(ran.json()[2]["objects"], inspect.json()["objects"]);
        assert_eq!(ran.json()[2]["objects"][0]["target"], "gfx1030");
        assert_eq!(ran.json()[0]["objects"], patch.json()["objects"]);
        assert_eq!(ran.json()[1]["objects"], verify.json()["objects"]);
        assert_eq!(ran.json()[0]["objects"][0]["handles"][2]["state"], "bound");
    }
}

#[test]
fn diff_gives_its_report_also_when_a_gate_fails() {
    let command = samples().shell("kdbind diff demo-1.0.hipfb - --format json < demo-1.1.hipfb");
    for ran in passes("diffs") {
        assert_eq!(ran.json()["targets"], command.json()["targets"]);
        assert_eq!(ran.json()["changes"], command.json()["changes"]);
        assert_ne!(ran.json()["changes"], serde_json::json!([]));
    }
}

#[test]
fn the_version_is_the_packages() {
    for ran in passes("version") {
        assert_eq!(ran.stdout, env!("CARGO_PKG_VERSION"));
    }
}
