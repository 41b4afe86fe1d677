//! The bytes that shorter metadata leaves free.
//!
//! comgr reads the notes of `PT_NOTE` as a chain, and fails on anything else in it. So where another
//! note follows, the gap becomes a note without an owner, which every reader passes over.

use std::ops::Range;

use object::{U32, elf};

use super::contents::{Extent, TABLE_ALIGN};
use crate::bytes::fields::LE;
use crate::code_object::elf::{Elf, Section, SectionId};
use crate::code_object::notes::NoteHeader;

pub(super) struct Gap {
    /// The note section that it was a part of.
    pub section: SectionId,
    pub file: Range<usize>,
    /// The bytes at its start that make it a note. There are none if no note follows.
    header_size: usize,
}

impl Gap {
    /// `align` is that of the notes. Returns `None` if the gap must be a note, and is too small for one.
    pub fn new(elf: &Elf, section: &Section, file: Range<usize>, align: usize) -> Option<Self> {
        let mut segments = elf.segments_of(elf::PT_NOTE);
        let is_followed = file.end < section.file.end
            || segments.any(|note| note.file.start < file.end && file.end < note.file.end);
        let header_size =
            if is_followed { size_of::<NoteHeader>().next_multiple_of(align) } else { 0 };
        (header_size <= file.len()).then_some(Self { section: section.id, file, header_size })
    }

    pub fn ends_its_section(&self, elf: &Elf) -> bool {
        self.file.end == elf[self.section].file.end
    }

    pub fn note_header(&self) -> Option<NoteHeader> {
        (self.header_size != 0).then(|| NoteHeader {
            n_namesz: U32::new(LE, 0),
            n_descsz: U32::new(LE, (self.file.len() - self.header_size) as u32),
            n_type: U32::new(LE, elf::NoteType(0)),
        })
    }

    /// Finds the place for a table of `size` bytes, if the gap is loaded and can hold it.
    pub fn room_for(&self, elf: &Elf, size: usize) -> Option<Extent> {
        let section = &elf[self.section];
        let whole = Extent { offset: section.file.start, address: section.address, size: 0 };
        let first = whole.part(self.file.start + self.header_size - section.file.start, 0);
        let aligned = first.address.0.checked_next_multiple_of(TABLE_ALIGN as u64)?;
        let table = first.part((aligned - first.address.0) as usize, size);
        (section.is_loaded() && table.end() <= self.file.end).then_some(table)
    }
}
