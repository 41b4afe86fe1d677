//! Recognizes the patches of kdbind 0.1.0 to 0.3.0, which users have stored.
//!
//! Those releases slid the tables after the metadata into the bytes that the cut keys freed, or moved
//! them to a new segment, and left zeros where a table had been.

use object::elf;

use super::changeable::Changeable;
use crate::code_object::elf::Section;
use crate::code_object::{Address, CodeObject};
use crate::loader::Loaded;

/// If a slide accounts for another byte at this address, returns how far it accounts for them.
pub(super) fn end_at(original: &CodeObject, patched: &Loaded, at: Address) -> Option<Address> {
    let old = original.elf.section_at(at, 1);
    if old.is_some_and(|old| !is_dynamic_table(original, old)) {
        return None;
    }
    let new = patched.object.elf.section_at(at, 1);
    if let Some(new) = new.filter(|new| patched.object.is_table(new)) {
        return Some(old.map_or(at.plus(1), Section::end).min(new.end()));
    }
    let mut byte = [0];
    patched.image.read(at, &mut byte);
    (byte == [0]).then(|| at.plus(1))
}

/// Finds a table that has other contents, wherever it now is. A slide never changed any. Relocations
/// are left out, since they are compared by what they write.
pub(super) fn changed_table<'o, 'a>(
    original: &'o CodeObject<'a>,
    patched: &CodeObject,
    changeable: &Changeable,
) -> Option<&'o Section<'a>> {
    for old in original.elf.loaded_sections() {
        if !is_dynamic_table(original, old) || old.is_applied() || changeable.has_all_of(old) {
            continue;
        }
        // Stripping renumbers the sections, but keeps the numbers of those before the first that goes.
        let by_number = patched.elf.section(old.id).filter(|new| new.name == old.name);
        let new = by_number.or_else(|| patched.elf.section_named(old.name?));
        if new.is_none_or(|new| new.bytes != old.bytes) {
            return Some(old);
        }
    }
    None
}

fn is_dynamic_table(object: &CodeObject, section: &Section) -> bool {
    object.is_table(section) && section.kind != elf::SHT_NOTE
}
