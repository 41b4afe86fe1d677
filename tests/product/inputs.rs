//! Paths as people give them: a pattern of the shell, links in a folder, and a run from a subfolder.

use std::os::unix::fs::symlink;

use crate::package_builder::{DEFLATED, kpack, split_library, zip};
use crate::support::{Scratch, sample};

fn host_and_device_wheel() -> Scratch {
    let scratch = Scratch::new();
    let library = split_library("a", 1, &["../.kpack/k_@GFXARCH@.kpack"]);
    let archive = kpack("gfx900", true, &[("a#0", &sample("none.hsaco"))]);
    scratch.write("dist/app-1-py3-none-any.whl", zip(DEFLATED, &[("lib/a.so", &library)]));
    scratch.write(
        "dist/device-1-py3-none-any.whl",
        zip(DEFLATED, &[(".kpack/k_gfx900.kpack", &archive)]),
    );
    scratch.write("dist/meta-1-py3-none-any.whl", zip(DEFLATED, &[("m.py", b"x = 1\n")]));
    scratch
}

#[test]
fn files_that_are_named_from_one_folder_get_the_report_of_that_folder() {
    let scratch = host_and_device_wheel();
    for (gpu, code) in [("gfx900", 0), ("gfx906", 1)] {
        for format in ["text", "baseline"] {
            let verify = |paths| {
                let command =
                    format!("kdbind verify {paths} --expect-target {gpu} --format {format}");
                scratch.shell(&command).exits(code).stdout
            };
            assert_eq!(verify("dist/*.whl"), verify("dist"));
        }
    }
    scratch.shell("kdbind doctor dist/*.whl --gpu gfx900").exits(0);
}

#[test]
fn files_from_two_folders_are_two_installations() {
    let script = "mkdir other; mv dist/device* other; kdbind verify dist/app* other/* --expect-target gfx900";
    host_and_device_wheel().shell(script).exits(1).prints("kpack-missing");
}

#[test]
fn a_named_wheel_without_code_stands_out_beside_another_build() {
    let scratch = Scratch::new();
    scratch
        .write("a-1-cp312-cp312-linux_x86_64.whl", zip(DEFLATED, &[("k", &sample("none.hsaco"))]));
    scratch.write("a-1-cp313-cp313-linux_x86_64.whl", zip(DEFLATED, &[("m.py", b"x = 1\n")]));
    scratch
        .shell("kdbind verify *.whl --expect-target gfx900")
        .exits(1)
        .prints("error[wheel-without-code]");
}

/// The folder `lib` has two names for a file outside it, and one for a file inside.
fn with_links() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("store/k", sample("enqueue.hsaco"));
    scratch.write("lib/own", sample("none.hsaco"));
    for (link, target) in
        [("k.so.1", "../store/k"), ("k.so", "k.so.1"), ("alias", "own"), ("zero", "/dev/zero")]
    {
        symlink(target, scratch.path(&format!("lib/{link}"))).unwrap();
    }
    scratch
}

#[test]
fn a_link_to_a_file_outside_is_read_once_and_never_written() {
    let scratch = with_links();
    let ran = scratch.kdbind("verify lib").exits(1).prints("lib/k.so.1: error[handle-unbound]");
    ran.prints("2 code objects in 2 files: 3 errors");
    scratch.kdbind("verify lib store").exits(1).prints("2 code objects in 2 files: 3 errors");

    scratch.kdbind("patch lib").exits(1).complains("a link to a file outside the folder");
    assert!(
        scratch.read("store/k") == sample("enqueue.hsaco")
            && scratch.path("lib/k.so.1").is_symlink()
    );
    scratch.kdbind("patch lib store").exits(0);
    scratch.kdbind("verify lib").exits(0);
}

#[test]
fn a_link_to_a_folder_outside_is_named_in_each_report() {
    let scratch = with_links();
    symlink("../store", scratch.path("lib/more")).unwrap();
    symlink(".", scratch.path("lib/same")).unwrap();
    for format in ["text", "json", "markdown", "sarif", "junit"] {
        let ran = scratch.kdbind(&format!("verify lib --allow handle-unbound --format {format}"));
        let report = ran.exits(0).prints("lib/more").stdout;
        assert!(format == "json" || !report.contains("lib/same"), "{report}");
    }
    scratch.kdbind("doctor lib --gpu gfx900").prints("Read:  lib/more, from a link");
}

fn repository() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("project/.git/HEAD", "");
    scratch.write("project/build/lib/k", sample("none.hsaco"));
    scratch.write("project/build/tests/k", sample("enqueue.hsaco"));
    scratch
}

#[test]
fn the_configuration_is_found_from_a_subfolder_and_named_in_each_report() {
    let scratch = repository();
    scratch.write("project/kdbind.toml", "exclude = 'build/tests/*'\nexpect-target = 'gfx906'");
    scratch.write("project/build/pyproject.toml", "[project]");
    for (folder, path, file) in [
        ("", "build", "kdbind.toml"),
        ("build", ".", "../kdbind.toml"),
        ("build/lib", "..", "../../kdbind.toml"),
    ] {
        let ran = scratch.shell(&format!("cd project/{folder}; kdbind verify {path}")).exits(1);
        ran.prints(&format!("settings: {file}\n1 code object in 1 file: 1 error"));
    }
    for format in ["json", "markdown", "sarif", "junit"] {
        let ran = scratch.shell(&format!("cd project/build; kdbind verify . --format {format}"));
        ran.exits(1).prints("../kdbind.toml");
    }
}

#[test]
fn a_configuration_outside_the_repository_is_not_used() {
    let scratch = repository();
    scratch.write("kdbind.toml", "allow = 'handle-unbound'");
    assert_eq!(scratch.shell("cd project; kdbind verify .").exits(1).stderr, "");
    let without_repository = scratch.shell("cd project; rm -r .git; kdbind verify .");
    without_repository.exits(1).complains("../kdbind.toml: it is not used");
}

#[test]
fn the_settings_of_the_project_around_a_submodule_are_not_passed_over_in_silence() {
    let scratch = repository();
    scratch.write("project/kdbind.toml", "expect-target = 'gfx906'");
    scratch.write("project/build/.git", "gitdir: ../.git/modules/build");
    let ran = scratch.shell("cd project/build; kdbind verify lib");
    ran.exits(0).complains("../kdbind.toml: it is not used");
}

#[test]
fn settings_in_the_wrong_place_are_an_error_that_says_what_to_do() {
    let both = [("kdbind.toml", ""), ("pyproject.toml", "[tool.kdbind]")];
    for (files, complaint) in [
        (&both[..], "Keep all settings in one"),
        (&[("pyproject.toml", "[kdbind]\nrocm = 7")], "Rename it to [tool.kdbind]"),
        (&[("pyproject.toml", "[tool.KDBind]\nrocm = 7")], "Rename it to [tool.kdbind]"),
        (&[("kdbind.toml", "[kdbind]\nrocm = 7")], "the settings stand at the top"),
        (&[(".kdbind.toml", "rocm = 7")], "Rename it to kdbind.toml"),
        (&[("Kdbind.toml", "rocm = 7")], "Rename it to kdbind.toml"),
    ] {
        let scratch = repository();
        files.iter().for_each(|(name, text)| scratch.write(&format!("project/{name}"), text));
        scratch.shell("cd project/build; kdbind verify lib").exits(2).complains(complaint);
    }
}

#[test]
fn a_fault_of_a_folder_is_reported_once_however_many_paths_lead_to_it() {
    let scratch = Scratch::new();
    scratch.write("tree/lib/k-gfx900.co", sample("none.hsaco"));
    scratch.kdbind("verify tree tree/ --expect-target gfx906").exits(1).prints(": 1 error, ");
}
