//! The headers of a host file that has bundles, checked as far as the rewriting relies on them.

use std::ops::Range;

use object::elf;
use object::pod::Pod;
use object::read::elf::{FileHeader as _, ProgramHeader as _, SectionHeader as _};

use crate::bytes::fields::{LE, c_string, file_range, records};
use crate::code_object::elf::{FileHeader, ProgramHeader, SectionHeader};

pub(super) const PAGE: u64 = 4096;

/// It says why, as a clause.
pub(in crate::slim) struct NotSlimmable(pub &'static str);

const DAMAGED: NotSlimmable = NotSlimmable("its headers are not as a linker writes them");

#[derive(Clone)]
pub(super) struct Section<'a> {
    pub index: usize,
    pub header: &'a SectionHeader,
    pub name: &'a [u8],
    /// It is empty for a section that has no bytes in the file.
    pub range: Range<usize>,
}

impl Section<'_> {
    pub fn address(&self) -> u64 {
        self.header.sh_addr(LE)
    }

    pub fn addresses(&self) -> Range<u64> {
        self.address()..self.address().saturating_add(self.header.sh_size(LE))
    }

    pub fn is_loaded(&self) -> bool {
        self.header.sh_flags(LE).contains(elf::SHF_ALLOC)
    }
}

pub(in crate::slim) struct HostImage<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) header: &'a FileHeader,
    pub(super) segments: &'a [ProgramHeader],
    pub(super) sections: Vec<Section<'a>>,
    /// This is `.hip_fatbin`.
    pub(super) bundles: Section<'a>,
    /// The position of the `PT_LOAD` that has it.
    pub(super) bundle_segment: usize,
}

impl<'a> HostImage<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Self, NotSlimmable> {
        let not_ours = NotSlimmable(
            "only bundles, wheels, and ELF libraries and programs for x86-64 can be slimmed",
        );
        let Ok(header) = FileHeader::parse(bytes) else { return Err(not_ours) };
        let is_linked = matches!(header.e_type(LE), elf::ET_DYN | elf::ET_EXEC);
        if header.e_machine(LE) != elf::EM_X86_64 || !is_linked {
            return Err(not_ours);
        }
        let segments = header.program_headers(LE, bytes).map_err(|_| DAMAGED)?;
        let sections = sections(header, bytes).ok_or(DAMAGED)?;
        let mut named =
            sections.iter().filter(|it| it.name == b".hip_fatbin" && !it.range.is_empty());
        let (Some(bundles), None) = (named.next().cloned(), named.next()) else {
            return Err(NotSlimmable(
                "its GPU code is not in HIP's own section, so nothing tells what refers to it",
            ));
        };
        let bundle_segment = segments.iter().position(|it| maps(it, &bundles));
        let bundle_segment = bundle_segment.ok_or(NotSlimmable("no segment loads its bundles"))?;
        let image = Self { bytes, header, segments, sections, bundles, bundle_segment };
        if !image.has_sound_segments() {
            return Err(DAMAGED);
        }
        if bytes[image.end()..].iter().any(|&byte| byte != 0) {
            return Err(NotSlimmable(
                "other data follows the program, such as an archive or a signature",
            ));
        }
        Ok(image)
    }

    pub fn sequence(&self) -> &'a [u8] {
        &self.bytes[self.bundles.range.clone()]
    }

    pub fn bundle_alignment(&self) -> usize {
        self.bundles.header.sh_addralign(LE).clamp(8, PAGE) as usize
    }

    /// The notes of the compilers that have built it.
    pub fn comment(&self) -> &'a [u8] {
        self.section_named(b".comment").map_or(&[], |section| &self.bytes[section.range.clone()])
    }

    pub(super) fn section_named(&self, name: &[u8]) -> Option<&Section<'a>> {
        self.sections.iter().find(|section| section.name == name)
    }

    pub(super) fn loads(&self) -> impl Iterator<Item = &'a ProgramHeader> {
        self.segments.iter().filter(|segment| segment.p_type(LE) == elf::PT_LOAD)
    }

    /// The records of a section, each with its offset in the file.
    pub(super) fn records<T: Pod>(
        &self,
        section: &Section,
    ) -> impl Iterator<Item = (usize, &'a T)> + use<'a, T> {
        section
            .range
            .clone()
            .step_by(size_of::<T>())
            .zip(records(&self.bytes[section.range.clone()]))
    }

    /// The offset in the file of the pointer at an address.
    pub(super) fn offset_of_pointer(&self, address: u64) -> Option<usize> {
        self.loads().find_map(|segment| {
            let inside = address.checked_sub(segment.p_vaddr(LE))?;
            (inside.checked_add(8)? <= segment.p_filesz(LE))
                .then(|| (segment.p_offset(LE) + inside) as usize)
        })
    }

    pub(super) fn program_headers(&self) -> Range<usize> {
        let start = self.header.e_phoff(LE) as usize;
        start..start + size_of_val(self.segments)
    }

    pub(super) fn section_headers(&self) -> Range<usize> {
        let start = self.header.e_shoff(LE) as usize;
        start..start + self.sections.len() * size_of::<SectionHeader>()
    }

    /// Where the last thing ends that the headers tell of.
    fn end(&self) -> usize {
        let of_sections = self.sections.iter().map(|section| section.range.end);
        let of_segments = self.loads().map(|it| (it.p_offset(LE) + it.p_filesz(LE)) as usize);
        of_sections
            .chain(of_segments)
            .fold(self.program_headers().end.max(self.section_headers().end), usize::max)
    }

    fn has_sound_segments(&self) -> bool {
        let is_sound = |segment: &ProgramHeader| {
            file_range(self.bytes, segment.p_offset(LE), segment.p_filesz(LE)).is_some()
                && segment.p_filesz(LE) <= segment.p_memsz(LE)
                && segment.p_vaddr(LE).checked_add(segment.p_memsz(LE)).is_some()
                && segment.p_offset(LE) % PAGE == segment.p_vaddr(LE) % PAGE
                && segment.p_align(LE).max(1).is_power_of_two()
        };
        let tables = [0..size_of::<FileHeader>(), self.program_headers(), self.section_headers()];
        self.loads().all(is_sound)
            && self.segments.len() < usize::from(u16::MAX - 1)
            && !tables.iter().any(|table| overlap(table, &self.bundles.range))
    }
}

pub(super) fn overlap(one: &Range<usize>, other: &Range<usize>) -> bool {
    one.start.max(other.start) < one.end.min(other.end)
}

/// Whether a segment loads a section at its address.
pub(super) fn maps(segment: &ProgramHeader, section: &Section) -> bool {
    let (start, end) = (section.range.start as u64, section.range.end as u64);
    let offset = segment.p_offset(LE);
    segment.p_type(LE) == elf::PT_LOAD
        && offset <= start
        && end - offset <= segment.p_filesz(LE)
        && segment.p_vaddr(LE).checked_add(start - offset) == Some(section.address())
}

fn sections<'a>(header: &FileHeader, bytes: &'a [u8]) -> Option<Vec<Section<'a>>> {
    let headers = header.section_headers(LE, bytes).ok()?;
    let names = headers.get(header.shstrndx(LE, bytes).ok()? as usize)?.data(LE, bytes).ok()?;
    let mut sections = Vec::new();
    for (index, header) in headers.iter().enumerate() {
        let range = match header.sh_type(LE) {
            elf::SHT_NOBITS | elf::SHT_NULL => 0..0,
            _ => file_range(bytes, header.sh_offset(LE), header.sh_size(LE))?,
        };
        sections.push(Section {
            index,
            header,
            name: c_string(names, header.sh_name(LE) as usize)?,
            range,
        });
    }
    Some(sections)
}
