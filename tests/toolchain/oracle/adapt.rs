//! The least edits after which a release takes a file that it refuses. They are made to a copy, and
//! change only headers and symbols, so every address and all code and data stay as they are.

use std::mem::offset_of;

use object::read::elf::{ElfFile64, FileHeader, SectionHeader};
use object::{LittleEndian as LE, Object, ObjectSection, ObjectSymbol, SectionIndex, elf};

use super::target::{ABI_VERSION_5, EI_ABIVERSION, FLAGS, GFX1100};
use crate::release::Feature;

type Section = elf::SectionHeader64<LE>;
/// Bytes to put at a file offset.
type Edit = (usize, Vec<u8>);

pub fn without(feature: Feature, bytes: &mut [u8]) {
    for (offset, new) in edits(feature, &ElfFile64::parse(&*bytes).unwrap()) {
        bytes[offset..][..new.len()].copy_from_slice(&new);
    }
}

fn edits(feature: Feature, file: &ElfFile64<LE>) -> Vec<Edit> {
    match feature {
        Feature::Version6 => vec![(EI_ABIVERSION, vec![ABI_VERSION_5])],
        // The last byte of the flags is the version of the generic target.
        Feature::GenericTarget => vec![(FLAGS, vec![GFX1100]), (FLAGS + 3, vec![0])],
        // Later releases skip these tables.
        Feature::EmittedRelocations => make_plain(file, |_, section| {
            section.sh_type(LE) == elf::SHT_RELA && section.sh_info(LE) != 0
        }),
        // ROCr looks for the ISA of version 2 only in the last note section.
        Feature::SecondNoteSection => make_plain(file, |name, _| name == ".note.gnu.build-id"),
        Feature::Stripped => use_dynamic_symbols(file),
        Feature::LocalHandles => make_handles_global(file),
        Feature::OldVersion | Feature::CompressedBundle | Feature::CompressedBundle3 => {
            panic!("no small edit takes {feature:?} out of a file")
        }
    }
}

fn set_type(file: &ElfFile64<LE>, section: SectionIndex, kind: elf::SectionType) -> Edit {
    let header = file.elf_header().e_shoff(LE) as usize + section.0 * size_of::<Section>();
    (header + offset_of!(Section, sh_type), kind.0.to_le_bytes().into())
}

/// Makes sections `SHT_PROGBITS`, to which the loader pays no attention.
fn make_plain(file: &ElfFile64<LE>, is_meant: impl Fn(&str, &Section) -> bool) -> Vec<Edit> {
    (file.sections())
        .filter(|section| is_meant(section.name().unwrap(), section.elf_section_header()))
        .map(|section| set_type(file, section.index(), elf::SHT_PROGBITS))
        .collect()
}

/// Passes the dynamic symbols off as `.symtab`, which CLR finds by name and ROCr by type.
fn use_dynamic_symbols(file: &ElfFile64<LE>) -> Vec<Edit> {
    let (names, _) = file.section_by_name(".shstrtab").unwrap().file_range().unwrap();
    let rename = |old: &str, new: &str| {
        let name = file.section_by_name(old).unwrap().elf_section_header().sh_name(LE);
        (names as usize + name as usize, new.into())
    };
    let table = file.section_by_name(".dynsym").unwrap().index();
    vec![
        rename(".dynsym", ".symtab"),
        rename(".dynstr", ".strtab"),
        set_type(file, table, elf::SHT_SYMTAB),
    ]
}

/// ROCr skips local symbols. This shows what CLR would have filled in, had it found the handles.
fn make_handles_global(file: &ElfFile64<LE>) -> Vec<Edit> {
    const GLOBAL_OBJECT: u8 = 0x11;
    type Symbol = elf::Sym64<LE>;
    let (table, _) = file.section_by_name(".symtab").unwrap().file_range().unwrap();
    (file.symbols())
        .filter(|symbol| symbol.name().unwrap().ends_with(".runtime.handle"))
        .map(|symbol| table as usize + symbol.index().0 * size_of::<Symbol>())
        .map(|offset| (offset + offset_of!(Symbol, st_info), vec![GLOBAL_OBJECT]))
        .collect()
}
