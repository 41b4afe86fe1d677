//! Cuts keys and whole kernels out of the metadata, and leaves every other byte as it is.

use object::pod;

use super::gap::Gap;
use super::hide::Hidden;
use crate::bytes::fields::{LE, big_endian};
use crate::bytes::pieces::{Editor, Pieces};
use crate::code_object::elf::Section;
use crate::code_object::metadata::{Document, Format, Span};
use crate::code_object::notes::{Note, NoteHeader};
use crate::code_object::{CodeObject, Kernel};
use crate::diagnostic::{Error, Result};

/// What is to go from the metadata.
pub(super) struct Cuts<'c, 'a> {
    /// Whether the keys that name handles go.
    pub keys: bool,
    /// The whole entry of each hidden kernel goes.
    pub hidden: &'c Hidden<'a>,
}

impl Cuts<'_, '_> {
    fn takes_entry(&self, object: &CodeObject, kernel: &Kernel) -> bool {
        object.symbol_of(kernel).is_some_and(|symbol| self.hidden.has_kernel(symbol.address()))
    }

    fn changes_entry(&self, object: &CodeObject, kernel: &Kernel) -> bool {
        self.takes_entry(object, kernel) || (self.keys && kernel.has_key())
    }
}

/// Metadata notes that lay side by side, and have been shortened and closed up. Any other note stays
/// at its address, and so ends a run.
pub(super) struct Run<'a> {
    /// Where the first note starts in the file.
    pub offset: usize,
    pub notes: Pieces<'a>,
    /// What is left between the new end of the notes and the old one.
    pub gap: Gap,
}

pub(super) fn cut<'a>(object: &CodeObject<'a>, cuts: &Cuts) -> Result<Vec<Run<'a>>> {
    let mut runs = Vec::new();
    for chain in &object.notes {
        let Some(section) = chain.section.map(|id| &object.elf[id]) else { continue };
        let documents = Vec::from_iter(object.documents_in(chain));
        for adjacent in documents.chunk_by(|one, next| one.note.file.end == next.note.file.start) {
            runs.extend(cut_run(object, section, chain.align, adjacent, cuts)?);
        }
    }
    Ok(runs)
}

/// Returns `None` if nothing has to go from these notes.
fn cut_run<'a>(
    object: &CodeObject<'a>,
    section: &Section,
    align: usize,
    documents: &[&Document<'a>],
    cuts: &Cuts,
) -> Result<Option<Run<'a>>> {
    let file = &object.elf.bytes[..section.file.end];
    let offset = documents[0].note.file.start;
    let mut end = offset;
    let mut notes = Pieces::default();
    let mut is_cut = false;
    for document in documents {
        let note = &document.note;
        end = note.file.end.min(file.len());
        match cut_document(object, document, cuts)? {
            Some(shorter) => {
                notes.append(with_contents(file, note, align, shorter));
                is_cut = true;
            }
            None => notes.borrow(&file[note.file.start..end]),
        }
    }
    if !is_cut {
        return Ok(None);
    }
    let Some(gap) = Gap::new(&object.elf, section, offset + notes.len()..end, align) else {
        let cause = format!("the notes of section {} cannot be shortened", section.quoted());
        return Err(Error::refused(cause, "Assemble it with LLVM, or pass --keep-metadata."));
    };
    Ok(Some(Run { offset, notes, gap }))
}

/// Makes a note with the owner and type of `note`, and with new contents.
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

/// Returns the note's shorter contents, or `None` if nothing in it has to go.
fn cut_document<'a>(
    object: &CodeObject<'a>,
    document: &Document<'a>,
    cuts: &Cuts,
) -> Result<Option<Pieces<'a>>> {
    let kernels = object.kernels_in(document);
    let Some(list) = document.outline.kernels_header else { return Ok(None) };
    if !kernels.iter().any(|kernel| cuts.changes_entry(object, kernel)) {
        return Ok(None);
    }
    let bytes = document.note.contents;
    let mut editor = Editor::new(bytes);
    let gone = kernels.iter().filter(|kernel| cuts.takes_entry(object, kernel)).count();
    let mut done = list.range().end;
    match document.format {
        Format::MessagePack => reduce_count(&mut editor, bytes, list, gone),
        Format::Yaml if gone == kernels.len() => editor.cut(list.range()).put(b"Kernels: []\n"),
        Format::Yaml => {}
    }
    for kernel in kernels.iter().filter(|kernel| cuts.changes_entry(object, kernel)) {
        let entry = &kernel.entry;
        let is_gone = cuts.takes_entry(object, kernel);
        let span = if is_gone { entry.body } else { entry.handle_key };
        if span.is_empty() || span.range().start < done {
            return Err(Error::refused(
                format!(
                    "the YAML of kernel {} is not in the block style that LLVM writes",
                    kernel.quoted()
                ),
                "Assemble it with LLVM, or pass --keep-metadata.",
            ));
        }
        if document.format == Format::MessagePack {
            if is_gone {
                editor.cut(entry.header.range());
            } else {
                reduce_count(&mut editor, bytes, entry.header, 1);
            }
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
    let new = (big_endian(old) - by as u64).to_be_bytes();
    editor.overwrite(header.range().start, &new[new.len() - old.len()..]);
}
