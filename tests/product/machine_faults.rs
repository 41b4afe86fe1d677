//! What goes wrong on a build machine. A file is always the old one or the complete new one.

use std::fs::{self, Permissions};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Stdio};

use crate::container_builder::bundle;
use crate::support::{KDBIND, Ran, Scratch, project, sample};

const SIGKILL: i32 = 9;

fn patched(bytes: &[u8]) -> Vec<u8> {
    kdbind::patch(bytes, &Default::default()).unwrap().bytes.unwrap()
}

/// A file whose patch consists mostly of writing it.
fn large() -> Vec<u8> {
    let ballast = vec![0xaa; 8 << 20];
    bundle(8, &[("cuda-nvptx64-nvidia-cuda--sm_80", &ballast), ("gfx900", &sample("query.hsaco"))])
}

fn start(scratch: &Scratch, arguments: &str) -> Child {
    let mut command = scratch.command(KDBIND);
    command.args(arguments.split(' ')).stdout(Stdio::null()).spawn().unwrap()
}

/// With a standard output that nobody reads.
fn into_closed_pipe(scratch: &Scratch, arguments: &str) -> Ran {
    let (_, writer) = std::io::pipe().unwrap();
    Ran::of(scratch.command(KDBIND).args(arguments.split(' ')).stdout(writer))
}

#[test]
fn a_full_disk_leaves_the_old_files_and_no_others() {
    let scratch = Scratch::with(&["enqueue.hsaco", "libhost.a"]);
    scratch.write("old", "old");
    for blocks in [0, 1, 16] {
        for arguments in [
            "patch enqueue.hsaco",
            "patch libhost.a",
            "patch enqueue.hsaco -o old",
            "patch enqueue.hsaco -o new",
            "extract enqueue.hsaco -o .",
        ] {
            let script = format!("ulimit -f {blocks}; exec kdbind {arguments}");
            scratch.shell(&script).exits(2).complains("File too large");
            assert_eq!(scratch.list("."), ["enqueue.hsaco", "libhost.a", "old"], "{script}");
        }
    }
    assert!(scratch.read("enqueue.hsaco") == sample("enqueue.hsaco"));
    assert!(scratch.read("libhost.a") == sample("libhost.a"));
    assert_eq!(scratch.read("old"), b"old");
}

#[test]
fn a_file_that_has_no_room_does_not_stop_the_rest() {
    let scratch = Scratch::with(&["libhost.a", "stripped.hsaco"]);
    scratch.shell("ulimit -f 32; exec kdbind patch .").exits(2).complains("libhost.a");
    assert!(scratch.read("libhost.a") == sample("libhost.a"));
    assert!(scratch.read("stripped.hsaco") == patched(&sample("stripped.hsaco")));
}

#[test]
fn a_full_device_fails_the_output_or_the_report() {
    let scratch = Scratch::with(&["enqueue.hsaco", "none.hsaco"]);
    // Through a descriptor, so that no fault of kdbind's can replace the device.
    for arguments in [
        "patch enqueue.hsaco -o - >/dev/full",
        "patch enqueue.hsaco -o /dev/stdout >/dev/full",
        "verify none.hsaco >/dev/full",
        "inspect none.hsaco --format json >/dev/full",
    ] {
        scratch.shell(&format!("kdbind {arguments}")).exits(2).complains("No space left");
    }
    scratch.shell("kdbind patch absent 2>/dev/full").exits(2);
    assert!(scratch.read("enqueue.hsaco") == sample("enqueue.hsaco"));
}

/// Runs kdbind with `system_calls.c` between it and the C library.
fn intercepted(scratch: &Scratch, arguments: &str, setting: (&str, &str)) -> Ran {
    if !scratch.path(".calls.so").exists() {
        let mut cc = scratch.command("cc");
        cc.args(["-shared", "-fPIC", "-Wall", "-Werror", "-o", ".calls.so"]);
        Ran::of(cc.arg(project("tests/product/system_calls.c")).arg("-ldl")).exits(0);
    }
    let mut command = scratch.command(KDBIND);
    command.env("LD_PRELOAD", scratch.path(".calls.so")).env("LEAVE_OUT", setting.0);
    Ran::of(command.env("KILL_AT_WRITE", setting.1).args(arguments.split(' ')))
}

#[test]
fn a_file_is_replaced_in_place_only_once_its_patch_is_on_the_disk() {
    let scratch = Scratch::new();
    scratch.write("file", large());
    for in_place in ["patch file", "patch file -o ./file", "patch ."] {
        intercepted(&scratch, in_place, ("disk", "0")).exits(2).complains("cannot replace it");
        assert!(scratch.read("file") == large());
    }
    // Another output can be made again, so it does not wait for the disk.
    for _ in ["a new file", "over an old one"] {
        intercepted(&scratch, "patch file -o out", ("disk", "0")).exits(0);
    }
}

#[test]
fn a_kill_in_any_write_leaves_the_old_file_or_the_new() {
    let (old, new) = (large(), patched(&large()));
    for (arguments, target) in [("patch file", "file"), ("patch file -o out", "out")] {
        for left_out in ["", "proc"] {
            let scratch = Scratch::new();
            scratch.write("file", &old);
            let mut outcomes = Vec::new();
            for write in 1.. {
                scratch.write(target, &old);
                let ran = intercepted(&scratch, arguments, (left_out, &write.to_string()));
                let now = scratch.read(target);
                assert!(now == old || now == new, "{arguments}: {} bytes", now.len());
                if ran.status.signal() != Some(SIGKILL) {
                    assert!(ran.status.success() && now == new);
                    break;
                }
                outcomes.push(now == new);
            }
            // The last write is the report's.
            assert!(outcomes.starts_with(&[false, false]) && outcomes.ends_with(&[true]));
            // Only a draft that has a name can be left behind.
            let drafts = scratch.list(".").into_iter().filter(|name| name.starts_with(".kdbind-"));
            assert_eq!(drafts.count(), if left_out.is_empty() { 0 } else { outcomes.len() - 1 });
        }
    }
}

#[test]
fn without_nameless_files_each_command_writes_the_same_and_leaves_no_draft() {
    let scratch = Scratch::with(&["enqueue.hsaco"]);
    let (old, new) = (sample("enqueue.hsaco"), patched(&sample("enqueue.hsaco")));
    scratch.write("old", "old");
    scratch.write("dir/enqueue.hsaco", "taken");
    for (arguments, target, bytes) in [
        ("extract enqueue.hsaco -o dir", "dir/enqueue~2.hsaco", &old),
        ("patch enqueue.hsaco -o new", "new", &new),
        ("patch enqueue.hsaco -o old", "old", &new),
        ("patch enqueue.hsaco", "enqueue.hsaco", &new),
    ] {
        intercepted(&scratch, arguments, ("proc", "0")).exits(0);
        assert!(scratch.read(target) == *bytes, "{arguments}");
    }
    assert_eq!(scratch.list("."), [".calls.so", "dir", "enqueue.hsaco", "new", "old"]);
    assert_eq!(scratch.list("dir"), ["enqueue.hsaco", "enqueue~2.hsaco"]);
}

#[test]
fn set_id_bits_stay_only_with_their_owner() {
    let scratch = Scratch::with(&["enqueue.hsaco"]);
    let mode = |name: &str| scratch.path(name).metadata().unwrap().mode() & 0o7777;
    for (name, left_out, kept) in [("own", "", 0o6755), ("foreign", "owner", 0o755)] {
        scratch.shell(&format!("cp enqueue.hsaco {name}; chmod 6755 {name}")).exits(0);
        intercepted(&scratch, &format!("patch {name}"), (left_out, "0")).exits(0);
        assert_eq!(mode(name), kept, "{name}");
    }
    scratch.shell("chmod 6700 enqueue.hsaco; kdbind patch enqueue.hsaco -o copy").exits(0);
    assert_eq!(mode("copy"), 0o700);
}

#[test]
fn runs_on_one_file_at_once_all_succeed_and_no_reader_sees_a_part() {
    let (old, new) = (large(), patched(&large()));
    for (arguments, target) in [("patch file", "file"), ("patch file -o out", "out")] {
        for _ in 0..3 {
            let scratch = Scratch::new();
            scratch.write("file", &old);
            scratch.write("out", &old);
            let children: Vec<_> = (0..3).map(|_| start(&scratch, arguments)).collect();
            for mut child in children {
                while child.try_wait().unwrap().is_none() {
                    let now = scratch.read(target);
                    assert!(now == old || now == new, "{arguments}: {} bytes", now.len());
                }
                assert!(child.wait().unwrap().success());
            }
            assert!(scratch.read(target) == new);
            assert_eq!(scratch.list("."), ["file", "out"]);
        }
    }
}

#[test]
fn a_read_only_directory_fails_only_a_write() {
    const NOBODY: u32 = 65534;
    let scratch = Scratch::new();
    scratch.write("locked/k.hsaco", sample("enqueue.hsaco"));
    scratch.write("locked/none.hsaco", sample("none.hsaco"));
    // Another user may be unable to reach the program where it was built.
    Ran::of(scratch.command("cp").args([KDBIND, "kdbind"])).exits(0);
    let set_mode = |name: &str, mode: u32| {
        fs::set_permissions(scratch.path(name), Permissions::from_mode(mode)).unwrap();
    };
    for name in [".", "kdbind", "locked/k.hsaco", "locked/none.hsaco"] {
        set_mode(name, if name.starts_with("locked") { 0o666 } else { 0o755 });
    }
    let run = |arguments: &str| {
        let mut command = scratch.command(scratch.path("kdbind"));
        // No mode stops root.
        if scratch.path(".").metadata().unwrap().uid() == 0 {
            command.uid(NOBODY).gid(NOBODY);
        }
        set_mode("locked", 0o555);
        let ran = Ran::of(command.args(arguments.split(' ')));
        set_mode("locked", 0o755);
        ran
    };
    run("patch locked/k.hsaco")
        .exits(2)
        .complains("locked/k.hsaco: cannot replace it: Permission denied");
    run("patch locked/k.hsaco -o locked/new").exits(2).complains("Permission denied");
    run("extract locked/k.hsaco -o locked").exits(2).complains("Permission denied");
    run("patch locked/none.hsaco").exits(0).prints("nothing to bind");
    run("patch locked --dry-run").exits(0).prints("would bind");
    assert!(scratch.read("locked/k.hsaco") == sample("enqueue.hsaco"));
    assert_eq!(scratch.list("locked"), ["k.hsaco", "none.hsaco"]);
}

#[test]
fn a_closed_pipe_for_the_report_changes_neither_the_verdict_nor_the_patch() {
    let scratch = Scratch::with(&["enqueue.hsaco", "none.hsaco"]);
    for (arguments, code) in [
        ("verify enqueue.hsaco", 1),
        ("verify none.hsaco --format sarif", 0),
        ("inspect enqueue.hsaco --format json", 0),
        ("explain", 0),
        ("completions bash", 0),
        ("man", 0),
        ("--help", 0),
    ] {
        assert_eq!(into_closed_pipe(&scratch, arguments).exits(code).stderr, "", "{arguments}");
    }
    into_closed_pipe(&scratch, "patch enqueue.hsaco").exits(0);
    assert!(scratch.read("enqueue.hsaco") == patched(&sample("enqueue.hsaco")));
}

#[test]
fn a_closed_pipe_for_the_patched_bytes_is_a_failure() {
    let scratch = Scratch::new();
    scratch.write("file", large());
    into_closed_pipe(&scratch, "patch file -o -").exits(2).complains("Broken pipe");
    assert!(scratch.read("file") == large());
}

#[test]
fn a_walk_skips_a_named_pipe_and_a_socket_without_opening_them() {
    let scratch = Scratch::new();
    scratch.write("tree/k.hsaco", sample("enqueue.hsaco"));
    scratch.shell("mkfifo tree/a.hsaco").exits(0);
    let _socket = UnixListener::bind(scratch.path("tree/b.hsaco")).unwrap();
    for command in ["patch", "verify"] {
        scratch
            .shell(&format!("timeout 60 kdbind {command} tree"))
            .exits(0)
            .prints("2 files skipped");
    }
    let kind = |name: &str| scratch.path(name).metadata().unwrap().file_type();
    assert!(kind("tree/a.hsaco").is_fifo() && kind("tree/b.hsaco").is_socket());
    assert!(scratch.read("tree/k.hsaco") == patched(&sample("enqueue.hsaco")));
}

#[test]
fn a_named_pipe_is_not_patched_in_place() {
    let scratch = Scratch::new();
    let ran = scratch.shell("mkfifo pipe; timeout 60 kdbind patch pipe");
    ran.exits(2).complains("only a regular file");
    assert!(scratch.path("pipe").metadata().unwrap().file_type().is_fifo());
}
