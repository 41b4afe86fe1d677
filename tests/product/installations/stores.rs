//! AOTriton's stores, kernel caches, RPM, bzip2, LZMA, and a zip archive behind a program.

use super::*;

fn places(bytes: &[u8]) -> Vec<String> {
    let report = kdbind::inspect(bytes, &Default::default()).unwrap();
    report.objects.into_iter().map(|object| object.path).collect()
}

fn rules(bytes: &[u8]) -> Vec<&'static str> {
    let report = kdbind::verify(bytes, &Default::default()).unwrap();
    report.objects.iter().flat_map(|object| &object.findings).map(|finding| finding.rule).collect()
}

#[test]
fn a_store_gives_each_variant_that_is_not_empty() {
    let none = sample("none.hsaco");
    let store = aks2(&[("a", &none), ("failed", &[]), ("b", &sample("stripped.hsaco"))]);
    assert_eq!(rules(&store), rules(&sample("stripped.hsaco")));
    assert_eq!(places(&aks2(&[("a", &none), ("failed", &[]), ("b", &none)])), [":a", ":b"]);
}

#[test]
fn a_damaged_store_is_a_finding_and_a_bomb_is_refused() {
    let variants = [("a", &sample("none.hsaco")[..])];
    let store = aks2(&variants);
    for len in (5..store.len()).step_by(53).chain([store.len() - 1]) {
        assert_eq!(rules(&store[..len]), ["container-damaged"], "{len}");
    }
    let (contents, directory) = aks2_contents(&variants);
    assert_eq!(rules(&with(&store, 4, 4, contents.len() - 1)), ["container-damaged"]);
    assert_eq!(rules(&aks2_of(&contents, 2, directory)), ["container-damaged"]);
    assert_eq!(rules(&aks2_of(&contents, 1, 1 << 30)), ["container-damaged"]);
    assert_eq!(rules(&aks2_of(&contents[..contents.len() - 1], 1, directory)), ["entry-bounds"]);
    assert_eq!(rules(&aks2_of(&contents, 100_001, directory)), ["limit-exceeded"]);
    let scratch = Tree::default().with("k", with(&store, 4, 4, 1 << 31)).written();
    scratch.kdbind("verify tree --max-inflated 1M").exits(1).prints("limit-exceeded");
}

#[test]
fn only_an_sqlite_file_with_a_kernel_cache_is_unread() {
    let database = |table: &str| {
        let schema = format!(
            "SQLite format 3\0\x10\0..table{table}{table}\x02CREATE TABLE {table} (kernel_name TEXT)"
        );
        Tree::default()
            .with("k", sample("none.hsaco"))
            .with("a.db", padded(schema.as_bytes(), 4096))
    };
    for table in ["kern_db", "cache_v1"] {
        assert_eq!(database(table).rules("--expect-target gfx900"), ["code-unread"]);
    }
    assert_eq!(database("perf_db").rules(""), NOTHING);
}

#[test]
fn bzip2_and_each_preset_of_lzma_are_read() {
    let archive = tar(&[("k", &sample("none.hsaco"))]);
    let (first, second) = archive.split_at(1000);
    assert_eq!(places(&[bzip2(first), bzip2(second)].concat()), ["(k)"]);
    for preset in 0..=6 {
        assert_eq!(places(&lzma(preset, &archive)), ["(k)"]);
    }
    for packed in [bzip2(&archive), lzma(1, &archive)] {
        assert_eq!(rules(&packed[..packed.len() - 5]), ["code-unread"]);
    }
}

#[test]
fn an_rpm_is_read_with_any_compression_and_no_truncation_is_clean() {
    let payload = cpio(&[("./lib/k", &sample("none.hsaco")), ("./doc", b"text")]);
    for packed in [
        gzip(&payload),
        xz(&payload),
        zstd(&payload),
        bzip2(&payload),
        lzma(1, &payload),
        payload.clone(),
    ] {
        let package = rpm(&packed);
        assert_eq!(places(&package), ["(lib/k)"]);
        for len in (5..package.len()).step_by(97).chain([package.len() - 4]) {
            let report = kdbind::verify(&package[..len], &Default::default()).unwrap();
            assert!(report.has_errors(), "{len} of {}", package.len());
        }
    }
    let long_name = [&payload[..94], b"ffffffff", &payload[102..]].concat();
    for payload in [&long_name[..], b"07070X00000000"] {
        assert_eq!(rules(&rpm(payload)), ["code-unread"]);
    }
}

#[test]
fn a_program_and_the_zip_archive_behind_it_are_both_read() {
    let none = sample("none.hsaco");
    let own = bundle(1, &[("gfx900", &none)]);
    let archive = zip(DEFLATED, &[("k", &compressed(3, Method::Zstd(3), &own))]);
    let commented = [&with(&archive, archive.len() - 2, 2, 4)[..], b"note"].concat();
    for archive in [archive, commented] {
        for program in [fat_binary(&own), dll(&[(".hip_fat", &own)])] {
            assert_eq!(
                places(&[program, archive.clone()].concat()),
                [":bundle 1:gfx900", "(k):bundle 1:gfx900"]
            );
        }
        assert_eq!(places(&[b"#!/bin/sh\n", &archive[..]].concat()), ["(k):bundle 1:gfx900"]);
    }
}

#[test]
fn a_program_with_a_zip_archive_behind_it_is_still_patched() {
    let archive = zip(DEFLATED, &[("notes", b"text")]);
    let program =
        [fat_binary(&bundle(1, &[("gfx900", &sample("enqueue.hsaco"))])), archive.clone()].concat();
    let patched = kdbind::patch(&program, &Default::default()).unwrap().bytes.unwrap();
    assert!(patched.len() == program.len() && patched.ends_with(&archive));
    assert_eq!(rules(&patched), NOTHING);
}
