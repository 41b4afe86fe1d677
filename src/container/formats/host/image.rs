//! A linked ELF file, as the dynamic loader would map it at address 0, and on x86-64 relocate it.

use std::ops::Range;

use hashbrown::HashMap;
use object::elf;
use object::read::elf::{FileHeader as _, ProgramHeader as _, SectionHeader as _, SectionTable};

use crate::bytes::fields::{LE, file_range, records, short_c_string};
use crate::code_object::elf::{FileHeader, ProgramHeader, Rela, SectionHeader, Sym};

pub(super) struct Image<'a> {
    pub bytes: &'a [u8],
    is_x86_64: bool,
    /// The loadable segments, sorted by address.
    segments: Vec<&'a ProgramHeader>,
    sections: SectionTable<'a, FileHeader>,
    /// The relocated pointers by their addresses. One that points into another file is `None`.
    pointers: HashMap<u64, Option<u64>>,
    /// The names of the functions in the global offset table, by their slots.
    pub imports: HashMap<u64, &'a [u8]>,
}

impl<'a> Image<'a> {
    pub fn new(bytes: &'a [u8]) -> Option<Self> {
        let header = FileHeader::parse(bytes).ok()?;
        let is_x86_64 = header.e_machine(LE) == elf::EM_X86_64;
        let all = header.program_headers(LE, bytes).ok()?;
        let mut segments: Vec<_> = all.iter().filter(|it| it.p_type(LE) == elf::PT_LOAD).collect();
        segments.sort_by_key(|segment| segment.p_vaddr(LE));
        let sections = header.sections(LE, bytes).ok()?;
        Some(Self {
            bytes,
            is_x86_64,
            segments,
            sections,
            pointers: HashMap::new(),
            imports: HashMap::new(),
        })
    }

    pub fn section(&self, name: &str) -> Option<Range<u64>> {
        let (_, section) = self.sections.section_by_name(LE, name.as_bytes())?;
        let start = section.sh_addr(LE);
        let size = section.sh_size(LE);
        Some(start..start.checked_add(size)?).filter(|_| size <= self.bytes.len() as u64)
    }

    /// Reads the pointers in `wanted`, and the imports that start with `prefix`.
    pub fn relocate(&mut self, wanted: &[Range<u64>], prefix: &[u8]) -> Option<()> {
        if !self.is_x86_64 {
            return None;
        }
        let contents = |section: &SectionHeader| section.data(LE, self.bytes).ok();
        let dynsym = self.sections.iter().find(|it| it.sh_type(LE) == elf::SHT_DYNSYM)?;
        let symbols: &[Sym] = records(contents(dynsym)?);
        let names = contents(self.sections.section(dynsym.link(LE)).ok()?)?;
        for name in [".rela.dyn", ".rela.plt"] {
            let Some((_, table)) = self.sections.section_by_name(LE, name.as_bytes()) else {
                continue;
            };
            // Android's packed tables have the same names.
            if table.sh_type(LE) != elf::SHT_RELA {
                return None;
            }
            for relocation in records::<Rela>(contents(table)?) {
                let address = relocation.r_offset.get(LE);
                let addend = relocation.r_addend.get(LE) as u64;
                let symbol = || symbols.get(relocation.r_sym(LE, false) as usize);
                let value = match relocation.r_type(LE, false) {
                    elf::R_X86_64_JUMP_SLOT | elf::R_X86_64_GLOB_DAT => {
                        let name = short_c_string(names, symbol()?.st_name.get(LE) as usize);
                        if let Some(name) = name
                            && name.starts_with(prefix)
                        {
                            self.imports.insert(address, name);
                        }
                        continue;
                    }
                    _ if !wanted.iter().any(|range| range.contains(&address)) => continue,
                    elf::R_X86_64_RELATIVE => Some(addend),
                    elf::R_X86_64_64 => match symbol().map(|symbol| symbol.st_value.get(LE)) {
                        None | Some(0) => None,
                        Some(value) => Some(value.wrapping_add(addend)),
                    },
                    _ => None,
                };
                self.pointers.insert(address, value);
            }
        }
        Some(())
    }

    /// Returns the range of the file from an address to the end of its segment.
    pub fn range(&self, address: u64) -> Option<Range<usize>> {
        let after = self.segments.partition_point(|segment| segment.p_vaddr(LE) <= address);
        let segment = self.segments[..after].last()?;
        let (offset, size) = segment.file_range(LE);
        let whole = file_range(self.bytes, offset, size)?;
        let skipped = address - segment.p_vaddr(LE);
        if skipped >= size {
            return None;
        }
        Some(whole.start + skipped as usize..whole.end)
    }

    pub fn at(&self, address: u64) -> Option<&'a [u8]> {
        Some(&self.bytes[self.range(address)?])
    }

    /// Without a relocation, and with a RELR one, the file has the value itself.
    pub fn pointer(&self, address: u64) -> Option<u64> {
        let stored = || self.at(address)?.first_chunk().copied().map(u64::from_le_bytes);
        self.pointers.get(&address).copied().unwrap_or_else(stored)
    }
}
