//! Cuts keys and whole kernels out of the metadata, and leaves every other byte as it is.

use object::pod;

use super::contents::Contents;
use super::hide::Hidden;
use crate::bytes::fields::LE;
use crate::bytes::fields::big_endian;
use crate::bytes::pieces::{Editor, Pieces};
use crate::code_object::metadata::{Document, Format, Span};
use crate::code_object::notes::{Note, NoteHeader};
use crate::code_object::{CodeObject, Kernel};
use crate::diagnostic::{Error, Result};

pub(super) fn cut<'a>(
    object: &CodeObject<'a>,
    keep_keys: bool,
    hidden: &Hidden,
    contents: &mut Contents<'a>,
) -> Result<()> {
    for chain in &object.notes {
        let Some(section) = chain.section.map(|id| &object.elf[id]) else { continue };
        let mut editor = None;
        for document in object.documents_in(chain) {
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
            let note = &document.note;
            let range = note.file.start - chain.file.start
                ..note.file.end.min(chain.file.end) - chain.file.start;
            let editor = editor.get_or_insert_with(|| Editor::new(section.bytes));
            editor.cut(range).append(with_contents(object.elf.bytes, note, chain.align, shorter));
        }
        contents.extend(editor.map(|editor| (section.id, editor.finish())));
    }
    Ok(())
}

fn with_contents<'a>(file: &[u8], note: &Note, align: usize, contents: Pieces<'a>) -> Pieces<'a> {
    let mut head = file[note.file.start..note.contents_offset].to_vec();
    if let Ok((header, _)) = pod::from_bytes_mut::<NoteHeader>(&mut head) {
        header.n_descsz.set(LE, contents.len() as u32);
    }
    let mut whole = Pieces::from(head);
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
    let kernels = object.kernels_in(document);
    let is_hidden = |kernel: &Kernel| {
        object.symbol_of(kernel).is_some_and(|symbol| hidden.has_kernel(symbol.address()))
    };
    let is_cut = |kernel: &&Kernel| is_hidden(kernel) || (!keep_keys && kernel.has_key());
    let mut to_cut = kernels.iter().filter(is_cut).peekable();
    let (Some(_), Some(list)) = (to_cut.peek(), document.outline.kernels_header) else {
        return Ok(None);
    };
    let bytes = document.note.contents;
    let mut editor = Editor::new(bytes);
    let gone = kernels.iter().filter(|kernel| is_hidden(kernel)).count();
    let mut done = list.range().end;
    match document.format {
        Format::MessagePack => reduce_count(&mut editor, bytes, list, gone),
        Format::Yaml if gone == kernels.len() => editor.cut(list.range()).put(b"Kernels: []\n"),
        Format::Yaml => {}
    }
    for kernel in to_cut {
        let entry = &kernel.entry;
        let span = if is_hidden(kernel) { entry.body } else { entry.handle_key };
        if span.is_empty() || span.range().start < done {
            return Err(Error::refused(
                format!(
                    "the YAML of kernel {} is not in the block style that LLVM writes",
                    kernel.quoted()
                ),
                "Assemble it with LLVM, or pass --keep-metadata.",
            ));
        }
        if document.format == Format::MessagePack && is_hidden(kernel) {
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
    let old = &bytes[header.range()];
    let number = big_endian(old);
    editor.overwrite(header.range().start, &(number - by as u64).to_be_bytes()[8 - old.len()..]);
}
