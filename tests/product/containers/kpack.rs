use super::*;

const PATH: &str = "../.kpack/k_@GFXARCH@.kpack";

/// A library with two units, and the archives for gfx900 and the generic gfx11.
fn tree() -> Vec<(&'static str, Vec<u8>)> {
    let archive = |target, is_compressed, object: &[u8]| {
        kpack(target, is_compressed, &[("lib/a.so#0", object), ("lib/a.so#1", object)])
    };
    vec![
        ("lib/a.so", split_library("lib/a.so", 2, &[PATH])),
        (".kpack/k_gfx900.kpack", archive("gfx900", true, &none())),
        (
            ".kpack/k_gfx11-generic.kpack",
            archive("gfx11-generic", false, &patched(&sample("generic.hsaco"))),
        ),
    ]
}

/// The files under `tree`, and again in `tree.whl`.
fn shipped(files: &[(&str, Vec<u8>)]) -> Scratch {
    let scratch = Scratch::new();
    files.iter().for_each(|(name, bytes)| scratch.write(&format!("tree/{name}"), bytes));
    let members = Vec::from_iter(files.iter().map(|(name, bytes)| (*name, &bytes[..])));
    scratch.write("tree.whl", zip(DEFLATED, &members));
    scratch
}

const WAYS: [&str; 4] = ["tree", "tree.whl", "tree/lib", "tree/lib/a.so"];

#[test]
fn an_archive_alone_is_read() {
    for is_compressed in [false, true] {
        let archive = kpack("gfx900", is_compressed, &[("a#0", &none()), ("a#1", &enqueue())]);
        assert_eq!(places(&archive), ["(a#0):gfx900", "(a#1):gfx900"]);
        assert_eq!(rules(&archive), ["handle-unbound"; 3]);
    }
    assert_eq!(rules(&kpack("gfx906", true, &[("a#0", &none())])), ["entry-target"]);
}

#[test]
fn a_truncated_or_later_archive_is_not_passed_over() {
    let archive = kpack("gfx900", true, &[("a#0", &none())]);
    assert_unread(&with(&archive, 4, 4, 2), "kpack version 2 is unknown");
    for len in 4..archive.len() {
        assert_eq!(rules(&archive[..len]), ["code-unread"], "{len}");
    }
}

#[test]
fn a_library_leads_to_its_archives_and_each_object_is_reported_once() {
    let scratch = shipped(&tree());
    for way in WAYS.into_iter().chain(["tree/lib/a.so tree/.kpack"]) {
        scratch.kdbind(&format!("verify {way} --deny warnings")).exits(0).prints("4 code objects");
    }
    scratch.kdbind("extract tree/lib/a.so -o out").exits(0);
    assert_eq!(scratch.list("out").len(), 4);
}

#[test]
fn an_expected_target_is_looked_up_as_the_runtime_does() {
    let mut files = tree();
    // The runtime opens no archive under another GPU's name, and 7.14 takes the exact one though it lacks a unit.
    let both = [("lib/a.so#0", &none()[..]), ("lib/a.so#1", &none())];
    let lying = kpack("gfx906", true, &both);
    files.push((".kpack/k_gfx908.kpack", lying));
    files.push((".kpack/k_gfx1101.kpack", kpack("gfx1101", true, &both[..1])));
    let scratch = shipped(&files);
    for way in WAYS {
        let expect = |gpus| {
            scratch.kdbind(&format!("verify {way} --allow entry-target --expect-target {gpus}"))
        };
        expect("gfx900:xnack-,gfx1100").exits(0);
        expect("gfx906").exits(1).prints("gfx906").prints("2 of its 2 bundles");
        expect("gfx1101 --rocm 7.14").exits(1).prints("1 of its 2 bundles");
        expect("gfx1101").exits(0);
    }
}

#[test]
fn absent_archives_are_a_warning_but_check_nothing_and_cover_no_target() {
    let scratch = shipped(&tree()[..1]);
    for way in WAYS {
        scratch
            .kdbind(&format!("verify {way}"))
            .exits(2)
            .prints("warning[kpack-missing]")
            .prints(PATH);
        scratch.kdbind(&format!("verify {way} --expect-target gfx900")).exits(1);
    }
}

#[test]
fn archives_that_ship_apart_are_judged_together() {
    let scratch = shipped(&tree()[1..]);
    for way in &WAYS[..2] {
        scratch.kdbind(&format!("verify {way} --expect-target gfx900,gfx1100")).exits(0);
        scratch.kdbind(&format!("verify {way} --expect-target gfx906")).exits(1).prints("2 of 2");
    }
}

#[test]
fn a_path_leads_only_to_an_archive_in_a_regular_file_and_never_out_of_a_package() {
    let scratch = Scratch::with(&["enqueue.hsaco"]);
    scratch
        .write("a.so", split_library("a", 1, &["enqueue.hsaco", "pipe", "/dev/zero", ".", "a.so"]));
    (scratch.shell("mkfifo pipe; timeout 60 kdbind verify a.so").exits(2))
        .prints("kpack-missing")
        .prints("0 code objects");

    scratch.write("k.kpack", kpack("gfx900", true, &[("a#0", &none())]));
    let library = split_library(
        "a",
        1,
        &["k.kpack", "../k.kpack", scratch.path("k.kpack").to_str().unwrap()],
    );
    scratch.write("a.whl", zip(STORED, &[("a.so", &library)]));
    scratch.kdbind("verify a.whl").exits(2).prints("kpack-missing").prints("0 code objects");
}

#[test]
fn a_library_and_its_archives_may_be_in_two_packages() {
    let (scratch, files) = (Scratch::new(), tree());
    for (wheel, (name, bytes)) in ["dist/host.whl", "dist/device.whl"].iter().zip(&files) {
        scratch.write(wheel, zip(DEFLATED, &[(name, bytes)]));
    }
    scratch.kdbind("verify dist --expect-target gfx900").exits(0);
    scratch.kdbind("verify dist --expect-target gfx906").exits(1).prints("2 of its 2");
}
