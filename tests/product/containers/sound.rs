//! Unusual files that real tools make, and that must get no error.

use super::*;

#[test]
fn a_few_bytes_that_start_like_a_magic_number_are_only_data() {
    for magic in [
        &b"\x7fELF"[..],
        b"CCOB",
        b"KPAK",
        b"\x10\xff\x10\xad",
        b"!<arch>\n",
        b"__CLANG_OFFLOAD_BUNDLE__",
    ] {
        for len in 1..=magic.len() {
            for package in each_package(&[("k", &none()), ("data", &magic[..len])]) {
                assert_eq!(findings(&package, &[]), [], "{:?}", &magic[..len]);
            }
            walked(&magic[..len], "--deny warnings").exits(0);
        }
    }
    walked(&none()[..5], "").exits(1).prints("file-damaged");
}

/// As GNU tar writes it: with no magic number, and a blank size.
fn volume_label() -> Vec<u8> {
    let mut header = tar::Header::new_old();
    header.as_mut_bytes().fill(0);
    header.as_old_mut().name[..7].copy_from_slice(b"release");
    header.set_entry_type(tar::EntryType::new(b'V'));
    header.set_cksum();
    header.as_bytes().to_vec()
}

#[test]
fn the_members_after_each_volume_label_are_read() {
    let [first, second] = ["a", "b"].map(|name| tar(&[(name, &none())]));
    let joined = [volume_label(), first, volume_label(), second].concat();
    for archive in [gzip(&joined), joined.clone()] {
        assert_eq!(places(&archive), ["(a)", "(b)"]);
    }

    let mut spoilt = joined.clone();
    spoilt[find(&joined[512..], b"release") + 512] ^= 1;
    for archive in [gzip(&spoilt), spoilt] {
        assert_eq!(findings(&archive, &[]), [(String::new(), "code-unread")]);
    }
}

#[test]
fn a_sparse_member_is_unread_and_not_checked_without_its_holes() {
    let keys = b"24 GNU.sparse.size=9999\n";
    let without_holes = &bundle_of(&none())[..600];
    let pax = [tar_member("keys", b'x', keys.len()), padded(keys, 512)].concat();
    let archive = [pax, tar(&[("sparse", without_holes), ("k", &none())])].concat();
    for archive in [gzip(&archive), archive] {
        assert_eq!(findings(&archive, &[]), [(String::new(), "code-unread")]);
    }
}

#[test]
fn what_kpack_leaves_of_a_bundle_in_a_dll_is_not_read() {
    let reference = serde_json::json!({"kernel_name": "a", "kpack_search_paths": ["a.kpack"]});
    let reference = rmp_serde::to_vec(&reference).unwrap();
    let tail = [&[0; 80], &b"the end of a bundle"[..], &enqueue()].concat();
    let with_wrapper = |magic: &[u8]| {
        let wrapper = padded(&[magic, b"\x01"].concat(), 24);
        dll(&[(".hipFatB", &wrapper), (".hip_fat", &tail), (".kpackrf", &reference)])
    };
    walked(&with_wrapper(b"HIPK"), "").exits(0).prints("kpack-missing: 1 warning\n1 code object");
    // This wrapper still points into the section.
    assert!(findings(&with_wrapper(b"FPIH"), &[]).contains(&(String::new(), "container-damaged")));
}

#[test]
fn the_zstd_images_of_sycl_are_read() {
    const SECTION: &str = "__CLANG_OFFLOAD_BUNDLE__sycl-amdgcn-amd-amdhsa";
    let plain = bundle_of(&none());
    let twice_compressed = zstd(&compressed(2, Method::Zstd(3), &plain));
    let images = [zstd(&plain), plain, twice_compressed, zstd(&bundle_of(&enqueue()))];
    let library = host(&[(SECTION, &images.map(|image| padded(&image, 16)).concat())]);
    assert_eq!(places(&library).len(), 4);
    let unbound = (":sycl-amdgcn-amd-amdhsa:image 4:bundle 1:gfx900".to_owned(), "handle-unbound");
    assert_eq!(findings(&library, &["gfx900"]), vec![unbound; 3]);
    assert!(refusal(&library).contains("read-only"));

    // HIP itself takes no such entry.
    assert_eq!(findings(&bundle_of(&zstd(&none())), &[])[0].1, "container-damaged");
}

#[test]
fn inspect_shows_the_rest_of_a_package_and_names_each_damaged_part() {
    let scratch = Scratch::new();
    let cut = &none()[..200];
    scratch.write("a.whl", zip(DEFLATED, &[("bad", cut), ("good", &none()), ("worse", cut)]));
    for flags in ["", "--summary", "--sort size"] {
        let ran = scratch.kdbind(&format!("inspect a.whl {flags}")).exits(1).prints("gfx900");
        ran.complains("a.whl(bad): ").complains("a.whl(worse): ");
    }
    let report = scratch.kdbind("inspect a.whl --format json").exits(1).json();
    assert_eq!(report["objects"][0]["path"], "a.whl(good)");
    assert_eq!(report["failures"][1]["path"], "a.whl(worse)");
}
