//! Reading, extracting, patching and checking bundles, offload binaries, host files and archives.

use kdbind::{ErrorKind, Report, VerifyOptions};
use object::read::archive::ArchiveFile;

use crate::container_builder::*;
use crate::package_builder::*;
use crate::support::{Ran, Scratch, sample};

const BITCODE: &[u8] = b"BC\xc0\xde\x35\x14\0\0";

/// For gfx900. Its patch keeps its size.
fn enqueue() -> Vec<u8> {
    sample("enqueue.hsaco")
}

/// For gfx900. It has no relocation table, so its patch is larger.
fn query() -> Vec<u8> {
    sample("query.hsaco")
}

/// For gfx900. It has no handle, and no finding.
fn none() -> Vec<u8> {
    sample("none.hsaco")
}

fn bundle_of(object: &[u8]) -> Vec<u8> {
    bundle(1, &[("gfx900", object)])
}

fn image_of(version: usize, object: &[u8]) -> Vec<u8> {
    offload_binary(version, &[(TRIPLE, "gfx900", object)])
}

/// One container of each kind, which holds the object once.
fn each_kind(object: &[u8]) -> Vec<Vec<u8>> {
    let plain = bundle_of(object);
    let mut kinds: Vec<_> = compressed_kinds().map(|(v, m)| compressed(v, m, &plain)).collect();
    kinds.extend([image_of(1, object), image_of(2, object), fat_binary(&plain)]);
    kinds.extend([archive(&[("k.o", object)]), plain]);
    kinds
}

#[track_caller]
fn patched(bytes: &[u8]) -> Vec<u8> {
    let new = kdbind::patch(bytes, &Default::default()).unwrap().bytes.expect("it has handles");
    let mut options = VerifyOptions::default();
    options.against = Some(bytes);
    let report = kdbind::verify(&new, &options).unwrap();
    assert!(!report.has_errors(), "{report:#?}");
    new
}

#[track_caller]
fn refusal(bytes: &[u8]) -> String {
    let error = kdbind::patch(bytes, &Default::default()).map(|done| done.report).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Refused, "{error}");
    error.to_string()
}

#[track_caller]
fn inspected(bytes: &[u8]) -> Report {
    kdbind::inspect(bytes, &Default::default()).unwrap()
}

#[track_caller]
fn places(bytes: &[u8]) -> Vec<String> {
    inspected(bytes).objects.into_iter().map(|object| object.path).collect()
}

/// Each finding's place and rule, when code is expected for `targets`.
#[track_caller]
fn findings(bytes: &[u8], targets: &[&str]) -> Vec<(String, &'static str)> {
    let mut options = VerifyOptions::default();
    options.expect_targets = targets.iter().map(|&target| target.into()).collect();
    let objects = kdbind::verify(bytes, &options).unwrap().objects;
    let of = |object: &kdbind::Object| -> Vec<_> {
        object.findings.iter().map(|finding| (object.path.clone(), finding.rule)).collect()
    };
    objects.iter().flat_map(of).collect()
}

#[track_caller]
fn rules(bytes: &[u8]) -> Vec<&'static str> {
    findings(bytes, &[]).into_iter().map(|(_, rule)| rule).collect()
}

#[track_caller]
fn assert_clean(bytes: &[u8]) {
    assert_eq!(findings(bytes, &[]), []);
}

/// `verify` names the rule, and the other two functions fail.
#[track_caller]
fn assert_damaged(bytes: &[u8], rule: &str) {
    assert_eq!(rules(bytes), [rule]);
    assert_eq!(kdbind::patch(bytes, &Default::default()).unwrap_err().kind(), ErrorKind::Damaged);
    assert_eq!(kdbind::inspect(bytes, &Default::default()).unwrap_err().kind(), ErrorKind::Damaged);
}

/// `container` with `object` in it replaced by its patch, which has the same size.
fn patched_where_it_lies(container: &[u8], object: &[u8]) -> Vec<u8> {
    let mut expected = container.to_vec();
    expected[find(container, object)..][..object.len()].copy_from_slice(&patched(object));
    expected
}

/// Verifies a folder that has the file, beside a good one.
fn walked(file: &[u8], flags: &str) -> Ran {
    let scratch = Scratch::new();
    scratch.write("tree/good", none());
    scratch.write("tree/file", file);
    scratch.kdbind(&format!("verify tree {flags}"))
}

/// A format that is not read is an error when it is named, and a warning in a walk.
#[track_caller]
fn assert_unread(file: &[u8], cause: &str) {
    assert_fails_when_named(file);
    walked(file, "").exits(0).prints("warning[code-unread]").prints(cause);
    walked(file, "--deny warnings").exits(1);
}

/// Damage is an error in a walk too.
#[track_caller]
fn assert_damaged_package(file: &[u8], cause: &str) {
    assert_fails_when_named(file);
    walked(file, "").exits(1).prints("error[code-unread]").prints(cause);
}

#[track_caller]
fn assert_fails_when_named(file: &[u8]) {
    assert!(kdbind::verify(file, &Default::default()).unwrap().has_errors());
    assert_eq!(rules(file), ["code-unread"]);
    let error = kdbind::inspect(file, &Default::default()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unreadable);
}

mod ends;
mod hosts;
mod kpack;
mod packages;
mod picks;
mod registered;
mod silence;
mod sound;

mod reading;

mod extracting;

mod patching;

mod bitcode;
mod checking;
