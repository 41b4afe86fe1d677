//! How comgr finds the metadata, and merges several notes into one.

use object::elf;

use crate::code_object::CodeObject;
use crate::code_object::metadata::{Document, Format, Metadata};
use crate::code_object::notes::NoteChain;
use crate::name::{Quoted, counted};
use crate::rules::{Fault, fault};

pub(super) fn check(object: &CodeObject, faults: &mut Vec<Fault>) {
    let metadata: &Metadata = &object.metadata;
    let first_section: usize = object.notes.partition_point(|chain| chain.section.is_none());
    let (segments, sections) = object.notes.split_at(first_section);
    faults.extend(metadata.documents.iter().filter_map(|document| document.fault.clone()));

    // comgr turns to the sections only if the segments give it nothing.
    let mut documents: Vec<&Document> = documents_of(metadata, segments);
    let read: &[NoteChain] = if documents.is_empty() { &object.notes } else { segments };
    let broken: Option<&NoteChain> = (read.iter().find(|c| c.has_debris || c.lacks_padding))
        .or_else(|| sections.iter().find(|chain| chain.has_debris));
    if let Some(chain) = broken {
        let owner: String = match chain.section {
            Some(index) => format!("section {}", object.elf.sections[index].quoted()),
            None => "the PT_NOTE segment".to_owned(),
        };
        return faults
            .push(fault!(NoteChainBroken, "the notes of {owner} do not end where it ends"));
    }
    if object.elf.segments_of(elf::PT_NOTE).any(|note| !matches!(note.align, 0 | 1 | 4 | 8)) {
        faults.push(fault!(NoteChainBroken, "a PT_NOTE segment is aligned to neither 4 nor 8"));
    }
    let in_sections: Vec<&Document> = documents_of(metadata, sections);
    if documents.is_empty() {
        documents = in_sections;
    } else if !object.elf.sections.is_empty()
        && (documents.len(), in_sections.len()) != (metadata.documents.len(), documents.len())
    {
        let (seen, all) = (counted(documents.len(), "metadata note"), in_sections.len());
        faults.push(fault!(
            HeadersDisagree,
            "PT_NOTE has {seen}, and the sections have {all} there or elsewhere"
        ));
    }
    if documents.is_empty() {
        faults.push(fault!(MetadataMissing, "the file has no metadata note"));
    }
    documents.retain(|document| document.fault.is_none());
    merge(metadata, &documents, faults);
}

fn documents_of<'m, 'a>(metadata: &'m Metadata<'a>, chains: &[NoteChain]) -> Vec<&'m Document<'a>> {
    let notes = chains.iter().flat_map(|chain| &chain.notes);
    notes.filter_map(|note| metadata.document_at(note.file.start)).collect()
}

fn merge(metadata: &Metadata, documents: &[&Document], faults: &mut Vec<Fault>) {
    let [first, later @ ..] = documents else { return };
    let mut printf: Option<&[u8]> = first.outline.printf;
    for document in later {
        let offset: usize = document.note.file.start;
        let own_printf: Option<&[u8]> = document.outline.printf;
        let why: Option<&str> = if first.format == Format::Yaml || document.format == Format::Yaml {
            Some("only the first note of version 2 is read")
        } else if own_printf.is_some() && printf.is_some() && own_printf != printf {
            Some("its printf list differs from an earlier note's")
        } else if document.outline.version != first.outline.version {
            Some("its version differs from the first note's")
        } else if first.outline.kernels_header.is_none() {
            Some("the first note has no list of kernels")
        } else {
            None
        };
        let is_printf_lost: bool = own_printf.is_some() && printf.is_some() && own_printf != printf;
        let lost: Option<String> = match &metadata.entries[document.entries.clone()] {
            [] => is_printf_lost.then(|| "its printf list".to_owned()),
            [only] => Some(format!("kernel {}", Quoted(&only.name))),
            [one, more @ ..] => {
                Some(format!("kernel {} and {} more", Quoted(&one.name), more.len()))
            }
        };
        match (why, lost) {
            (Some(why), Some(lost)) => faults.push(fault!(
                NoteDropped,
                "comgr drops the note at offset {offset:#x}, with {lost}: {why}"
            )),
            (None, Some(lost)) if own_printf.is_some() && printf.is_some() => faults.push(fault!(
                PrintfRepeated,
                "the note at offset {offset:#x}, with {lost}, repeats an earlier printf list"
            )),
            _ => {}
        }
        printf = printf.or(own_printf);
    }
}
