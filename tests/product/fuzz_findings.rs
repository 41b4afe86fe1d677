//! What the targets in `tests/fuzz` have found, each as a sample with one field changed.

use kdbind::{ErrorKind, PatchOptions};

use crate::elf::{Elf, SH_TYPE, ST_SHNDX};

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
