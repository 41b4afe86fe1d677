//! Rules about containers. `../containers/` has many more cases of them.

use super::*;
use crate::container_builder::*;
use crate::package_builder::*;
use crate::support::sample;

pub const CASES: &[fn()] =
    &[tables_of_entries, headers_of_compressed_bundles, targets_of_entries, unread_code, hosts];

fn in_bundle(id: &str, name: &str) -> Vec<u8> {
    bundle(1, &[(id, &sample(name))])
}

#[track_caller]
fn assert_container(rule: &str, [trips, near_miss]: [Vec<u8>; 2]) {
    assert_rule(rule, &Elf(trips), &Elf(near_miss));
}

#[test]
fn tables_of_entries() {
    let none = sample("none.hsaco");
    let two = [bundle(1, &[("gfx900", &none), ("gfx900", &none)]), vec![0]].concat();
    let [first, second] = bundle_records(&two)[..] else { unreachable!() };
    let longer = |record: usize, by: usize| with(&two, record + 8, 8, none.len() + by);
    assert_container("entry-bounds", [longer(second, 2), longer(second, 1)]);
    assert_container("entry-overlap", [longer(first, 1), longer(second, 1)]);
    assert_container("container-damaged", [1, 0].map(|last| [&two[..], &[last]].concat()));
    assert_container("limit-exceeded", [100_001, 100_000].map(|count| with(&two, 24, 8, count)));
}

#[test]
fn headers_of_compressed_bundles() {
    let packed = compressed(3, Method::Zstd(3), &in_bundle("gfx900", "none.hsaco"));
    let [hash, size] = [24, 16].map(|field| with(&packed, field, 1, get(&packed, field, 1) ^ 1));
    assert_container("bundle-hash", [hash.clone(), size.clone()]);
    assert_container("bundle-size", [size, hash]);
}

#[test]
fn targets_of_entries() {
    assert_container(
        "entry-target",
        ["gfx906", "gfx900:xnack+"].map(|id| in_bundle(id, "none.hsaco")),
    );
    assert_container(
        "entry-target-loose",
        ["gfx90a", "gfx90a:xnack+"].map(|id| in_bundle(id, "xnack.hsaco")),
    );
    let [lacking, covered] = ["gfx1200", "gfx1101"].map(|gpu| {
        let mut options = VerifyOptions::default();
        options.expect_targets = vec![gpu.into()];
        rules_with(&Elf(in_bundle("gfx11-generic", "generic.hsaco")), &options)
    });
    assert_found("target-missing", &lacking, &covered);
}

#[test]
fn unread_code() {
    let archive = kpack("gfx900", true, &[("a#0", &sample("none.hsaco"))]);
    assert_container("code-unread", [with(&archive, 4, 4, 2), with(&archive, 16, 4, 2)]);
    let library = split_library("a", 1, &["a.kpack"]);
    let wheel = |name| zip(STORED, &[("a.so", &library), (name, &archive)]);
    assert_container("kpack-missing", ["b.kpack", "./a.kpack"].map(wheel));
}

#[test]
fn hosts() {
    let ids = ["hipv4-amdgcn-amd-amdhsa-unknown-gfx900", "hip-amdgcn-amd-amdhsa--gfx900"];
    assert_container("entry-id", ids.map(|id| in_bundle(id, "none.hsaco")));

    let pair =
        |name| bundle(1, &[("gfx900", &sample("none.hsaco")), ("gfx90a:xnack+", &sample(name))]);
    assert_container("host-symbol-missing", [pair("gfx1030.hsaco"), pair("xnack.hsaco")]);
}
