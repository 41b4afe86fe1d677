//! Linked code inside host bitcode, which can start at any bit.

use super::*;

/// The array starts `shift` bits into a byte, among bits that are all set.
fn bitcode_with(array: &[u8], shift: usize) -> Vec<u8> {
    let mut bytes = [BITCODE, &vec![0xff; array.len() + 9]].concat();
    for bit in 0..array.len() * 8 {
        if array[bit / 8] >> (bit % 8) & 1 == 0 {
            let at = (BITCODE.len() + 4) * 8 + shift + bit;
            bytes[at / 8] &= !(1 << (at % 8));
        }
    }
    bytes
}

fn findings(file: &[u8]) -> Vec<(String, Vec<&'static str>)> {
    let objects = kdbind::verify(file, &VerifyOptions::default()).unwrap().objects.into_iter();
    objects.map(|it| (it.path, it.findings.iter().map(|finding| finding.rule).collect())).collect()
}

#[test]
fn a_bundle_is_found_and_checked_at_every_bit() {
    let plain = bundle_of(&enqueue());
    for array in [compressed(3, Method::Zstd(3), &plain), plain] {
        for shift in 0..8 {
            let expected = [(":embedded 1:gfx900".to_owned(), vec!["handle-unbound"; 3])];
            assert_eq!(findings(&bitcode_with(&array, shift)), expected, "{shift}");
        }
    }
}

#[test]
fn bundles_at_different_bits_are_numbered_in_file_order() {
    let file = [bitcode_with(&bundle_of(&none()), 5), bitcode_with(&bundle_of(&enqueue()), 2)];
    let found = findings(&file.concat());
    assert_eq!(found[0], (":embedded 1:gfx900".to_owned(), vec![]));
    assert_eq!((&*found[1].0, found[1].1.len(), found.len()), (":embedded 2:gfx900", 3, 2));
}

#[test]
fn a_magic_number_alone_is_no_code_and_no_finding() {
    let scratch = Scratch::with(&["none.hsaco"]);
    scratch.write("k.bc", bitcode_with(b"__CLANG_OFFLOAD_BUNDLE__ CCOB and so on", 3));
    scratch.kdbind("verify . --deny warnings").exits(0).prints("1 file skipped");
}

#[test]
fn a_handle_in_bitcode_is_not_left_unbound_in_silence() {
    let bitcode = bitcode_with(&bundle_of(&enqueue()), 3);
    let fat = host(&[(".hip_fatbin", &bundle_of(&enqueue())), (".llvm.lto", &bitcode)]);
    for file in [archive(&[("k.o", &bitcode)]), fat] {
        assert!(refusal(&file).contains("link time"));
        let scratch = Scratch::new();
        scratch.write("lib/k", file);
        scratch.kdbind("patch lib").exits(1).complains("error[handle-unbound]");
    }
}
