//! The metadata notes: MessagePack from code object version 3 on, and YAML before.
//!
//! Both are read into the same entries. An entry also knows where its bytes are, so that a patch
//! can cut a key out and leave the rest exactly as the compiler wrote it.

mod arguments;
mod entry;
mod msgpack;
mod yaml;
mod yaml_tree;

pub use arguments::Argument;
pub(crate) use entry::{Format, KernelEntry, Key, Outline, Span};

use std::ops::Range;

use msgpack::KnownArguments;

use super::notes::{Note, NoteChain};
use crate::abi::{NT_AMD_HSA_METADATA, NT_AMDGPU_METADATA};
use crate::diagnostic::Fault;

/// One metadata note.
pub(crate) struct Document<'a> {
    pub note: Note<'a>,
    pub format: Format,
    pub outline: Outline<'a>,
    /// The positions of this note's entries in the list that has those of all notes.
    pub(super) entries: Range<usize>,
    /// Why the note cannot be read. It then has no entries and an empty outline.
    pub fault: Option<Fault>,
}

/// Reads every metadata note in file order, whether or not comgr would read it, and appends their
/// entries to `entries`.
pub(super) fn read<'a>(
    chains: &[NoteChain<'a>],
    entries: &mut Vec<impl From<KernelEntry<'a>>>,
) -> Vec<Document<'a>> {
    let mut notes = Vec::new();
    for note in chains.iter().flat_map(|chain| &chain.notes) {
        if note.is(NT_AMDGPU_METADATA) || note.is(NT_AMD_HSA_METADATA) {
            notes.push(note);
        }
    }
    // Most notes are in two chains: that of a segment and that of a section.
    notes.sort_by_key(|note| note.file.start);
    notes.dedup_by_key(|note| note.file.start);
    let mut known_arguments = Vec::new();
    notes.into_iter().map(|note| document(note.clone(), &mut known_arguments, entries)).collect()
}

fn document<'a>(
    note: Note<'a>,
    known_arguments: &mut Vec<KnownArguments<'a>>,
    entries: &mut Vec<impl From<KernelEntry<'a>>>,
) -> Document<'a> {
    let first = entries.len();
    let format = if note.is(NT_AMDGPU_METADATA) { Format::MessagePack } else { Format::Yaml };
    let result = match format {
        Format::MessagePack => msgpack::read(note.contents, known_arguments, entries),
        Format::Yaml => yaml::read(note.contents, entries),
    };
    match result {
        Ok(outline) => {
            Document { note, format, outline, entries: first..entries.len(), fault: None }
        }
        Err(why) => {
            entries.truncate(first);
            let fault = Some(why.into_fault(note.file.start));
            Document { note, format, outline: Outline::default(), entries: first..first, fault }
        }
    }
}

impl Document<'_> {
    /// The arguments of one of its entries. There are none if they cannot be read.
    pub fn arguments_of(&self, entry: &KernelEntry) -> Vec<Argument> {
        if self.format == Format::Yaml {
            return entry.arguments.from_yaml.as_deref().unwrap_or_default().to_vec();
        }
        let encoded = self.note.contents.get(entry.header.range().start..entry.body.range().end);
        encoded.and_then(msgpack::list_arguments).unwrap_or_default()
    }
}
