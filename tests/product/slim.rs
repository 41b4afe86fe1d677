//! `slim` on bundles. `tests/toolchain/slim.rs` has the real linkers and the real HIP.

mod folders;
mod hosts;
mod wheels;

use serde_json::{Value, json};

use crate::container_builder::*;
use crate::installation_builder::*;
use crate::package_builder::*;
use crate::support::{Scratch, project, sample};

/// A sound code object with the number of a GPU and its features in the header, and 16 KiB of padding.
fn object(flags: usize) -> Vec<u8> {
    padded(&with(&sample("none.hsaco"), 48, 2, flags), 16 << 10)
}

fn two_gpus() -> Vec<u8> {
    bundle(4096, &[("gfx900", &object(0x12c)), ("gfx906", &object(0x52f))])
}

/// The report of a run that succeeds.
#[track_caller]
fn report(scratch: &Scratch, arguments: &str) -> Value {
    let report = scratch.kdbind(&format!("slim {arguments} --format json")).exits(0).json();
    let schema = serde_json::from_slice(&std::fs::read(project("docs/slim.schema.json")).unwrap());
    jsonschema::validate(&schema.unwrap(), &report).unwrap();
    report
}

#[test]
fn it_keeps_what_hip_would_pick_in_each_mode() {
    let scratch = Scratch::new();
    let (off, on, generic) = (object(0x62f), object(0x72f), sample("generic.hsaco"));
    let spirv = b"\x03\x02\x23\x07 and the rest";
    let entries: [(&str, &[u8]); 4] = [
        ("gfx906:xnack-", &off),
        ("gfx906:xnack+", &on),
        ("gfx11-generic", &generic),
        ("hip-spirv64-amd-amdhsa--amdgcnspirv", spirv),
    ];
    scratch.write("k", bundle(4096, &entries));
    for (target, kept) in [
        ("gfx906", vec![&off[..], &on]),
        ("gfx906:xnack+", vec![&on]),
        ("gfx1100", vec![&generic]),
        ("gfx900,gfx906:xnack-", vec![&off, spirv]),
    ] {
        let report = report(&scratch, &format!("k --target {target} -o out"));
        let out = scratch.read("out");
        let mut entries = bundle_entries(&out);
        entries.retain(|entry| !entry.is_empty());
        assert!(entries == kept, "{target}");
        assert_eq!(report["size_after"], out.len());
        assert_eq!(report["dropped"].as_array().unwrap().len(), 4 - kept.len());
    }
}

#[test]
fn a_compressed_bundle_inflates_to_the_original_and_a_second_run_changes_nothing() {
    let scratch = Scratch::new();
    // They are hashed side by side, and end at different lengths.
    let bundles = Vec::from_iter(
        (1..12).map(|count| bundle(8, &[("gfx900", &padded(&object(0x12c), count * 20_011))])),
    );
    scratch.write("k", Vec::from_iter(bundles.iter().flat_map(|it| padded(it, 4096))));
    report(&scratch, "k --compress -o out");
    let out = scratch.read("out");
    assert_eq!(&out[..8], b"CCOB\x02\0\x01\0");
    assert!(inflated(&out[..get(&out, 8, 4)]) == bundles[0]);
    scratch.kdbind("verify out --rocm 6.2").exits(0).prints("11 code objects");

    assert_eq!(report(&scratch, "out --compress -o again")["files"][0]["action"], "unchanged");
    assert!(scratch.read("again") == out);
}

#[test]
fn a_bundle_keeps_its_form_unless_the_release_cannot_read_that() {
    let scratch = Scratch::new();
    for (version, method) in compressed_kinds() {
        scratch.write("k", compressed(version, method, &two_gpus()));
        report(&scratch, "k --target gfx900 -o out");
        assert_eq!(scratch.read("out")[..8], scratch.read("k")[..8]);
        scratch.kdbind("verify out --expect-target gfx900").exits(0).prints("1 code object");
    }
    scratch.write("k", compressed(3, Method::Zstd(3), &two_gpus()));
    for release in ["6.3", "5.7"] {
        report(&scratch, &format!("k --target gfx900 --rocm {release} -o out"));
        scratch.kdbind(&format!("verify out --rocm {release}")).exits(0);
    }
    scratch.kdbind("slim k --compress --rocm 6.1 -o out").exits(2).complains("--compress");
}

#[test]
fn a_bundle_stays_plain_if_hip_would_pick_otherwise_from_a_compressed_one() {
    let scratch = Scratch::new();
    scratch
        .write("k", bundle(4096, &[("gfx906:xnack-", &object(0x62f)), ("gfx906", &object(0x52f))]));
    scratch.kdbind("slim k --compress -o out").exits(1).complains("would pick other code");
}

#[test]
fn nothing_is_written_without_being_asked_for_or_after_a_refusal() {
    let scratch = Scratch::new();
    let whole = two_gpus();
    let wrong_hash = with(&compressed(2, Method::Zstd(3), &whole), 16, 1, 0);
    for (name, bytes) in
        [("k", &whole[..]), ("cut", &whole[..9000]), ("hash", &wrong_hash), ("text", b"x")]
    {
        scratch.write(name, bytes);
    }
    for (arguments, code, words) in [
        ("k --compress", 2, "--in-place"),
        ("k -o out", 2, "--compress"),
        ("k --compress -o out --in-place", 2, "cannot be used with"),
        ("k k --compress -o out", 2, "one input"),
        ("k --target gfx9-generic --in-place", 2, "no GPU"),
        ("k --target gfx900,gfx1100 --in-place", 1, "no code that runs on gfx1100"),
        ("cut --compress --in-place", 1, "cut"),
        ("hash --target gfx900 --in-place", 1, "hash"),
        ("text --compress -o out", 2, "text"),
        ("- --compress -o out", 2, "regular file"),
    ] {
        scratch.kdbind(&format!("slim {arguments}")).exits(code).complains(words);
    }
    let dry = report(&scratch, "k --target gfx900 --dry-run");
    assert_eq!(scratch.list(""), ["cut", "hash", "k", "text"]);
    assert!(scratch.read("k") == whole);

    scratch.shell("ulimit -f 8; kdbind slim k --target gfx900 --in-place").exits(2);
    assert!(scratch.read("k") == whole);
    assert_eq!(report(&scratch, "k --target gfx900 --in-place")["files"], dry["files"]);
}

#[test]
fn the_summary_points_to_it_only_where_it_saves_much() {
    let scratch = Scratch::new();
    scratch.write("small", two_gpus());
    scratch.write("large", bundle(8, &[("gfx900", &padded(&object(0x12c), 11 << 20))]));
    assert!(!scratch.kdbind("inspect small --summary").exits(0).stdout.contains("slim"));
    scratch.kdbind("inspect large --summary").prints("11.5 MB of bundles are not compressed");
}
