//! How the commands find, read and replace files.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};

use crate::elf_editor::Elf;
use crate::support::{Scratch, sample};

const K: &str = "enqueue.hsaco";

fn bound() -> Vec<u8> {
    Elf::sample(K).patched().0
}

#[test]
fn a_read_only_file_is_replaced_and_keeps_mode_owner_and_attributes() {
    let scratch = Scratch::with(&[K]);
    let path = scratch.path(K);
    // Only root can give a file away, and not every file system has attributes.
    let _ = chown(&path, Some(1234), Some(5678));
    let _ = xattr::set(&path, "user.origin", b"test");
    fs::set_permissions(&path, fs::Permissions::from_mode(0o4550)).unwrap();
    let traits = || {
        let file = fs::metadata(&path).unwrap();
        (file.mode(), file.uid(), file.gid(), xattr::get(&path, "user.origin").ok())
    };
    let before = traits();
    scratch.kdbind("patch enqueue.hsaco").exits(0);
    assert!(scratch.read(K) == bound());
    assert_eq!(traits(), before);
    assert_eq!(scratch.list("."), [K]);
}

#[test]
fn a_named_symlink_is_followed_and_other_hard_links_are_left_alone() {
    let scratch = Scratch::with(&[K]);
    symlink(K, scratch.path("link")).unwrap();
    fs::hard_link(scratch.path(K), scratch.path("cached")).unwrap();
    scratch.kdbind("patch link").exits(0);
    assert!(scratch.path("link").is_symlink() && scratch.read(K) == bound());
    assert!(scratch.read("cached") == sample(K));
}

#[test]
fn a_file_with_nothing_to_do_is_not_touched() {
    let scratch = Scratch::with(&["none.hsaco"]);
    let version = || {
        fs::metadata(scratch.path("none.hsaco"))
            .map(|file| (file.ino(), file.modified().unwrap()))
            .unwrap()
    };
    let before = version();
    scratch.kdbind("patch none.hsaco").exits(0);
    scratch.kdbind("patch none.hsaco -o none.hsaco").exits(0);
    assert_eq!(version(), before);
}

#[test]
fn an_output_is_written_even_with_nothing_to_bind_and_not_after_a_refusal() {
    let scratch = Scratch::with(&[K, "none.hsaco", "rel.hsaco"]);
    symlink("target", scratch.path("out")).unwrap();
    scratch.kdbind("patch none.hsaco -o out").exits(0);
    assert!(scratch.read("target") == sample("none.hsaco"));
    scratch.kdbind("patch enqueue.hsaco -o out").exits(0);
    scratch.kdbind("patch rel.hsaco -o out").exits(1);
    assert!(scratch.read("target") == bound() && scratch.read(K) == sample(K));
    assert_eq!(scratch.list("."), [K, "none.hsaco", "out", "rel.hsaco", "target"]);
    scratch.kdbind("patch enqueue.hsaco none.hsaco -o out").exits(2).complains("one input");
}

#[test]
fn when_the_bytes_go_to_standard_output_the_report_goes_to_standard_error() {
    let scratch = Scratch::with(&[K]);
    for command in [
        "patch - < enqueue.hsaco",
        "patch enqueue.hsaco -o -",
        "patch enqueue.hsaco -o /dev/stdout",
    ] {
        let ran = scratch.shell(&format!("kdbind {command}")).exits(0).complains("bound 3 handles");
        assert!(ran.bytes == bound(), "{command}");
    }
}

#[test]
fn a_pipe_as_output_is_written_to_and_not_replaced() {
    let scratch = Scratch::with(&[K]);
    scratch
        .shell(
            "mkfifo pipe; cat pipe > got & kdbind patch enqueue.hsaco -o pipe; wait; test -p pipe",
        )
        .exits(0);
    assert!(scratch.read("got") == bound());
}

#[test]
fn one_bad_file_does_not_stop_the_rest_and_the_highest_code_wins() {
    let scratch = Scratch::with(&[K, "rel.hsaco"]);
    scratch
        .kdbind("patch rel.hsaco missing enqueue.hsaco")
        .exits(2)
        .complains("missing")
        .complains("rel.hsaco");
    assert!(scratch.read(K) == bound());
    scratch.kdbind("patch rel.hsaco enqueue.hsaco").exits(1);
}

#[test]
fn a_walk_skips_what_is_not_meant_to_load_but_never_damage() {
    let scratch = Scratch::with(&["unlinked.o", "enqueue.debug"]);
    scratch.write("notes.txt", "text");
    symlink("notes.txt", scratch.path("link")).unwrap();
    scratch.kdbind("verify .").exits(2).complains("no AMDGPU HSA code object");
    scratch.kdbind("verify notes.txt").exits(2);
    scratch.write("deep/down/kernel.txt", bound());
    scratch
        .kdbind("verify .")
        .exits(0)
        .prints("1 code object in 1 file: 0 errors, 0 warnings; 4 files skipped");
    scratch.kdbind("verify . unlinked.o").exits(1).prints("object-unlinked");
    scratch.write("cut", &bound()[..1000]);
    scratch.kdbind("verify .").exits(1).prints("./cut: error[file-damaged]");
    scratch.kdbind("patch .").exits(1).complains("./cut");
}

#[test]
fn each_file_is_handled_once_and_in_order() {
    let scratch = Scratch::new();
    // Enough bytes to be shared among threads.
    let names: Vec<String> = (0..100).map(|number| format!("tree/{number:03}")).collect();
    names.iter().for_each(|name| scratch.write(name, sample(K)));
    for command in ["verify", "patch"] {
        let json = scratch.kdbind(&format!("{command} tree tree/007 ./tree --format json")).json();
        let paths: Vec<&str> = json["objects"]
            .as_array()
            .unwrap()
            .iter()
            .map(|o| o["path"].as_str().unwrap())
            .collect();
        assert_eq!(paths, names);
    }
    scratch.kdbind("verify tree").exits(0);
}

#[test]
fn against_a_directory_pairs_files_by_their_paths() {
    let scratch = Scratch::new();
    scratch.write("old/a/k", sample(K));
    scratch.write("new/a/k", bound());
    scratch.write("new/notes", "text");
    scratch.kdbind("verify new --against old").exits(0);
    scratch.write("old/a/k", sample("gfx1030.hsaco"));
    scratch.kdbind("verify new --against old").exits(1).prints("patch-unfaithful");
}
