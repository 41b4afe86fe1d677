//! The ELF, program and section headers of the result.

use object::{U32, U64, elf};

use super::contents::{Extent, TABLE_ALIGN};
use super::gap::Gap;
use crate::bytes::fields::LE;
use crate::code_object::elf::{Elf, FileHeader, ProgramHeader, Rela, SectionHeader, SectionId};

/// The name that an object gains if it had no relocations.
pub(super) const TABLE_NAME: &[u8] = b".rela.dyn\0";

#[derive(Clone)]
pub(super) struct Headers {
    /// The writer fills in the counts of the two tables.
    pub file: FileHeader,
    pub segments: Vec<ProgramHeader>,
    pub sections: Vec<SectionHeader>,
    /// The next new section takes the header of this one, which is then gone.
    pub given_up: Option<SectionId>,
    /// `TABLE_NAME` has been added to the section names.
    pub has_new_name: bool,
}

impl Headers {
    pub fn new(elf: &Elf) -> Self {
        Self {
            file: *elf.header,
            segments: elf.program_headers.to_vec(),
            sections: elf.section_headers.to_vec(),
            given_up: None,
            has_new_name: false,
        }
    }

    pub fn section(&mut self, id: SectionId) -> &mut SectionHeader {
        &mut self.sections[id.0]
    }

    pub fn move_section(&mut self, id: SectionId, to: Extent) {
        let header = self.section(id);
        header.sh_offset.set(LE, to.offset as u64);
        header.sh_addr.set(LE, to.address.0);
        header.sh_size.set(LE, to.size as u64);
    }

    /// Makes each segment of this kind cover just these bytes.
    pub fn move_segments(&mut self, kind: elf::ProgramType, to: Extent) {
        for header in self.segments.iter_mut().filter(|header| header.p_type.get(LE) == kind) {
            move_segment(header, to);
        }
    }

    /// Takes a gap out of the section and the `PT_NOTE` that end with it.
    pub fn end_notes_before(&mut self, elf: &Elf, gap: &Gap) {
        if gap.ends_its_section(elf) {
            let size = gap.file.start - elf[gap.section].file.start;
            self.section(gap.section).sh_size.set(LE, size as u64);
        }
        for (segment, header) in elf.segments.iter().zip(&mut self.segments) {
            if segment.kind == elf::PT_NOTE && segment.file.end == gap.file.end {
                let size = gap.file.start.saturating_sub(segment.file.start) as u64;
                header.p_filesz.set(LE, size);
                header.p_memsz.set(LE, size);
            }
        }
    }

    /// Sections may not overlap, so a table between two notes cuts their section in two. The notes
    /// before the gap get the new header, because ROCr looks for those of version 2 in the last note
    /// section. Returns that header.
    pub fn split_notes_at(&mut self, elf: &Elf, gap: &Gap) -> SectionId {
        let header = *self.section(gap.section);
        let section = &elf[gap.section];
        let size = header.sh_size.get(LE) as usize;
        let whole = Extent { offset: section.file.start, address: section.address, size };
        let front = self.add_section(header);
        self.move_section(front, whole.part(0, gap.file.start - whole.offset));
        let back = whole.part(gap.file.end - whole.offset, whole.end() - gap.file.end);
        self.move_section(gap.section, back);
        front
    }

    /// Adds a section for relocations. It shares the name of `main`, which takes no room.
    pub fn add_table(&mut self, elf: &Elf, main: Option<SectionId>) -> SectionId {
        let name = match main {
            Some(main) => self.section(main).sh_name.get(LE),
            None => self.add_table_name(elf),
        };
        let dynsym = elf.last_section_of(elf::SHT_DYNSYM).map_or(0, |section| section.id.0);
        self.add_section(SectionHeader {
            sh_name: U32::new(LE, name),
            sh_type: U32::new(LE, elf::SHT_RELA),
            sh_flags: U64::new(LE, elf::SHF_ALLOC),
            sh_addr: U64::new(LE, 0),
            sh_offset: U64::new(LE, 0),
            sh_size: U64::new(LE, 0),
            sh_link: U32::new(LE, dynsym as u32),
            sh_info: U32::new(LE, 0),
            sh_addralign: U64::new(LE, TABLE_ALIGN as u64),
            sh_entsize: U64::new(LE, size_of::<Rela>() as u64),
        })
    }

    fn add_table_name(&mut self, elf: &Elf) -> u32 {
        let names = elf.section_names().expect("an object without them is refused");
        self.section(names.id).sh_size.set(LE, (names.bytes.len() + TABLE_NAME.len()) as u64);
        self.has_new_name = true;
        names.bytes.len() as u32
    }

    fn add_section(&mut self, header: SectionHeader) -> SectionId {
        if let Some(id) = self.given_up.take() {
            *self.section(id) = header;
            return id;
        }
        self.sections.push(header);
        SectionId(self.sections.len() - 1)
    }

    /// Whether the ELF header can count the sections.
    pub fn are_countable(&self) -> bool {
        self.sections.len() < usize::from(elf::SHN_LORESERVE)
    }
}

pub(super) fn move_segment(header: &mut ProgramHeader, to: Extent) {
    header.p_offset.set(LE, to.offset as u64);
    header.p_vaddr.set(LE, to.address.0);
    header.p_paddr.set(LE, to.address.0);
    header.p_filesz.set(LE, to.size as u64);
    header.p_memsz.set(LE, to.size as u64);
}
