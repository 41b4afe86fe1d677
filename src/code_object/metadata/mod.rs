//! The metadata notes: MessagePack from code object version 3 on, and YAML before.
//!
//! Both are read into the same entries. An entry also knows where its bytes are, so that a patch can
//! cut a key out and leave the rest exactly as the compiler wrote it.

mod arguments;
mod entry;
mod msgpack;
mod yaml;

pub(crate) use entry::{Entry, Format, Key, Outline, Span};

use std::ops::Range;

use super::notes::{Note, NoteChain};
use crate::abi::{NT_AMD_HSA_METADATA, NT_AMDGPU_METADATA};
use crate::diagnostic::Fault;

/// One metadata note.
pub(crate) struct Document<'a> {
    pub note: Note<'a>,
    pub format: Format,
    pub outline: Outline<'a>,
    /// Its part of the entries of all notes.
    pub(super) entries: Range<usize>,
    pub fault: Option<Fault>,
}

/// Every metadata note in file order, whether or not comgr would read it, and all their entries.
pub(super) fn read<'a, K: From<Entry<'a>>>(
    chains: &[NoteChain<'a>],
) -> (Vec<Document<'a>>, Vec<K>) {
    let mut notes: Vec<_> = (chains.iter().flat_map(|chain| &chain.notes))
        .filter(|note| note.is(NT_AMDGPU_METADATA) || note.is(NT_AMD_HSA_METADATA))
        .collect();
    notes.sort_by_key(|note| note.file.start);
    notes.dedup_by_key(|note| note.file.start);
    let mut entries = Vec::new();
    (notes.into_iter().map(|note| document(note.clone(), &mut entries)).collect(), entries)
}

fn document<'a>(note: Note<'a>, entries: &mut Vec<impl From<Entry<'a>>>) -> Document<'a> {
    let first = entries.len();
    let (format, outline) = if note.is(NT_AMDGPU_METADATA) {
        (Format::MessagePack, msgpack::read(note.contents, entries))
    } else {
        (Format::Yaml, yaml::read(note.contents, entries))
    };
    let (outline, fault) = match outline {
        Ok(outline) => (outline, None),
        Err(why) => {
            entries.truncate(first);
            (Outline::default(), Some(why.into_fault(note.file.start)))
        }
    };
    Document { note, format, outline, entries: first..entries.len(), fault }
}
