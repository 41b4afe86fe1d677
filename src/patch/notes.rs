//! Cuts keys and whole kernels out of the metadata, and leaves every other byte as it is.

use std::ops::Range;

use object::pod;

use super::hide::Hidden;
use super::plan::Contents;
use crate::code_object::CodeObject;
use crate::code_object::elf::{LE, Section};
use crate::code_object::metadata::{Document, Entry, Format, Span};
use crate::code_object::notes::{Note, NoteHeader};
use crate::error::{Error, Result};
use crate::name::Quoted;
use crate::pieces::{Editor, Pieces};

pub(super) fn cut<'a>(
    object: &CodeObject<'a>,
    keep_keys: bool,
    hidden: &Hidden,
    contents: &mut Contents<'a>,
) -> Result<()> {
    for chain in &object.notes {
        let Some(section): Option<&Section> =
            chain.section.map(|index| &object.elf.sections[index])
        else {
            continue;
        };
        let mut editor: Option<Editor> = None;
        for document in
            chain.notes.iter().filter_map(|note| object.metadata.document_at(note.file.start))
        {
            let Some(shorter) = cut_document(object, document, keep_keys, hidden)? else {
                continue;
            };
            if section.is_loaded() && !object.is_table(section) {
                return Err(Error::refused(
                    format!(
                        "the metadata shares section {} with data, and so cannot shrink",
                        section.quoted()
                    ),
                    "Keep `.note` a section of its own, or pass --keep-metadata.",
                ));
            }
            let note: &Note = &document.note;
            let range: Range<usize> = note.file.start - chain.file.start
                ..note.file.end.min(chain.file.end) - chain.file.start;
            let editor: &mut Editor = editor.get_or_insert_with(|| Editor::new(section.bytes));
            editor.cut(range).append(with_contents(object.elf.bytes, note, chain.align, shorter));
        }
        contents.extend(editor.map(|editor| (section.index, editor.finish())));
    }
    Ok(())
}

fn with_contents<'a>(file: &[u8], note: &Note, align: usize, contents: Pieces<'a>) -> Pieces<'a> {
    let mut head: Vec<u8> = file[note.file.start..note.contents_offset].to_vec();
    if let Ok((header, _)) = pod::from_bytes_mut::<NoteHeader>(&mut head) {
        header.n_descsz.set(LE, contents.len() as u32);
    }
    let mut whole: Pieces = head.into();
    whole.append(contents);
    whole.pad_to(whole.len().next_multiple_of(align));
    whole
}

/// `None` if nothing in the note has to go.
fn cut_document<'a>(
    object: &CodeObject<'a>,
    document: &Document<'a>,
    keep_keys: bool,
    hidden: &Hidden,
) -> Result<Option<Pieces<'a>>> {
    let entries: &[Entry] = &object.metadata.entries;
    let is_hidden = |index: usize| {
        object.named[index]
            .descriptor
            .is_some_and(|id| hidden.has_kernel(object.symbols[id].address()))
    };
    let is_cut =
        |&index: &usize| is_hidden(index) || (!keep_keys && !entries[index].handle.is_empty());
    let mut to_cut = document.entries.clone().filter(is_cut).peekable();
    let (Some(_), Some(list)) = (to_cut.peek(), document.outline.kernels_header) else {
        return Ok(None);
    };
    let bytes: &[u8] = document.note.contents;
    let mut editor: Editor = Editor::new(bytes);
    let gone: usize = document.entries.clone().filter(|&index| is_hidden(index)).count();
    let mut done: usize = list.range().end;
    match document.format {
        Format::MessagePack => reduce_count(&mut editor, bytes, list, gone),
        Format::Yaml if gone == document.entries.len() => {
            editor.cut(list.range()).put(b"Kernels: []\n")
        }
        Format::Yaml => {}
    }
    for index in to_cut {
        let entry: &Entry = &entries[index];
        let span: Span = if is_hidden(index) { entry.body } else { entry.handle_key };
        if span.is_empty() || span.range().start < done {
            return Err(Error::refused(
                format!(
                    "the YAML of kernel {} is not in the block style that LLVM writes",
                    Quoted(&entry.name)
                ),
                "Assemble it with LLVM, or pass --keep-metadata.",
            ));
        }
        if document.format == Format::MessagePack && is_hidden(index) {
            editor.cut(entry.header.range());
        } else if document.format == Format::MessagePack {
            reduce_count(&mut editor, bytes, entry.header, 1);
        }
        editor.cut(span.range());
        done = span.range().end;
    }
    Ok(Some(editor.finish()))
}

/// Lowers the count of a MessagePack list or map, and keeps the width of its encoding. The count is
/// in the last bits of the header, big-endian, so this is a subtraction from the header as a whole.
fn reduce_count(editor: &mut Editor, bytes: &[u8], header: Span, by: usize) {
    let old: &[u8] = &bytes[header.range()];
    let number: u64 = old.iter().fold(0, |number, &byte| number << 8 | u64::from(byte));
    editor.overwrite(header.range().start, &(number - by as u64).to_be_bytes()[8 - old.len()..]);
}
