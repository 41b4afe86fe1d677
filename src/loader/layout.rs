//! What ROCr needs of the headers, and whether the two kinds of header tell the same story.

use object::elf;

use super::image::Image;
use crate::abi::{Gpu, NT_AMD_HSA_CODE_OBJECT_VERSION, NT_AMD_HSA_ISA_VERSION, NoteKind};
use crate::bytes::fields::{LE, records};
use crate::code_object::CodeObject;
use crate::code_object::elf::{Elf, Rela, Section, SectionHeader, Sym};
use crate::code_object::notes::{Note, NoteChain};
use crate::code_object::target::isa_note_flags;
use crate::diagnostic::{Fault, fault};

pub(super) fn check(object: &CodeObject, faults: &mut Vec<Fault>) {
    check_header(object, faults);
    let elf = &object.elf;
    if elf.sections.is_empty() {
        return faults.push(fault!(SectionHeadersMissing, "the file has no section headers"));
    }
    if object.version == 2 {
        check_version_notes(object, faults);
    }
    let names = elf.section_names();
    if names.is_none_or(|names| names.kind != elf::SHT_STRTAB) {
        faults.push(fault!(SectionInvalid, "e_shstrndx does not name a string table"));
    } else {
        for (section, header) in elf.sections.iter().zip(elf.section_headers) {
            if let Some(problem) = section_problem(elf, section, header) {
                let (index, name) = (section.id.0, section.quoted());
                faults.push(fault!(SectionInvalid, "section {index} ({name}) {problem}"));
            }
        }
    }
    // ROCr goes by the sections' names up to ROCm 5.4, and by their types after that.
    for (name, kind) in [(".symtab", elf::SHT_SYMTAB), (".strtab", elf::SHT_STRTAB)] {
        if elf.section_named(name.as_bytes()).is_none_or(|section| section.kind != kind) {
            faults.push(fault!(SymtabMissing, "the file has no {name}"));
            break;
        }
    }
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
    if object.target.gpu().is_some_and(Gpu::is_generic)
        && (object.version < 6 || header.e_flags.get(LE).0 >> 24 == 0)
    {
        faults.push(fault!(HeaderInvalid, "the target is generic, but has no generic version"));
    }
}

fn check_version_notes(object: &CodeObject, faults: &mut Vec<Fault>) {
    let is_dot_note =
        |chain: &&NoteChain| chain.section.is_some_and(|id| object.elf[id].is_named(b".note"));
    let chain = object.notes.iter().rfind(is_dot_note);
    // Unlike comgr, ROCr minds the zero byte that ends the owner's name.
    let find = |kind: NoteKind| -> Option<&Note> {
        chain?.find(kind).filter(|note| object.elf.bytes[note.contents_offset - 1] == 0)
    };
    let version: &[object::U32<object::LittleEndian>] =
        find(NT_AMD_HSA_CODE_OBJECT_VERSION).map_or(&[], |note| records(note.contents));
    if !matches!(version, [major, minor, ..] if major.get(LE) == 2 && minor.get(LE) >= 1) {
        faults.push(fault!(HeaderInvalid, "no note in .note gives code object version 2.1"));
    } else if find(NT_AMD_HSA_ISA_VERSION).and_then(isa_note_flags).is_none() {
        faults.push(fault!(HeaderInvalid, "no note in .note gives a GPU that version 2 supports"));
    } else if let Some(last) = object.elf.last_section_of(elf::SHT_NOTE)
        && !last.is_named(b".note")
    {
        faults.push(fault!(VersionNoteHidden, "section {} follows .note", last.quoted()));
    }
}

fn section_problem(elf: &Elf, section: &Section, header: &SectionHeader) -> Option<&'static str> {
    let link = elf.section(section.link);
    let holds = |size: usize| {
        header.sh_entsize.get(LE) == size as u64 && section.bytes.len().is_multiple_of(size)
    };
    Some(match section.kind {
        elf::SHT_NULL if section.id.0 == 0 => return None,
        // ROCr keeps a null pointer for such a section, and then follows it.
        elf::SHT_NULL => "has the type SHT_NULL",
        _ if section.id.0 == 0 => "does not have the type SHT_NULL",
        _ if section.name.is_none() => "has a name that is out of bounds",
        // libelf then hands out other bytes, or none.
        kind if section.flags.contains(elf::SHF_COMPRESSED)
            && (section.is_loaded() || kind != elf::SHT_PROGBITS) =>
        {
            "is marked as compressed"
        }
        elf::SHT_SYMTAB | elf::SHT_DYNSYM if !holds(size_of::<Sym>()) => "is no array of symbols",
        elf::SHT_SYMTAB | elf::SHT_DYNSYM if link.is_none_or(|s| s.kind != elf::SHT_STRTAB) => {
            "does not link to a string table"
        }
        elf::SHT_STRTAB if section.bytes.last() != Some(&0) => "does not end with a zero byte",
        elf::SHT_RELA if !holds(size_of::<Rela>()) => "is no array of relocations",
        elf::SHT_RELA if !link.is_some_and(Section::is_symbol_table) => {
            "does not link to a symbol table"
        }
        elf::SHT_RELA if section.info >= elf.sections.len() => "applies to no section",
        _ => return None,
    })
}

/// ROCr is not told the file's size. It takes the end of whatever starts last.
fn check_file_size(elf: &Elf, faults: &mut Vec<Fault>) {
    let (mut start, mut size) = (elf.section_table.start as u64, elf.section_table.end as u64);
    for header in elf.section_headers {
        if header.sh_offset.get(LE) > start {
            start = header.sh_offset.get(LE);
            let is_empty = header.sh_type.get(LE) == elf::SHT_NOBITS;
            size = start.saturating_add(if is_empty { 0 } else { header.sh_size.get(LE) });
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
        let table =
            elf.sections.iter().find(|s| s.kind == kind && s.is_loaded() && s.address.0 == address);
        let size = elf.dynamic_value(elf::DT_RELASZ).filter(|_| tag == elf::DT_RELA);
        // `.rela.dyn` is the one table that a patch depends on, and that the loader needs.
        match table {
            Some(table) if size.is_none_or(|size| size == table.size) => {}
            _ if tag == elf::DT_RELA => {
                faults.push(fault!(
                    HeadersDisagree,
                    "DT_RELA and DT_RELASZ match no SHT_RELA section"
                ));
            }
            _ => faults.push(fault!(DynamicMismatch, "{name} is not the address of its table")),
        }
    }
}

/// Checks that the segments put each section where its header says.
pub(super) fn check_placement(elf: &Elf, image: &Image, faults: &mut Vec<Fault>) {
    let mut previous = None;
    for section in elf.loaded_sections() {
        let (name, address) = (section.quoted(), section.address);
        let mapping = image.mapping_at(address, section.size);
        let start =
            mapping.and_then(|m| address.within(section.size, m.address, m.bytes.len() as u64));
        if let Some(previous) = previous.replace(section).filter(|p| p.end() > address) {
            let previous = previous.quoted();
            faults
                .push(fault!(AddressMismatch, "sections {previous} and {name} overlap in memory"));
        } else if section.kind == elf::SHT_NOBITS {
            if !image.contains(address, section.size) {
                faults.push(fault!(HeadersDisagree, "section {name} ends past the last PT_LOAD"));
            }
        } else if let (Some(mapping), Some(start)) = (mapping, start) {
            let (claimed, loaded) = (section.file.start, mapping.offset + start as usize);
            if claimed != loaded {
                faults.push(fault!(
                    AddressMismatch,
                    "section {name} is at offset {claimed:#x}, but its address {address} is loaded \
                     from offset {loaded:#x}"
                ));
            }
        } else {
            faults.push(fault!(HeadersDisagree, "no PT_LOAD segment holds all of section {name}"));
        }
    }
}
