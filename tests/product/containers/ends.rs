//! Where packages and streams end: padding that is sound, and cuts and digests that are not.

use sha2::{Digest, Sha256};

use super::*;
use crate::installation_builder::{bzip2, cpio};

fn two_objects() -> Vec<u8> {
    tar(&[("a", &none()), ("b", &none())])
}

#[test]
fn what_follows_a_tar_archive_is_ignored_unless_it_looks_like_a_member() {
    for compress in [<[u8]>::to_vec, gzip] {
        let followed_by = |rest: &[u8]| compress(&[&two_objects(), rest].concat());
        assert_eq!(places(&followed_by(b"\xa6\x4c\x32\x2e an index")), ["(a)", "(b)"]);
        assert_eq!(places(&followed_by(&tar(&[("c", &none())]))), ["(a)", "(b)", "(c)"]);
        assert_eq!(rules(&followed_by(&none())), ["code-unread"]);

        // Zeros in place of a header and the start of its member must not end the archive.
        let mut damaged = tar(&[("a", &none()), ("b", &[1; 2000]), ("c", &none())]);
        let second = 512 + none().len().next_multiple_of(512);
        damaged[second..second + 1024].fill(0);
        assert_eq!(rules(&compress(&damaged)), ["code-unread"]);
    }
}

#[test]
fn a_compressed_tar_archive_that_is_cut_between_members_is_truncated() {
    let ending_in_zeros = tar(&[("a", &none()), ("zeros", &[0; 1024])]);
    let cut = &ending_in_zeros[..ending_in_zeros.len() - 1024];
    for file in [cut.to_vec(), gzip(cut), xz(cut), zstd(cut), bzip2(cut)] {
        assert_damaged_package(&file, "the tar archive is truncated");
    }
}

#[test]
fn zeros_may_follow_each_kind_of_stream() {
    for compress in [gzip, xz, zstd, bzip2] {
        assert_eq!(places(&padded(&compress(&two_objects()), 10240)), ["(a)", "(b)"]);
    }
}

#[test]
fn a_tar_archive_may_start_with_a_name_that_is_a_magic_number() {
    for name in ["AKS2", "KPAK", "CCOB", "BZh91AY&SY", "hsqs", "!<arch>"] {
        assert_eq!(places(&tar(&[(name, &none())])), [format!("({name})")]);
    }
}

#[test]
fn empty_bzip2_streams_hide_no_code_and_count_as_work() {
    let with_empty = |count| [bzip2(b"").repeat(count), bzip2(&none())].concat();
    assert_eq!(places(&with_empty(3)), [""]);
    assert_eq!(rules(&with_empty(100_000)), ["limit-exceeded"]);
}

#[test]
fn the_payload_of_an_rpm_must_have_its_digest() {
    let payload = cpio(&[("k", &none()), ("text", b"sound")]);
    let digest = String::from_iter(Sha256::digest(&payload).iter().map(|it| format!("{it:02x}")));
    let index = [2_u32, 72, 5092, 8, 0, 1, 5093, 4, 68, 1].map(u32::to_be_bytes).concat();
    let magic = b"\x8e\xad\xe8\x01\0\0\0\0";
    let lead = padded(b"\xed\xab\xee\xdb", 96);
    let mut package = [
        &lead[..],
        magic,
        &[0; 8],
        magic,
        &index,
        digest.as_bytes(),
        b"\0\0\0\0\0\0\0\x08",
        &payload,
    ]
    .concat();
    assert_eq!(rules(&package), [""; 0]);
    let text = find(&package, b"sound");
    package[text] ^= 1;
    assert_damaged_package(&package, "another digest");
}

#[test]
fn a_link_in_a_zip_archive_is_no_file_unless_pip_installs_it_as_one() {
    let is_skipped_as_a_file = |other: &str| {
        let archive = zip(STORED, &[("link", b"k"), ("k", &none()), (other, b"x")]);
        let attributes = find(&archive, b"PK\x01\x02") + 38;
        let scratch = Scratch::new();
        scratch.write("p", with(&archive, attributes, 4, 0o120_777 << 16));
        scratch.kdbind("verify p --verbose").exits(0).stdout.contains("p(link): skipped")
    };
    assert!(!is_skipped_as_a_file("README"));
    assert!(is_skipped_as_a_file("k-1.dist-info/WHEEL"));
}

#[test]
fn a_large_window_counts_against_the_limit() {
    let with_window = |power: u32, size: usize| {
        let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
        encoder.window_log(power).unwrap();
        let archive = tar(&[("k", &none()), ("zeros", &vec![0; size])]);
        std::io::Write::write_all(&mut encoder, &archive).unwrap();
        let scratch = Scratch::new();
        scratch.write("p", [zstd(b""), encoder.finish().unwrap()].concat());
        scratch.kdbind("verify p --max-inflated 256M")
    };
    with_window(28, 1 << 20).exits(0);
    with_window(20, 129 << 20).exits(0);
    with_window(28, 129 << 20).exits(1).prints("limit-exceeded");
}

/// Verifies a folder that has this file beside sound code.
fn in_a_folder(name: &str, bytes: &[u8]) -> Ran {
    let scratch = Scratch::new();
    scratch.write("dist/k", none());
    scratch.write(&format!("dist/{name}"), bytes);
    scratch.kdbind("verify dist")
}

#[test]
fn a_file_that_is_called_a_package_must_be_one() {
    for name in ["a-1-py3-none-any.whl", "A.DEB", "a.rpm", "a.conda", "a.tar.gz"] {
        for bytes in [&b""[..], &[0; 4096], b"<html>Not found</html>"] {
            in_a_folder(name, bytes).exits(1).prints("it has the name of a package");
        }
    }
    in_a_folder("a.whl", &with(&zip(STORED, &[("k", &none())]), 0, 1, 0)).exits(1);
    in_a_folder("a.whl", &zip(STORED, &[("m.py", b"x = 1")])).exits(0);
    in_a_folder("._a.whl", b"attributes").exits(0);
    in_a_folder("empty.tar", &[0; 10240]).exits(0);
    let with_empty_folder = Scratch::new();
    with_empty_folder.write("dist/k", none());
    with_empty_folder.shell("mkdir dist/a.whl; kdbind verify dist").exits(0);
}

#[test]
fn data_that_starts_as_a_stream_is_an_error_only_under_the_name_of_one() {
    let cut = &gzip(&[7; 100])[..14];
    in_a_folder("weights.bin", cut).exits(0).prints("warning[code-unread]");
    in_a_folder("k.hsaco.gz", cut).exits(1);
}

#[test]
fn the_payload_of_a_conda_package_is_no_test_data() {
    let whole = zstd(&two_objects());
    let cut = &whole[..whole.len() - 8];
    in_a_folder("a.conda", &zip(STORED, &[("pkg-a-1-0.tar.zst", &whole)])).exits(0);
    in_a_folder("a.conda", &zip(STORED, &[("pkg-a-1-0.tar.zst", cut)])).exits(1);
    in_a_folder("a.whl", &zip(STORED, &[("tests/pkg-a-1-0.tar.zst", cut)])).exits(0);
}

#[test]
fn zeros_may_follow_a_debian_package() {
    assert_eq!(rules(&padded(&deb(&[("k", &none())]), 1 << 16)), [""; 0]);
}
