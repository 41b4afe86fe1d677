//! What ROCr needs of the headers, and whether the section and program headers agree.

use object::elf;

use super::image::Image;
use crate::abi::{Gpu, NT_AMD_HSA_CODE_OBJECT_VERSION, NT_AMD_HSA_ISA_VERSION, NoteKind};
use crate::bytes::fields::{LE, records};
use crate::code_object::CodeObject;
use crate::code_object::elf::{Elf, Rela, Section, SectionHeader, Sym};
use crate::code_object::notes::{Note, NoteChain};
use crate::code_object::target::isa_note_flags;
use crate::diagnostic::{Fault, fault};

/// The version of a generic target is in the top byte of `e_flags`.
const EF_AMDGPU_GENERIC_VERSION_OFFSET: u32 = 24;

pub(super) fn check(object: &CodeObject, faults: &mut Vec<Fault>) {
    check_header(object, faults);
    let elf = &object.elf;
    if elf.sections.is_empty() {
        faults.push(fault!(SectionHeadersMissing, "the file has no section headers"));
        return;
    }
    if object.version == 2 {
        check_version_notes(object, faults);
    }
    check_sections(elf, faults);
    check_symbol_table(elf, faults);
    check_file_size(elf, faults);
    check_dynamic_tags(elf, faults);
}

fn check_header(object: &CodeObject, faults: &mut Vec<Fault>) {
    let header = object.elf.header;
    if header.e_ident.version.0 != 1 || header.e_version.get(LE) != 1 {
        faults.push(fault!(HeaderInvalid, "the ELF version is not 1"));
    }
    let kind = header.e_type.get(LE);
    if !matches!(kind, elf::ET_DYN | elf::ET_EXEC) {
        faults.push(fault!(HeaderInvalid, "the ELF type {kind} is not one that can be loaded"));
    }
    if let Some(feature) = object.target.impossible_feature() {
        let target = object.target;
        faults.push(fault!(HeaderInvalid, "the target is {target}, but that GPU has no {feature}"));
    }
    let generic_version = header.e_flags.get(LE).0 >> EF_AMDGPU_GENERIC_VERSION_OFFSET;
    let has_generic_version = object.version >= 6 && generic_version != 0;
    if object.target.gpu().is_some_and(Gpu::is_generic) && !has_generic_version {
        faults.push(fault!(HeaderInvalid, "the target is generic, but has no generic version"));
    }
}

/// An object of version 2 gives its version and its GPU in notes of the section `.note`.
fn check_version_notes(object: &CodeObject, faults: &mut Vec<Fault>) {
    if !version_note(object, NT_AMD_HSA_CODE_OBJECT_VERSION).is_some_and(is_version_2_1_or_later) {
        faults.push(fault!(HeaderInvalid, "no note in .note gives code object version 2.1"));
    } else if version_note(object, NT_AMD_HSA_ISA_VERSION).and_then(isa_note_flags).is_none() {
        faults.push(fault!(HeaderInvalid, "no note in .note gives a GPU that version 2 supports"));
    } else if let Some(last) = object.elf.last_section_of(elf::SHT_NOTE)
        && !last.is_named(b".note")
    {
        faults.push(fault!(VersionNoteHidden, "section {} follows .note", last.quoted()));
    }
}

/// Finds a note as ROCr does, in the last section that is named `.note`.
fn version_note<'o, 'a>(object: &'o CodeObject<'a>, kind: NoteKind) -> Option<&'o Note<'a>> {
    let chain = object.notes.iter().rfind(|chain| is_dot_note(&object.elf, chain))?;
    let note = chain.find(kind)?;
    // Unlike comgr, ROCr minds the zero byte that ends the owner's name.
    (object.elf.bytes[note.contents_offset - 1] == 0).then_some(note)
}

fn is_dot_note(elf: &Elf, chain: &NoteChain) -> bool {
    chain.section.is_some_and(|id| elf[id].is_named(b".note"))
}

fn is_version_2_1_or_later(note: &Note) -> bool {
    let words: &[object::U32<object::LittleEndian>] = records(note.contents);
    let [major, minor, ..] = words else { return false };
    major.get(LE) == 2 && minor.get(LE) >= 1
}

fn check_sections(elf: &Elf, faults: &mut Vec<Fault>) {
    if elf.section_names().is_none_or(|names| names.kind != elf::SHT_STRTAB) {
        faults.push(fault!(SectionInvalid, "e_shstrndx does not name a string table"));
        return;
    }
    for (section, header) in elf.sections.iter().zip(elf.section_headers) {
        if let Some(problem) = section_problem(elf, section, header) {
            let index = section.id.0;
            let name = section.quoted();
            faults.push(fault!(SectionInvalid, "section {index} ({name}) {problem}"));
        }
    }
}

fn section_problem(elf: &Elf, section: &Section, header: &SectionHeader) -> Option<&'static str> {
    if section.id.0 == 0 {
        return (section.kind != elf::SHT_NULL).then_some("does not have the type SHT_NULL");
    }
    // ROCr keeps a null pointer for such a section, and then follows it.
    if section.kind == elf::SHT_NULL {
        return Some("has the type SHT_NULL");
    }
    if section.name.is_none() {
        return Some("has a name that is out of bounds");
    }
    // For such a section, libelf hands out other bytes than the file has, or none.
    if section.flags.contains(elf::SHF_COMPRESSED)
        && (section.is_loaded() || section.kind != elf::SHT_PROGBITS)
    {
        return Some("is marked as compressed");
    }
    let link = elf.section(section.link);
    match section.kind {
        elf::SHT_SYMTAB | elf::SHT_DYNSYM => {
            if !is_array_of::<Sym>(section, header) {
                Some("is no array of symbols")
            } else if link.is_none_or(|link| link.kind != elf::SHT_STRTAB) {
                Some("does not link to a string table")
            } else {
                None
            }
        }
        elf::SHT_STRTAB if section.bytes.last() != Some(&0) => {
            Some("does not end with a zero byte")
        }
        elf::SHT_RELA => {
            if !is_array_of::<Rela>(section, header) {
                Some("is no array of relocations")
            } else if !link.is_some_and(Section::is_symbol_table) {
                Some("does not link to a symbol table")
            } else if section.info >= elf.sections.len() {
                Some("applies to no section")
            } else {
                None
            }
        }
        _ => None,
    }
}

fn is_array_of<T>(section: &Section, header: &SectionHeader) -> bool {
    let size = size_of::<T>();
    header.sh_entsize.get(LE) == size as u64 && section.bytes.len().is_multiple_of(size)
}

/// ROCr goes by the sections' names up to ROCm 5.4, and by their types after that.
fn check_symbol_table(elf: &Elf, faults: &mut Vec<Fault>) {
    for (name, kind) in [(".symtab", elf::SHT_SYMTAB), (".strtab", elf::SHT_STRTAB)] {
        if elf.section_named(name.as_bytes()).is_none_or(|section| section.kind != kind) {
            faults.push(fault!(SymtabMissing, "the file has no {name}"));
            return;
        }
    }
}

/// ROCr is not told the file's size. It takes the end of whatever starts last.
fn check_file_size(elf: &Elf, faults: &mut Vec<Fault>) {
    let mut last_start = elf.section_table.start as u64;
    let mut size = elf.section_table.end as u64;
    for header in elf.section_headers {
        if header.sh_offset.get(LE) > last_start {
            last_start = header.sh_offset.get(LE);
            let is_empty = header.sh_type.get(LE) == elf::SHT_NOBITS;
            size = last_start.saturating_add(if is_empty { 0 } else { header.sh_size.get(LE) });
        }
    }
    // What a segment has besides its sections is padding, as patchelf leaves, and may be lost.
    let ends = elf.sections.iter().map(|section| section.file.end);
    let needed = ends.fold(elf.program_table.end.max(elf.section_table.end), usize::max) as u64;
    if size < needed {
        faults
            .push(fault!(DataPastEnd, "the runtime reads {size} bytes, but the data has {needed}"));
    } else if size > elf.bytes.len() as u64 {
        faults.push(fault!(FileDamaged, "a section starts past the end of the file"));
    }
}

fn check_dynamic_tags(elf: &Elf, faults: &mut Vec<Fault>) {
    for (name, tag, kind) in [
        ("DT_RELA", elf::DT_RELA, elf::SHT_RELA),
        ("DT_SYMTAB", elf::DT_SYMTAB, elf::SHT_DYNSYM),
        ("DT_STRTAB", elf::DT_STRTAB, elf::SHT_STRTAB),
        ("DT_HASH", elf::DT_HASH, elf::SHT_HASH),
        ("DT_GNU_HASH", elf::DT_GNU_HASH, elf::SHT_GNU_HASH),
    ] {
        let Some(address) = elf.dynamic_value(tag) else { continue };
        let is_table = |section: &&Section| {
            section.kind == kind && section.is_loaded() && section.address.0 == address
        };
        let table = elf.sections.iter().find(is_table);
        // `.rela.dyn` is the one table that a patch depends on, and that the loader needs.
        if tag == elf::DT_RELA {
            if !table.is_some_and(|table| matches_dt_relasz(elf, table)) {
                faults.push(fault!(
                    HeadersDisagree,
                    "DT_RELA and DT_RELASZ match no SHT_RELA section"
                ));
            }
        } else if table.is_none() {
            faults.push(fault!(DynamicMismatch, "{name} is not the address of its table"));
        }
    }
}

fn matches_dt_relasz(elf: &Elf, table: &Section) -> bool {
    elf.dynamic_value(elf::DT_RELASZ).is_none_or(|size| size == table.size)
}

/// Checks that the segments put each section where its header says.
pub(super) fn check_placement(elf: &Elf, image: &Image, faults: &mut Vec<Fault>) {
    let mut previous: Option<&Section> = None;
    for section in elf.loaded_sections() {
        if let Some(previous) = previous
            && previous.end() > section.address
        {
            let first = previous.quoted();
            let second = section.quoted();
            faults.push(fault!(AddressMismatch, "sections {first} and {second} overlap in memory"));
        } else if let Some(fault) = placement_fault(image, section) {
            faults.push(fault);
        }
        previous = Some(section);
    }
}

fn placement_fault(image: &Image, section: &Section) -> Option<Fault> {
    let name = section.quoted();
    let address = section.address;
    if section.kind == elf::SHT_NOBITS {
        if image.contains(address, section.size) {
            return None;
        }
        return Some(fault!(HeadersDisagree, "section {name} ends past the last PT_LOAD"));
    }
    let Some(loaded) = loaded_from(image, section) else {
        return Some(fault!(HeadersDisagree, "no PT_LOAD segment holds all of section {name}"));
    };
    let claimed = section.file.start;
    if claimed == loaded {
        return None;
    }
    Some(fault!(
        AddressMismatch,
        "section {name} is at offset {claimed:#x}, but its address {address} is loaded \
         from offset {loaded:#x}"
    ))
}

/// Returns the file offset from which a section's address is loaded, if one segment holds it all.
fn loaded_from(image: &Image, section: &Section) -> Option<usize> {
    let mapping = image.mapping_at(section.address, section.size)?;
    let start =
        section.address.within(section.size, mapping.address, mapping.bytes.len() as u64)?;
    Some(mapping.offset + start as usize)
}
