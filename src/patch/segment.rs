//! Adds one more `PT_LOAD` at the end of the image, for a table that has no other place.

use object::elf;

use super::contents::{Extent, TABLE_ALIGN};
use super::dynamic::Dynamic;
use super::headers::{Headers, move_segment};
use crate::bytes::fields::LE;
use crate::code_object::Address;
use crate::code_object::elf::{Elf, ProgramHeader, SectionId};

/// The new segment is aligned as the other segments are, but to no less than this.
const PAGE: u64 = 4096;

/// A segment's alignment is not taken for a page size if it is larger than this.
const LARGEST_PAGE: u64 = 1 << 30;

/// What the segment is to hold.
pub(super) struct Tables<'t> {
    pub relocations: SectionId,
    pub relocations_size: usize,
    /// It goes there too if it has gained tags.
    pub dynamic: &'t Dynamic,
}

/// Adds the segment at the file offset `start`, and returns where it ends in the file.
pub(super) fn add(elf: &Elf, headers: &mut Headers, tables: &Tables, start: usize) -> usize {
    let align = page_size(elf);
    let offset = start.next_multiple_of(TABLE_ALIGN);
    let mut segment = Extent { offset, address: address_for(elf, offset, align), size: 0 };
    let mut take = |size: usize| {
        segment.size += size;
        segment.part(segment.size - size, size)
    };

    if !free_a_header(headers) {
        let table = take((headers.segments.len() + 1) * size_of::<ProgramHeader>());
        headers.file.e_phoff.set(LE, table.offset as u64);
    }
    headers.move_section(tables.relocations, take(tables.relocations_size));
    let mut flags = elf::PF_R;
    if !tables.dynamic.fits_in_place() {
        let dynamic = take(tables.dynamic.size());
        headers.move_section(tables.dynamic.section, dynamic);
        headers.move_segments(elf::PT_DYNAMIC, dynamic);
        if elf[tables.dynamic.section].flags.contains(elf::SHF_WRITE) {
            flags |= elf::PF_W;
        }
    }

    // ROCr sizes the image by the last `PT_LOAD` in the table.
    let is_load = |header: &ProgramHeader| header.p_type.get(LE) == elf::PT_LOAD;
    let last =
        headers.segments.iter().rposition(is_load).expect("an object without one is refused");
    let mut load = headers.segments[last];
    load.p_flags.set(LE, flags);
    load.p_align.set(LE, align);
    move_segment(&mut load, segment);
    headers.segments.insert(last + 1, load);
    segment.end()
}

/// Makes room for one more program header in their table, if that has one to spare. Code that starts
/// at the ELF header then still finds them at `e_phoff`. Only a program's interpreter has a use for
/// `PT_PHDR`, so GNU ld gives a shared object none at all.
fn free_a_header(headers: &mut Headers) -> bool {
    let is_spare = |header: &ProgramHeader| header.p_type.get(LE) == elf::PT_PHDR;
    let Some(spare) = headers.segments.iter().position(is_spare) else { return false };
    headers.segments.remove(spare);
    true
}

fn page_size(elf: &Elf) -> u64 {
    let mut size = PAGE;
    for load in elf.segments_of(elf::PT_LOAD) {
        if load.align.is_power_of_two() && load.align <= LARGEST_PAGE {
            size = size.max(load.align);
        }
    }
    size
}

/// Offset and address must be equal modulo the page size, which costs no bytes in the file.
fn address_for(elf: &Elf, offset: usize, page_size: u64) -> Address {
    let ends = elf.segments_of(elf::PT_LOAD).map(|load| load.address.plus(load.size).0);
    let page = ends.max().unwrap_or(0).checked_next_multiple_of(page_size).unwrap_or(u64::MAX);
    Address(page).plus(offset as u64 % page_size)
}
