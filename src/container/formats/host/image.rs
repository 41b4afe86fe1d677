//! A linked ELF file, as the dynamic loader would map it at address 0, and on x86-64 relocate it.

use std::ops::Range;

use hashbrown::HashMap;
use object::elf;
use object::read::elf::{FileHeader as _, ProgramHeader as _, SectionHeader as _, SectionTable};

use crate::bytes::fields::{LE, file_range, records, short_c_string};
use crate::code_object::elf::{FileHeader, ProgramHeader, Rela, SectionHeader, Sym};

/// No Linux machine has smaller pages, so what is wrong for this size is wrong everywhere.
pub(super) const PAGE_SIZE: u64 = 4096;

/// The loadable segments of a file.
pub(super) struct Segments<'a> {
    pub bytes: &'a [u8],
    /// They are sorted by address.
    loads: Vec<&'a ProgramHeader>,
}

impl<'a> Segments<'a> {
    pub fn new(bytes: &'a [u8], headers: &'a [ProgramHeader]) -> Self {
        let mut loads = Vec::from_iter(headers.iter().filter(|it| it.p_type(LE) == elf::PT_LOAD));
        loads.sort_by_key(|segment| segment.p_vaddr(LE));
        Self { bytes, loads }
    }

    /// The position of the first segment that starts after an address.
    fn after(&self, address: u64) -> usize {
        self.loads.partition_point(|segment| segment.p_vaddr(LE) <= address)
    }

    /// Returns the range of the file from an address to the end of its segment.
    pub fn range(&self, address: u64) -> Option<Range<usize>> {
        let segment = self.loads[..self.after(address)].last()?;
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

    /// Whether the process finds these bytes of the file at an address. They may span several segments.
    pub fn maps(&self, address: u64, offset: u64, size: u64) -> bool {
        let maps_byte = |distance: u64| {
            let (address, offset) = (address.wrapping_add(distance), offset.wrapping_add(distance));
            // The next segment may start later in the same page.
            let after = self.after(address);
            let mut near = self.loads.iter().skip(after.saturating_sub(1)).take(2);
            near.any(|segment| maps_byte(segment, address, offset))
        };
        maps_byte(0) && maps_byte(size.saturating_sub(1))
    }
}

/// The loader maps whole pages. It clears the rest of the last only for a segment that ends in zeros.
fn maps_byte(segment: &ProgramHeader, address: u64, offset: u64) -> bool {
    let start = segment.p_vaddr(LE);
    let mut end = start.saturating_add(segment.p_filesz(LE));
    if segment.p_memsz(LE) <= segment.p_filesz(LE) {
        end = end.checked_next_multiple_of(PAGE_SIZE).unwrap_or(end);
    }
    (start - start % PAGE_SIZE..end).contains(&address)
        && address.wrapping_sub(offset) == start.wrapping_sub(segment.p_offset(LE))
}

pub(super) struct Image<'a> {
    pub bytes: &'a [u8],
    is_x86_64: bool,
    pub segments: Segments<'a>,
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
        let segments = Segments::new(bytes, header.program_headers(LE, bytes).ok()?);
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

    /// Without a relocation, and with a RELR one, the file has the value itself.
    pub fn pointer(&self, address: u64) -> Option<u64> {
        let stored = || self.segments.at(address)?.first_chunk().copied().map(u64::from_le_bytes);
        self.pointers.get(&address).copied().unwrap_or_else(stored)
    }
}
