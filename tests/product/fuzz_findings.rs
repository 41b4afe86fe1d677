//! What the targets in `tests/fuzz` have found, each as a sample with one field changed.

use kdbind::{ErrorKind, Hide, PatchOptions};

use crate::elf::{Elf, SH_TYPE, ST_SHNDX, WORD};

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
