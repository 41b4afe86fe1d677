//! Packages that are large enough for temporary files and for threads.

use std::io::Write;

use serde_json::Value;

use crate::container_builder::{Method, bundle, compressed, host, with};
use crate::package_builder::*;
use crate::support::{Ran, Scratch, sample};

/// Unlike `ulimit -v`, this leaves room for mapped files. It is less than `large_library` takes.
const LITTLE_MEMORY: &str = "ulimit -d 60000;";

/// The field of `stat` is the processor that the shell has run on last.
const ONE_PROCESSOR: &str = "taskset -c $(cut -d' ' -f39 /proc/self/stat)";

/// Bytes that do not compress.
fn noise(len: usize) -> Vec<u8> {
    let mut state = 1_u64;
    let mut next = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 56) as u8
    };
    Vec::from_iter((0..len).map(|_| next()))
}

/// It has code with unbound handles at its start and at its end.
fn large_library() -> Vec<u8> {
    let code = bundle(8, &[("gfx900", &sample("enqueue.hsaco"))]);
    host(&[(".rodata", &code), (".data", &vec![0; 66 << 20]), (".hip_fatbin", &code)])
}

/// The place and the rule of each finding, in the report's order.
fn findings(ran: Ran) -> Vec<String> {
    let mut found = Vec::new();
    collect(&ran.json(), &mut found);
    found
}

fn collect(value: &Value, found: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect(item, found)),
        Value::Object(fields) => {
            for finding in value["findings"].as_array().into_iter().flatten() {
                let words = [&value["path"], &finding["rule"]].map(|it| it.as_str().unwrap());
                found.push(words.join(" "));
            }
            fields.values().for_each(|field| collect(field, found));
        }
        _ => {}
    }
}

fn verify(scratch: &Scratch, set_up: &str) -> Ran {
    scratch.shell(&format!("{set_up} kdbind verify file --format json"))
}

/// What a package that needs no inflating gives.
fn expected(scratch: &Scratch, plain: &[u8]) -> Vec<String> {
    scratch.write("file", plain);
    let found = findings(verify(scratch, "").exits(1));
    assert!(!found.is_empty());
    found
}

#[test]
fn a_large_member_is_read_in_less_memory_than_its_size_and_leaves_no_file() {
    let scratch = Scratch::new();
    let library = large_library();
    let archive = tar(&[("lib.so", &library)]);
    let in_package = expected(&scratch, &archive);
    for package in [zip(DEFLATED, &[("lib.so", &library)]), zstd(&archive)] {
        scratch.write("file", package);
        let ran = verify(&scratch, &format!("{LITTLE_MEMORY} TMPDIR=."));
        assert_eq!(findings(ran.exits(1)), in_package);
        assert_eq!(scratch.list("."), ["file"]);
    }
}

#[test]
fn memory_takes_over_from_a_temporary_folder_that_is_missing_or_fills_up() {
    let scratch = Scratch::new();
    let library = large_library();
    for plain in [tar(&[("lib.so", &library)]), library] {
        let all = expected(&scratch, &plain);
        scratch.write("file", zstd(&plain));
        for set_up in ["", "TMPDIR=missing", "ulimit -f 20000;"] {
            assert_eq!(findings(verify(&scratch, set_up).exits(1)), all, "{set_up}");
        }
    }
}

#[test]
fn without_a_temporary_folder_and_without_memory_the_run_fails() {
    let scratch = Scratch::new();
    scratch.write("file", zstd(&tar(&[("lib.so", &large_library())])));
    for (set_up, cause) in [("TMPDIR=missing", "in missing"), ("ulimit -f 20000;", "too large")] {
        let command = "kdbind verify file --allow limit-exceeded,code-unread";
        let ran = scratch.shell(&format!("{LITTLE_MEMORY} {set_up} {command}"));
        ran.exits(2).complains(cause).complains("Set TMPDIR");
    }
}

#[test]
fn however_little_memory_there_is_a_large_member_does_not_abort_the_run() {
    let scratch = Scratch::new();
    scratch.write("file", zstd(&tar(&[("lib.so", &large_library())])));
    for megabytes in [12, 20, 28] {
        let script = format!("ulimit -d {megabytes}000; kdbind verify file");
        scratch.shell(&script).exits(2).complains("more memory");
    }
}

#[test]
fn a_member_past_the_default_limit_is_no_bomb_in_a_package_of_fitting_size() {
    let scratch = Scratch::new();
    let header = tar_member("lib.so", b'0', 5 << 30);
    scratch.write("file", zstd(&[header.clone(), noise(5 << 20)].concat()));
    scratch.kdbind("verify file").exits(1).prints("truncated");
    scratch.shell("TMPDIR=missing kdbind verify file").exits(2).complains("Set TMPDIR");
    scratch.kdbind("verify file --max-inflated 3G").exits(1).prints("limit-exceeded");

    scratch.write("file", zstd(&header));
    scratch.kdbind("verify file").exits(1).prints("limit-exceeded");
}

#[test]
fn a_lowered_limit_also_holds_for_a_temporary_file() {
    let scratch = Scratch::new();
    let library = large_library();
    for plain in [&tar(&[("lib.so", &library)]), &library] {
        scratch.write("file", zstd(plain));
        let verify = |limit| scratch.kdbind(&format!("verify file --max-inflated {limit}"));
        verify(library.len()).exits(1).prints("handle-unbound");
        verify(library.len() - 1).exits(1).prints("limit-exceeded");
    }
}

/// A tar archive whose members each have findings, and are large enough to be shared among threads.
fn archive_for_threads() -> Vec<u8> {
    let code = bundle(8, &[("gfx900", &sample("enqueue.hsaco"))]);
    let noise = noise(400 << 10);
    let mut files = Vec::new();
    for number in 0..20 {
        let ballast = &noise[..number * 7 % 20 * (20 << 10)];
        files.push((
            format!("{}.so", number % 17),
            host(&[(".data", ballast), (".hip_fatbin", &code)]),
        ));
    }
    tar(&Vec::from_iter(files.iter().map(|(name, bytes)| (name.as_str(), &bytes[..]))))
}

fn xz_in_blocks(plain: &[u8]) -> Vec<u8> {
    let mut builder = liblzma::stream::MtStreamBuilder::new();
    builder.block_size(200 << 10).check(liblzma::stream::Check::Crc64);
    let mut encoder = liblzma::write::XzEncoder::new_stream(Vec::new(), builder.encoder().unwrap());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn members_and_blocks_that_threads_share_are_reported_in_their_order() {
    let scratch = Scratch::new();
    let archive = archive_for_threads();
    let all = expected(&scratch, &archive);
    let (start, end) = archive.split_at(archive.len() / 2);
    let two_streams = [xz_in_blocks(start), vec![0; 8], xz_in_blocks(end), vec![0; 4]].concat();
    for package in [zstd(&archive), xz_in_blocks(&archive), two_streams] {
        scratch.write("file", package);
        // With the last set-up, the system refuses the stacks of liblzma's threads.
        for set_up in ["", ONE_PROCESSOR, "ulimit -v 600000; ulimit -s 700000;"] {
            assert_eq!(findings(verify(&scratch, set_up).exits(1)), all, "{set_up}");
        }
    }
}

#[test]
fn damage_in_an_xz_file_is_found_by_several_threads_as_by_one() {
    let scratch = Scratch::new();
    let sound = xz_in_blocks(&archive_for_threads());
    let middle = sound.len() / 2;
    let flipped = with(&sound, middle, 1, usize::from(!sound[middle]));
    let without_footer = sound[..sound.len() - 4].to_vec();
    for damaged in
        [flipped, sound[..middle].to_vec(), without_footer, [&sound, &[0; 3][..]].concat()]
    {
        scratch.write("file", damaged);
        let alone = verify(&scratch, ONE_PROCESSOR).exits(1).prints("code-unread");
        assert_eq!(verify(&scratch, "").exits(1).stdout, alone.stdout);
    }
}

#[test]
fn among_the_bundles_of_many_files_only_those_with_a_wrong_hash_are_named() {
    let scratch = Scratch::new();
    let object = sample("none.hsaco");
    let mut files = Vec::new();
    for number in 10..40 {
        let plain = [bundle(8, &[("gfx900", &object)]), vec![0; number * 7 % 11 * 333]].concat();
        let mut file = compressed(3, Method::Zstd(3), &plain);
        file[24] ^= u8::from([10, 23, 39].contains(&number));
        scratch.write(&format!("tree/{number}.co"), &file);
        files.push((format!("{number}.co"), file));
    }
    std::fs::hard_link(scratch.path("tree/23.co"), scratch.path("tree/link.co")).unwrap();
    let named = findings(scratch.kdbind("verify tree --format json").exits(1));
    assert_eq!(
        named,
        ["10", "23", "39", "link"].map(|name| format!("tree/{name}.co:bundle 1 bundle-hash"))
    );
    scratch.kdbind("inspect tree").exits(1).complains("tree/39.co");

    let members = Vec::from_iter(files.iter().map(|(name, bytes)| (name.as_str(), &bytes[..])));
    scratch.write("file", zstd(&tar(&members)));
    let named = findings(verify(&scratch, "").exits(1));
    assert_eq!(
        named,
        ["10", "23", "39"].map(|name| format!("file({name}.co):bundle 1 bundle-hash"))
    );
}
