//! Chains of notes. comgr reads those of the segments, and ROCr those of the sections.

use std::ops::Range;

use object::{LittleEndian, elf, pod};

use super::elf::{Elf, SectionId};
use crate::abi::NoteKind;
use crate::bytes::fields::LE;
use crate::diagnostic::{Fault, fault};

pub(crate) type NoteHeader = elf::NoteHeader64<LittleEndian>;

#[derive(Clone)]
pub(crate) struct Note<'a> {
    owner: &'a [u8],
    n_type: u32,
    /// The whole note in the file, with its padding.
    pub file: Range<usize>,
    pub contents_offset: usize,
    pub contents: &'a [u8],
}

impl Note<'_> {
    pub fn is(&self, kind: NoteKind) -> bool {
        self.owner == kind.owner && self.n_type == kind.n_type
    }
}

/// The notes of one segment or section.
pub(crate) struct NoteChain<'a> {
    /// The section that holds the notes. It is `None` for the chain of a `PT_NOTE` segment.
    pub section: Option<SectionId>,
    pub align: usize,
    pub notes: Vec<Note<'a>>,
    /// The chain ends in bytes that do not form a note.
    pub has_debris: bool,
    /// The last note is whole but for its padding.
    pub lacks_padding: bool,
}

impl<'a> NoteChain<'a> {
    /// The chains of the segments, and then those of the sections.
    pub fn all(elf: &Elf<'a>) -> Result<Vec<Self>, Fault> {
        let total: u64 =
            elf.segments_of(elf::PT_NOTE).map(|segment| segment.file.len() as u64).sum();
        if total > elf.bytes.len() as u64 {
            return Err(fault!(SegmentBounds, "the PT_NOTE segments overlap"));
        }
        let mut chains = Vec::new();
        for segment in elf.segments_of(elf::PT_NOTE) {
            chains.push(Self::read(elf.bytes, None, segment.file.clone(), segment.align));
        }
        for section in &elf.sections {
            if section.kind == elf::SHT_NOTE {
                let file = section.file.clone();
                chains.push(Self::read(elf.bytes, Some(section.id), file, section.align));
            }
        }
        Ok(chains)
    }

    fn read(bytes: &'a [u8], section: Option<SectionId>, file: Range<usize>, align: u64) -> Self {
        let align = if align == 8 { 8 } else { 4 };
        let mut notes = Vec::new();
        let mut at = file.start;
        while let Some(note) = read_note(&bytes[..file.end], at, align) {
            at = note.file.end;
            // Zeros read as empty notes, and there can be a great many.
            if !note.owner.is_empty() {
                notes.push(note);
            }
        }
        let has_debris = at < file.end;
        let lacks_padding = at > file.end;
        Self { section, align, notes, has_debris, lacks_padding }
    }

    pub fn find(&self, kind: NoteKind) -> Option<&Note<'a>> {
        self.notes.iter().find(|note| note.is(kind))
    }
}

fn read_note(bytes: &[u8], start: usize, align: usize) -> Option<Note<'_>> {
    let note = bytes.get(start..)?;
    let (header, rest) = pod::from_bytes::<NoteHeader>(note).ok()?;
    let owner = rest.get(..header.n_namesz.get(LE) as usize)?;
    let head_len = (size_of::<NoteHeader>() + owner.len()).next_multiple_of(align);
    let contents = note.get(head_len..)?.get(..header.n_descsz.get(LE) as usize)?;
    Some(Note {
        // LLVM drops the last byte of the name, whatever it is.
        owner: &owner[..owner.len().saturating_sub(1)],
        n_type: header.n_type.get(LE).0,
        file: start..start + head_len + contents.len().next_multiple_of(align),
        contents_offset: start + head_len,
        contents,
    })
}
