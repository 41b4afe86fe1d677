//! Looking at one kernel with `inspect` and `extract`.

use serde_json::json;

use crate::support::{Ran, Scratch};

const REVERSE: &str = "demo-1.0.hipfb --target gfx942 --kernel demo::reverse";

#[test]
fn a_chosen_kernel_has_its_arguments_and_addresses() {
    let scratch = Scratch::with(&["demo-1.0.hipfb"]);
    scratch
        .kdbind(&format!("inspect {REVERSE} --verbose"))
        .exits(0)
        .prints("code from 0x1b00 to 0x2480")
        .prints("0     8  global_buffer");
    let report = scratch.kdbind(&format!("inspect {REVERSE} --format json")).exits(0).json();
    let kernel = &report["objects"][0]["kernels"][0];
    assert_eq!(kernel["address_range"], json!({"start": 0x1b00, "end": 0x2480}));
    let pointer =
        json!({"offset": 0, "size": 8, "kind": "global_buffer", "name": null, "type_name": null});
    assert_eq!(kernel["arguments"], json!([pointer]));
}

#[test]
fn a_misspelt_name_gets_the_nearest_ones() {
    let scratch = Scratch::with(&["demo-1.0.hipfb"]);
    for command in ["inspect", "extract -o out"] {
        scratch
            .kdbind(&format!("{command} demo-1.0.hipfb --kernel revrse"))
            .complains("The nearest names are 'demo::reverse'");
    }
}

#[test]
fn extract_writes_only_the_objects_that_have_the_kernel() {
    let scratch = Scratch::with(&["demo-1.0.hipfb", "helper.hsaco"]);
    scratch.shell("mkdir in; mv demo-1.0.hipfb helper.hsaco in; tar cf both.tar in").exits(0);
    scratch.kdbind("extract both.tar --kernel nester -o out").exits(0);
    let written = scratch.list("out");
    assert_eq!(written.len(), 1);
    assert_eq!(scratch.read(&format!("out/{}", written[0])), scratch.read("in/helper.hsaco"));
}

#[test]
fn disassembling_without_llvm_says_what_is_missing() {
    let scratch = Scratch::with(&["demo-1.0.hipfb"]);
    let mut command = scratch.command(env!("CARGO_BIN_EXE_kdbind"));
    command.env("PATH", scratch.path("")).env("ROCM_PATH", scratch.path(""));
    command.args(["inspect", "--disassemble"]).args(REVERSE.split(' '));
    Ran::of(&mut command).exits(2).complains("--disassemble needs llvm-objdump");
}

#[test]
fn disassembling_starts_nothing_past_its_limit_and_leaves_no_file_after_a_signal() {
    let scratch = Scratch::with(&["none.hsaco"]);
    let prelude =
        "mkdir -p bin tmp; printf '#!/bin/sh\n: > started; kill -KILL $PPID\n' > bin/llvm-objdump
        chmod +x bin/llvm-objdump; export PATH=$PWD/bin:$PATH TMPDIR=$PWD/tmp";
    let disassemble = |file| {
        scratch.shell(&format!("{prelude}; kdbind inspect {file} --disassemble --kernel '*'"))
    };
    scratch.write("many", crate::object_builder::Recipe::plain(300).build());
    disassemble("many").exits(2).complains("past the limit of 256");
    assert!(!scratch.path("started").exists());
    disassemble("none.hsaco");
    assert!(scratch.path("started").exists() && scratch.list("tmp").is_empty());
}
