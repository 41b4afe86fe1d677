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
use crate::diagnostic::{Fault, fault};
use crate::text::name::Quoted;

pub(crate) type FileHeader = elf::FileHeader64<LittleEndian>;
pub(crate) type ProgramHeader = elf::ProgramHeader64<LittleEndian>;
pub(crate) type SectionHeader = elf::SectionHeader64<LittleEndian>;
pub(crate) type Sym = elf::Sym64<LittleEndian>;
pub(crate) type Rela = elf::Rela64<LittleEndian>;
pub(crate) type Dyn = elf::Dyn64<LittleEndian>;

pub(crate) struct Segment {
    pub kind: ProgramType,
    /// This is checked and filled in only for `PT_LOAD` and `PT_NOTE`, since the runtime reads no
    /// other segments.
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
    /// The range is empty for a section without contents.
    pub file: Range<usize>,
    pub bytes: &'a [u8],
    /// This is `sh_link` as the file gives it, so there may be no such section.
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
        let offset = usize::try_from(self.offset_of(address, 0)?).ok()?;
        self.bytes.get(offset..)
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
        let header = file_header(bytes)?;
        let program_table = table::<ProgramHeader>(
            bytes,
            "program",
            header.e_phoff.get(LE),
            header.e_phnum.get(LE),
            header.e_phentsize.get(LE),
        )?;
        let section_table = table::<SectionHeader>(
            bytes,
            "section",
            header.e_shoff.get(LE),
            header.e_shnum.get(LE),
            header.e_shentsize.get(LE),
        )?;
        let program_headers = records(&bytes[program_table.clone()]);
        let section_headers = records(&bytes[section_table.clone()]);

        let segments = segments(bytes, program_headers)?;
        let sections = sections(bytes, header, section_headers)?;
        let by_address = loaded_by_address(&sections);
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
        let mut extents = Vec::with_capacity(headers.len() + self.sections.len());
        for range in headers {
            extents.push((range, None));
        }
        for section in &self.sections {
            extents.push((section.file.clone(), Some(section)));
        }
        extents.retain(|(range, _)| !range.is_empty());
        extents.sort_by_key(|(range, _)| range.start);
        extents
    }

    fn refuse_overlaps(&self) -> Result<(), Fault> {
        for pair in self.extents().windows(2) {
            let (first_range, first) = &pair[0];
            let (second_range, second) = &pair[1];
            if first_range.end > second_range.start {
                let first = describe_extent(*first);
                let second = describe_extent(*second);
                return Err(fault!(FileDamaged, "{first} and {second} overlap in the file"));
            }
        }
        Ok(())
    }

    pub fn segments_of(&self, kind: ProgramType) -> impl Iterator<Item = &Segment> {
        self.segments.iter().filter(move |segment| segment.kind == kind)
    }

    /// Looks up a section by a number from the file, which may be out of range.
    pub fn section(&self, id: SectionId) -> Option<&Section<'a>> {
        self.sections.get(id.0)
    }

    /// The section of a symbol, unless that is undefined or absolute.
    pub fn section_of(&self, symbol: &Sym) -> Option<&Section<'a>> {
        let index = symbol.st_shndx.get(LE).index()?;
        self.section(SectionId(index.into()))
    }

    pub fn section_names(&self) -> Option<&Section<'a>> {
        self.section(SectionId(self.header.e_shstrndx.get(LE).0.into()))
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
        let &(_, id) = self.by_address[..after].last()?;
        let section = &self[id];
        section.offset_of(address, len).is_some().then_some(section)
    }

    /// The dynamic tags, without the `DT_NULL` that ends them.
    pub fn dynamic_tags(&self) -> &'a [Dyn] {
        let Some(section) = self.last_section_of(elf::SHT_DYNAMIC) else { return &[] };
        let tags = records::<Dyn>(section.bytes);
        let end = tags.iter().position(|tag| tag.d_tag.get(LE) == elf::DT_NULL);
        &tags[..end.unwrap_or(tags.len())]
    }

    pub fn dynamic_value(&self, wanted: elf::DynamicTag) -> Option<u64> {
        let tag = self.dynamic_tags().iter().find(|tag| tag.d_tag.get(LE) == wanted)?;
        Some(tag.d_val.get(LE))
    }

    /// Says why the file is not meant to be loaded although it is sound, if that is so.
    pub fn why_unloadable(&self) -> Option<Fault> {
        if self.header.e_type.get(LE) == elf::ET_REL {
            return Some(fault!(ObjectUnlinked, "this is an unlinked (relocatable) object"));
        }
        let mut contents =
            self.loaded_sections().filter(|section| section.kind != elf::SHT_NOTE).peekable();
        if contents.peek().is_some() && contents.all(|section| section.kind == elf::SHT_NOBITS) {
            return Some(fault!(DebugOnly, "this is a debug-only file, without code or data"));
        }
        None
    }
}

impl<'a> Index<SectionId> for Elf<'a> {
    type Output = Section<'a>;

    fn index(&self, id: SectionId) -> &Section<'a> {
        &self.sections[id.0]
    }
}

fn file_header(bytes: &[u8]) -> Result<&FileHeader, Fault> {
    let Ok((header, _)) = pod::from_bytes::<FileHeader>(bytes) else {
        return Err(fault!(FileDamaged, "the file is truncated inside its ELF header"));
    };
    if header.e_ident.class != elf::ELFCLASS64 || header.e_ident.data != elf::ELFDATA2LSB {
        return Err(fault!(HeaderInvalid, "the file is not 64-bit little-endian ELF"));
    }
    if header.e_machine.get(LE) != elf::EM_AMDGPU {
        return Err(fault!(HeaderInvalid, "the OS ABI is AMD HSA, but the machine is not AMDGPU"));
    }
    Ok(header)
}

/// Finds a table of headers of type `T` in the file. Messages call them "`name` headers".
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
    let mut segments = Vec::with_capacity(headers.len());
    for (index, header) in headers.iter().enumerate() {
        let Some(file) = segment_range(bytes, header) else {
            return Err(fault!(SegmentBounds, "segment {index} ends past the end of the file"));
        };
        segments.push(Segment {
            kind: header.p_type.get(LE),
            file,
            address: Address(header.p_vaddr.get(LE)),
            size: header.p_memsz.get(LE),
            align: header.p_align.get(LE),
        });
    }
    Ok(segments)
}

/// The range for `Segment::file`, or `None` if it does not lie in the file.
fn segment_range(bytes: &[u8], header: &ProgramHeader) -> Option<Range<usize>> {
    let size = header.p_filesz.get(LE);
    let is_read_by_runtime = matches!(header.p_type.get(LE), elf::PT_LOAD | elf::PT_NOTE);
    if size == 0 || !is_read_by_runtime {
        return Some(0..0);
    }
    file_range(bytes, header.p_offset.get(LE), size)
}

fn sections<'a>(
    bytes: &'a [u8],
    file_header: &FileHeader,
    headers: &[SectionHeader],
) -> Result<Vec<Section<'a>>, Fault> {
    let names_header = headers.get(usize::from(file_header.e_shstrndx.get(LE).0));
    let names_range = names_header.and_then(|header| section_range(bytes, header));
    let names = &bytes[names_range.unwrap_or_default()];

    let mut sections = Vec::with_capacity(headers.len());
    for (index, header) in headers.iter().enumerate() {
        let name = short_c_string(names, header.sh_name.get(LE) as usize);
        let Some(file) = section_range(bytes, header) else {
            let name = Quoted(name.unwrap_or_default());
            return Err(fault!(
                FileDamaged,
                "section {index} ({name}) ends past the end of the file"
            ));
        };
        sections.push(Section {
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
        });
    }
    Ok(sections)
}

/// The range for `Section::file`, or `None` if it does not lie in the file.
fn section_range(bytes: &[u8], header: &SectionHeader) -> Option<Range<usize>> {
    match header.sh_type.get(LE) {
        elf::SHT_NULL | elf::SHT_NOBITS => Some(0..0),
        _ => file_range(bytes, header.sh_offset.get(LE), header.sh_size.get(LE)),
    }
}

fn loaded_by_address(sections: &[Section]) -> Vec<(Address, SectionId)> {
    let mut loaded = Vec::new();
    for section in sections {
        if section.is_loaded() && section.size != 0 {
            loaded.push((section.address, section.id));
        }
    }
    loaded.sort_unstable();
    loaded
}

fn describe_extent(section: Option<&Section>) -> String {
    match section {
        Some(section) => format!("section {}", section.quoted()),
        None => "a header table".to_owned(),
    }
}
