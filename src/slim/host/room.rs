//! Finds room for one more program header, right behind the others.

use std::ops::Range;

use object::elf;
use object::read::elf::{Dyn as _, ProgramHeader as _, SectionHeader as _};

use super::image::{HostImage, Section, maps, overlap};
use crate::bytes::fields::{LE, c_string};
use crate::code_object::elf::{Dyn, ProgramHeader, Sym};

/// What slides keeps its alignment, since this is a multiple of 8.
pub(super) const GROWTH: usize = size_of::<ProgramHeader>();

pub(super) struct Room<'r, 'a> {
    /// These are notes and the name of the interpreter. A core dump keeps only the first page of a file, so
    /// they stay there, and move by `GROWTH`.
    pub slid: Vec<&'r Section<'a>>,
    /// These are tables that the loader finds through `.dynamic`, so they can lie anywhere.
    pub evicted: Vec<&'r Section<'a>>,
    /// The bytes that change, from the start of the program headers.
    pub range: Range<usize>,
}

/// It is `None` if something else is in the way.
pub(super) fn behind_program_headers<'r, 'a>(image: &'r HostImage<'a>) -> Option<Room<'r, 'a>> {
    let headers = image.program_headers();
    let mut later = Vec::from_iter(image.sections.iter().filter(|it| it.range.end > headers.end));
    later.retain(|section| !section.range.is_empty());
    later.sort_by_key(|section| section.range.start);

    let mut room = Room { slid: Vec::new(), evicted: Vec::new(), range: headers.clone() };
    let mut needed_end = headers.end + GROWTH;
    for section in later {
        if section.range.start >= needed_end {
            break;
        }
        if section.range.start < room.range.end || has_symbol(image, section) {
            return None;
        }
        if is_table_of_loader(image, section) {
            room.evicted.push(section);
        } else if can_slide(image, section) {
            room.slid.push(section);
            needed_end = section.range.end + GROWTH;
        } else {
            return None;
        }
        room.range.end = section.range.end;
    }
    room.range.end = room.range.end.max(needed_end);

    let has_all = |segment: &ProgramHeader| {
        segment.p_offset(LE) <= room.range.start as u64
            && room.range.end as u64 <= segment.p_offset(LE) + segment.p_filesz(LE)
            && room.slid.iter().chain(&room.evicted).all(|section| maps(segment, section))
    };
    (image.loads().any(has_all) && !overlap(&room.range, &image.section_headers())).then_some(room)
}

/// The entries of `.dynamic` that lead to a section, each with its offset in the file.
pub(super) fn tags_of<'a>(image: &HostImage<'a>, section: &Section) -> Vec<(usize, &'a Dyn)> {
    let leads_to_it = |entry: &Dyn| {
        let is_address = matches!(
            entry.d_tag(LE),
            elf::DT_HASH
                | elf::DT_GNU_HASH
                | elf::DT_SYMTAB
                | elf::DT_STRTAB
                | elf::DT_VERSYM
                | elf::DT_VERNEED
                | elf::DT_VERDEF
                | elf::DT_RELA
                | elf::DT_JMPREL
                | elf::DT_RELR
        );
        is_address && entry.d_val(LE) == section.address()
    };
    let tables = image.sections.iter().filter(|it| it.header.sh_type(LE) == elf::SHT_DYNAMIC);
    tables
        .flat_map(|table| image.records::<Dyn>(table))
        .filter(|(_, entry)| leads_to_it(entry))
        .collect()
}

fn is_table_of_loader(image: &HostImage, section: &Section) -> bool {
    !tags_of(image, section).is_empty()
}

fn can_slide(image: &HostImage, section: &Section) -> bool {
    let is_note = section.header.sh_type(LE) == elf::SHT_NOTE;
    let is_interpreter =
        |it: &ProgramHeader| it.p_type(LE) == elf::PT_INTERP && it.p_vaddr(LE) == section.address();
    (is_note || image.segments.iter().any(is_interpreter)) && section.header.sh_addralign(LE) <= 8
}

/// Code may refer to a symbol there. The start-up files name one note, and never use that name.
fn has_symbol(image: &HostImage, section: &Section) -> bool {
    let tables = image
        .sections
        .iter()
        .filter(|it| matches!(it.header.sh_type(LE), elf::SHT_SYMTAB | elf::SHT_DYNSYM));
    for table in tables {
        let names = image.sections.get(table.header.sh_link(LE) as usize);
        let names = names.map_or(&[][..], |names| &image.bytes[names.range.clone()]);
        for (_, symbol) in image.records::<Sym>(table) {
            let is_there = usize::from(symbol.st_shndx.get(LE).0) == section.index
                && section.addresses().contains(&symbol.st_value.get(LE));
            let name = c_string(names, symbol.st_name.get(LE) as usize);
            if is_there && symbol.st_type() != elf::STT_SECTION && name != Some(b"__abi_tag") {
                return true;
            }
        }
    }
    false
}
