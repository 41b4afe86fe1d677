//! The ways in which a gate could pass on code that it has not checked.

use std::fs;
use std::os::unix::fs::symlink;

use crate::container_builder::*;
use crate::package_builder::*;
use crate::support::{Scratch, sample};

#[test]
fn a_lack_of_memory_for_a_decoder_is_a_failure_and_no_finding() {
    let scratch = Scratch::new();
    // A frame that asks for a window of 2 GiB, and has one block of one byte.
    scratch.write("tree/wide.zst", b"\x28\xb5\x2f\xfd\x00\xa8\x09\x00\x00x");
    scratch.write("tree/k", sample("none.hsaco"));
    scratch.kdbind("verify tree").exits(0);
    let confined = "ulimit -v 262144; MALLOC_ARENA_MAX=1 kdbind verify tree --allow code-unread";
    scratch.shell(confined).exits(2).complains("out of memory");
    scratch.kdbind("verify tree --max-inflated 1G").exits(1).prints("limit-exceeded");
}

#[test]
fn excluding_all_that_was_named_is_a_failure() {
    let scratch = Scratch::with(&["enqueue.hsaco"]);
    scratch.kdbind("verify enqueue.hsaco --exclude *.hsaco").exits(2).complains("checks nothing");
    scratch.kdbind("verify . --exclude *.hsaco").exits(2);
    scratch.shell("kdbind verify enqueue.hsaco --exclude ''").exits(1);
}

#[test]
fn an_excluded_member_is_not_opened() {
    let scratch = Scratch::new();
    let members = [("k", &sample("none.hsaco")[..]), ("tests/large", &vec![0; 1 << 20])];
    for package in [zip(DEFLATED, &members), gzip(&tar(&members))] {
        scratch.write("package", package);
        scratch.kdbind("verify package --max-inflated 100K --exclude tests/**").exits(0);
    }
}

#[test]
fn an_exclusion_of_one_name_leaves_the_files_other_names() {
    let scratch = Scratch::new();
    scratch.write("tree/a/k", sample("enqueue.hsaco"));
    scratch.write("tree/sound", sample("none.hsaco"));
    fs::hard_link(scratch.path("tree/a/k"), scratch.path("tree/k")).unwrap();
    scratch.kdbind("verify tree --exclude a/**").exits(1).prints("tree/k: error");
    scratch.shell("tar -C tree -czf p.tgz a k sound; tar -C tree -cf p.tar a k sound").exits(0);
    for package in ["p.tgz", "p.tar"] {
        scratch.kdbind(&format!("verify {package} --exclude a/**")).exits(1).prints("(k): error");
    }
}

#[test]
fn an_exception_finds_a_package_by_its_name_wherever_it_lies() {
    let elsewhere = Scratch::new();
    elsewhere.write("x.whl", zip(STORED, &[("k-gfx900.co", &sample("none.hsaco"))]));
    let scratch = Scratch::new();
    scratch.write("kdbind.toml", "[[exception]]\nrule = 'target-missing'\npath = 'x.whl'");
    let wheel = elsewhere.path("x.whl");
    let ran = scratch.kdbind(&format!("verify {} --expect-target gfx942", wheel.display()));
    ran.exits(0).prints("1 finding excepted");
}

#[test]
fn a_folder_whose_only_error_is_excepted_is_still_said_to_have_no_code() {
    let scratch = Scratch::with(&["none.hsaco"]);
    scratch.write("bad/cut", &bundle(1, &[("gfx900", &sample("none.hsaco"))])[..200]);
    scratch.write("kdbind.toml", "[[exception]]\nrule = 'entry-bounds'");
    scratch.kdbind("verify none.hsaco bad").exits(0).complains("bad: no AMDGPU HSA code object");
}

#[test]
fn a_configuration_that_is_a_dangling_link_stops_the_run() {
    let scratch = Scratch::with(&["none.hsaco"]);
    symlink("gone.toml", scratch.path("kdbind.toml")).unwrap();
    scratch.kdbind("verify none.hsaco").exits(2).complains("kdbind.toml");
}

#[test]
fn a_gate_of_diff_fails_if_both_builds_have_unread_code() {
    let scratch = Scratch::new();
    let packed = compressed(3, Method::Zstd(3), &bundle(1, &[("gfx900", &sample("none.hsaco"))]));
    scratch.write("tree/k", sample("none.hsaco"));
    scratch.write("tree/later", with(&packed, 4, 2, 9));
    scratch.kdbind("diff tree tree").exits(0);
    scratch.kdbind("diff tree tree --fail-on spills").exits(1).complains("could not be read");
    scratch.kdbind("diff tree tree --fail-on spills --exclude later").exits(0);
}

#[test]
fn a_gate_of_diff_that_selects_nothing_is_a_failure() {
    let scratch = Scratch::with(&["none.hsaco"]);
    for selection in ["--kernel misspelt", "--target gfx942"] {
        let ran =
            scratch.kdbind(&format!("diff none.hsaco none.hsaco --fail-on spills {selection}"));
        ran.exits(2).complains("nothing to compare");
    }
}

#[test]
fn no_name_starts_a_command_to_a_ci_runner() {
    let scratch = Scratch::new();
    let sound = sample("none.hsaco");
    scratch.write(
        "old",
        zip(STORED, &[("a", &sound), ("::error::x", &sound), ("##[error]y", &sound)]),
    );
    scratch.write("new", zip(STORED, &[("a", &sound)]));
    scratch
        .kdbind("diff old new")
        .prints(r":\x3aerror::x: removed")
        .prints(r"#\x23[error]y: removed");
}
