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
    kind: u32,
    /// The whole note in the file, with its padding.
    pub file: Range<usize>,
    pub contents_offset: usize,
    pub contents: &'a [u8],
}

impl Note<'_> {
    pub fn is(&self, kind: NoteKind) -> bool {
        (self.owner, self.kind) == kind
    }
}

pub(crate) struct NoteChain<'a> {
    /// `None` for the chain of a `PT_NOTE`.
    pub section: Option<SectionId>,
    pub file: Range<usize>,
    pub align: usize,
    pub notes: Vec<Note<'a>>,
    /// Bytes at the end are no note.
    pub has_debris: bool,
    /// The last note is whole but for its padding.
    pub lacks_padding: bool,
}

impl<'a> NoteChain<'a> {
    /// The chains of the segments, and then those of the sections.
    pub fn all(elf: &Elf<'a>) -> Result<Vec<Self>, Fault> {
        let segments = || elf.segments_of(elf::PT_NOTE);
        if segments().map(|segment| segment.file.len() as u64).sum::<u64>() > elf.bytes.len() as u64
        {
            return Err(fault!(SegmentBounds, "the PT_NOTE segments overlap"));
        }
        let sections = elf.sections.iter().filter(|section| section.kind == elf::SHT_NOTE);
        Ok(segments()
            .map(|segment| Self::read(elf.bytes, None, segment.file.clone(), segment.align))
            .chain(sections.map(|s| Self::read(elf.bytes, Some(s.id), s.file.clone(), s.align)))
            .collect())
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
        let (has_debris, lacks_padding) = (at < file.end, at > file.end);
        Self { section, file, align, notes, has_debris, lacks_padding }
    }

    pub fn find(&self, kind: NoteKind) -> Option<&Note<'a>> {
        self.notes.iter().find(|note| note.is(kind))
    }
}

fn read_note(bytes: &[u8], start: usize, align: usize) -> Option<Note<'_>> {
    let note = bytes.get(start..)?;
    let (header, rest): (&NoteHeader, &[u8]) = pod::from_bytes(note).ok()?;
    let owner = rest.get(..header.n_namesz.get(LE) as usize)?;
    let head = (size_of::<NoteHeader>() + owner.len()).next_multiple_of(align);
    let contents = note.get(head..)?.get(..header.n_descsz.get(LE) as usize)?;
    Some(Note {
        // LLVM drops the last byte of the name, whatever it is.
        owner: &owner[..owner.len().saturating_sub(1)],
        kind: header.n_type.get(LE).0,
        file: start..start + head + contents.len().next_multiple_of(align),
        contents_offset: start + head,
        contents,
    })
}
