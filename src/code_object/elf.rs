//! The ELF header, segments and sections.
//!
//! `object`'s own reader stops at the first fault, but `verify` must name each one and `patch` must
//! live with some. So this reads `object`'s structs directly and insists only on what makes later
//! indexing safe: that every table and section lies in the file, and that none overlap.

use std::ops::{Index, Range};

use object::elf::{self, ProgramType, SectionFlags, SectionType};
use object::{LittleEndian, pod};

use super::address::Address;
use crate::bytes::fields::{LE, file_range, records, short_c_string};
use crate::bytes::name::Quoted;
use crate::diagnostic::{Fault, fault};

pub(crate) type FileHeader = elf::FileHeader64<LittleEndian>;
pub(crate) type ProgramHeader = elf::ProgramHeader64<LittleEndian>;
pub(crate) type SectionHeader = elf::SectionHeader64<LittleEndian>;
pub(crate) type Sym = elf::Sym64<LittleEndian>;
pub(crate) type Rela = elf::Rela64<LittleEndian>;
pub(crate) type Dyn = elf::Dyn64<LittleEndian>;

pub(crate) struct Segment {
    pub kind: ProgramType,
    /// Checked and filled in only for `PT_LOAD` and `PT_NOTE`, which are all that the runtime reads.
    pub file: Range<usize>,
    pub address: Address,
    pub size: u64,
    pub align: u64,
}

/// A section's number in the section header table.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SectionId(pub usize);

pub(crate) struct Section<'a> {
    pub id: SectionId,
    pub name: Option<&'a [u8]>,
    pub kind: SectionType,
    pub flags: SectionFlags,
    pub address: Address,
    pub size: u64,
    /// Empty for a section without contents.
    pub file: Range<usize>,
    pub bytes: &'a [u8],
    /// It need not exist.
    pub link: SectionId,
    pub info: usize,
    pub align: u64,
}

impl<'a> Section<'a> {
    pub fn is_named(&self, name: &[u8]) -> bool {
        self.name == Some(name)
    }

    pub fn quoted(&self) -> Quoted<'a> {
        Quoted(self.name.unwrap_or_default())
    }

    pub fn is_loaded(&self) -> bool {
        // `.tbss` shares its addresses with the next section.
        self.flags.contains(elf::SHF_ALLOC)
            && !(self.kind == elf::SHT_NOBITS && self.flags.contains(elf::SHF_TLS))
    }

    pub fn is_code(&self) -> bool {
        self.flags.contains(elf::SHF_ALLOC | elf::SHF_EXECINSTR) && !self.bytes.is_empty()
    }

    pub fn is_symbol_table(&self) -> bool {
        matches!(self.kind, elf::SHT_SYMTAB | elf::SHT_DYNSYM)
    }

    /// Whether the loader applies this section's relocations.
    pub fn is_applied(&self) -> bool {
        self.kind == elf::SHT_RELA && self.info == 0
    }

    pub fn end(&self) -> Address {
        self.address.plus(self.size)
    }

    /// Where the `len` bytes at `address` start in this section, if it has them all.
    pub fn offset_of(&self, address: Address, len: u64) -> Option<u64> {
        address.within(len, self.address, self.size)
    }

    /// The contents from `address` on.
    pub fn bytes_from(&self, address: Address) -> Option<&'a [u8]> {
        self.bytes.get(usize::try_from(self.offset_of(address, 0)?).ok()?..)
    }
}

pub(crate) struct Elf<'a> {
    pub bytes: &'a [u8],
    pub header: &'a FileHeader,
    pub program_headers: &'a [ProgramHeader],
    pub section_headers: &'a [SectionHeader],
    pub program_table: Range<usize>,
    pub section_table: Range<usize>,
    pub segments: Vec<Segment>,
    pub sections: Vec<Section<'a>>,
    /// The loaded sections that are not empty, by address.
    by_address: Vec<(Address, SectionId)>,
}

impl<'a> Elf<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Fault> {
        let (header, _): (&FileHeader, _) = pod::from_bytes(bytes)
            .map_err(|()| fault!(FileDamaged, "the file is truncated inside its ELF header"))?;
        if (header.e_ident.class, header.e_ident.data) != (elf::ELFCLASS64, elf::ELFDATA2LSB) {
            return Err(fault!(HeaderInvalid, "the file is not 64-bit little-endian ELF"));
        }
        if header.e_machine.get(LE) != elf::EM_AMDGPU {
            return Err(fault!(
                HeaderInvalid,
                "the OS ABI is AMD HSA, but the machine is not AMDGPU"
            ));
        }
        let (offset, count, size) = (header.e_phoff, header.e_phnum, header.e_phentsize);
        let program_table =
            table::<ProgramHeader>(bytes, "program", offset.get(LE), count.get(LE), size.get(LE))?;
        let (offset, count, size) = (header.e_shoff, header.e_shnum, header.e_shentsize);
        let section_table =
            table::<SectionHeader>(bytes, "section", offset.get(LE), count.get(LE), size.get(LE))?;
        let program_headers = records(&bytes[program_table.clone()]);
        let section_headers = records(&bytes[section_table.clone()]);

        let segments = segments(bytes, program_headers)?;
        let sections = sections(bytes, header, section_headers)?;
        let loaded = sections.iter().filter(|section| section.is_loaded() && section.size != 0);
        let mut by_address: Vec<_> = loaded.map(|s| (s.address, s.id)).collect();
        by_address.sort_unstable();
        let elf = Self {
            bytes,
            header,
            program_headers,
            section_headers,
            program_table,
            section_table,
            segments,
            sections,
            by_address,
        };
        elf.refuse_overlaps()?;
        Ok(elf)
    }

    /// Everything that takes up bytes of the file, in file order, with its section if it is one.
    pub fn extents(&self) -> Vec<(Range<usize>, Option<&Section<'a>>)> {
        let headers =
            [0..size_of::<FileHeader>(), self.program_table.clone(), self.section_table.clone()];
        let mut extents: Vec<_> = (headers.into_iter())
            .map(|range| (range, None))
            .chain(self.sections.iter().map(|section| (section.file.clone(), Some(section))))
            .filter(|(range, _)| !range.is_empty())
            .collect();
        extents.sort_by_key(|(range, _)| range.start);
        extents
    }

    fn refuse_overlaps(&self) -> Result<(), Fault> {
        let describe = |section: Option<&Section>| match section {
            Some(section) => format!("section {}", section.quoted()),
            None => "a header table".to_owned(),
        };
        match self.extents().windows(2).find(|pair| pair[0].0.end > pair[1].0.start) {
            Some(pair) => {
                let (first, second) = (describe(pair[0].1), describe(pair[1].1));
                Err(fault!(FileDamaged, "{first} and {second} overlap in the file"))
            }
            None => Ok(()),
        }
    }

    pub fn segments_of(&self, kind: ProgramType) -> impl Iterator<Item = &Segment> {
        self.segments.iter().filter(move |segment| segment.kind == kind)
    }

    /// By a number from the file.
    pub fn section(&self, id: SectionId) -> Option<&Section<'a>> {
        self.sections.get(id.0)
    }

    /// The section of a symbol, unless that is undefined or absolute.
    pub fn section_of(&self, symbol: &Sym) -> Option<&Section<'a>> {
        self.section(SectionId(symbol.st_shndx.get(LE).index()?.into()))
    }

    pub fn section_names(&self) -> Option<&Section<'a>> {
        self.section(SectionId(self.header.e_shstrndx.get(LE).0.into()))
    }

    /// The id that one more section would get.
    pub fn next_section_id(&self) -> SectionId {
        SectionId(self.sections.len())
    }

    /// The last section of a type, which is the one that the loader takes.
    pub fn last_section_of(&self, kind: SectionType) -> Option<&Section<'a>> {
        self.sections.iter().rfind(|section| section.kind == kind)
    }

    pub fn section_named(&self, name: &[u8]) -> Option<&Section<'a>> {
        self.sections.iter().find(|section| section.is_named(name))
    }

    pub fn loaded_sections(&self) -> impl Iterator<Item = &Section<'a>> {
        self.by_address.iter().map(|&(_, id)| &self[id])
    }

    /// The loaded section that has all `len` bytes at `address`.
    pub fn section_at(&self, address: Address, len: u64) -> Option<&Section<'a>> {
        let after = self.by_address.partition_point(|&(start, _)| start <= address);
        let section = &self[self.by_address[after.checked_sub(1)?].1];
        section.offset_of(address, len).map(|_| section)
    }

    /// The dynamic tags, without the `DT_NULL` that ends them.
    pub fn dynamic_tags(&self) -> &'a [Dyn] {
        let tags: &[Dyn] = self.last_section_of(elf::SHT_DYNAMIC).map_or(&[], |s| records(s.bytes));
        tags.split(|tag| tag.d_tag.get(LE) == elf::DT_NULL).next().unwrap_or_default()
    }

    pub fn dynamic_value(&self, wanted: elf::DynamicTag) -> Option<u64> {
        let tag = self.dynamic_tags().iter().find(|tag| tag.d_tag.get(LE) == wanted)?;
        Some(tag.d_val.get(LE))
    }

    /// Why a sound file is not meant to be loaded.
    pub fn why_unloadable(&self) -> Option<Fault> {
        if self.header.e_type.get(LE) == elf::ET_REL {
            return Some(fault!(ObjectUnlinked, "this is an unlinked (relocatable) object"));
        }
        let mut contents = self.loaded_sections().filter(|s| s.kind != elf::SHT_NOTE).peekable();
        (contents.peek().is_some() && contents.all(|section| section.kind == elf::SHT_NOBITS))
            .then(|| fault!(DebugOnly, "this is a debug-only file, without code or data"))
    }
}

impl<'a> Index<SectionId> for Elf<'a> {
    type Output = Section<'a>;

    fn index(&self, id: SectionId) -> &Section<'a> {
        &self.sections[id.0]
    }
}

fn table<T>(
    bytes: &[u8],
    name: &str,
    offset: u64,
    count: u16,
    entry_size: u16,
) -> Result<Range<usize>, Fault> {
    if count == 0 {
        return Ok(0..0);
    }
    if usize::from(entry_size) != size_of::<T>() {
        return Err(fault!(FileDamaged, "a {name} header is said to have {entry_size} bytes"));
    }
    file_range(bytes, offset, u64::from(count) * u64::from(entry_size)).ok_or_else(|| {
        fault!(FileDamaged, "the file is truncated or damaged: its {name} headers lie past its end")
    })
}

fn segments(bytes: &[u8], headers: &[ProgramHeader]) -> Result<Vec<Segment>, Fault> {
    let segment = |(index, header): (usize, &ProgramHeader)| {
        let kind = header.p_type.get(LE);
        let file = match (kind, header.p_filesz.get(LE)) {
            (elf::PT_LOAD | elf::PT_NOTE, size @ 1..) => {
                file_range(bytes, header.p_offset.get(LE), size).ok_or_else(|| {
                    fault!(SegmentBounds, "segment {index} ends past the end of the file")
                })?
            }
            _ => 0..0,
        };
        let address = Address(header.p_vaddr.get(LE));
        let (size, align) = (header.p_memsz.get(LE), header.p_align.get(LE));
        Ok(Segment { kind, file, address, size, align })
    };
    headers.iter().enumerate().map(segment).collect()
}

fn sections<'a>(
    bytes: &'a [u8],
    header: &FileHeader,
    headers: &[SectionHeader],
) -> Result<Vec<Section<'a>>, Fault> {
    let contents = |header: &SectionHeader| match header.sh_type.get(LE) {
        elf::SHT_NULL | elf::SHT_NOBITS => Some(0..0),
        _ => file_range(bytes, header.sh_offset.get(LE), header.sh_size.get(LE)),
    };
    let names = headers.get(usize::from(header.e_shstrndx.get(LE).0));
    let names = &bytes[names.and_then(contents).unwrap_or_default()];
    let section = |(index, header): (usize, &SectionHeader)| {
        let name = short_c_string(names, header.sh_name.get(LE) as usize);
        let file = contents(header).ok_or_else(|| {
            let name = Quoted(name.unwrap_or_default());
            fault!(FileDamaged, "section {index} ({name}) ends past the end of the file")
        })?;
        Ok(Section {
            id: SectionId(index),
            name,
            kind: header.sh_type.get(LE),
            flags: header.sh_flags.get(LE),
            address: Address(header.sh_addr.get(LE)),
            size: header.sh_size.get(LE),
            bytes: &bytes[file.clone()],
            file,
            link: SectionId(header.sh_link.get(LE) as usize),
            info: header.sh_info.get(LE) as usize,
            align: header.sh_addralign.get(LE),
        })
    };
    headers.iter().enumerate().map(section).collect()
}
