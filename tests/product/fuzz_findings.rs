//! What the targets in `tests/fuzz` have found, each as a sample with one field changed.

use kdbind::{ErrorKind, Hide, PatchOptions};

use crate::container_builder::{TRIPLE, bundle, fat_binary, find, get, offload_binary, with};
use crate::elf_editor::{Elf, SH_TYPE, ST_SHNDX, WORD};
use crate::support::sample;

#[track_caller]
fn assert_overlaps(file: &[u8], what: &str) {
    let error = kdbind::patch(file, &Default::default()).map(|done| done.report).unwrap_err();
    assert!(error.to_string().contains(&format!("overlaps {what}")), "{error}");
}

#[test]
fn bind_refuses_a_handle_in_a_section_without_a_type() {
    let mut object = Elf::sample("declared.hsaco");
    let index = object.get(object.symbol("child_handle"), ST_SHNDX);
    object.set(object.sections()[index as usize], SH_TYPE, 0);
    let mut options = PatchOptions::default();
    options.bind.push((b"child_handle".into(), b"child".into()));
    let error = kdbind::patch(&object.0, &options).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Damaged);
    assert!(error.to_string().contains("has the type SHT_NULL"), "{error}");
}

#[test]
fn a_version_2_kernel_that_nothing_would_show_as_one_is_not_hidden() {
    let mut object = Elf::sample("version2.hsaco");
    object.set(object.place("__parent_block_invoke_kernel"), WORD, 0);
    let mut options = PatchOptions::default();
    options.hide = Some(Hide::Kernels);
    let error = kdbind::patch(&object.0, &options).unwrap_err();
    assert!(error.to_string().contains("does not start with an amd_kernel_code_t"), "{error}");
    options.hide = Some(Hide::Handles);
    assert!(kdbind::patch(&object.0, &options).unwrap().bytes.is_some());
}

#[test]
fn an_offload_binarys_strings_may_not_lie_in_an_image() {
    let object = sample("enqueue.hsaco");
    for version in [1, 2] {
        let file = offload_binary(version, &[(TRIPLE, "gfx900", &object)]);
        let (pairs, image) = (get(&file, 32 + 8, 8), find(&file, &object));
        // A key, a value, and the table itself.
        assert_overlaps(&with(&file, pairs, 8, image), "a string");
        assert_overlaps(&with(&file, pairs + 8, 8, image), "a string");
        let table = image + find(&object, &[0; 48]);
        assert_overlaps(&with(&file, 32 + 8, 8, table), "a string");
    }
}

#[test]
fn a_host_files_other_sections_and_headers_may_not_lie_in_its_fat_binary() {
    let file = fat_binary(&bundle(1, &[("gfx900", &sample("enqueue.hsaco"))]));
    let (table, size) = (get(&file, 40, 8), get(&file, 40, 8) + 64 + 32);
    assert_overlaps(&with(&file, size, 8, get(&file, size, 8) + 1), "another section");
    let moved = with(&with(&file, table + 64 + 24, 8, table), size, 8, 8);
    assert_overlaps(&moved, "another section or the section headers");
}
