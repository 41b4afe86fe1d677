//! How comgr finds the metadata, and merges several notes into one.

use object::elf;

use crate::bytes::wording::counted;
use crate::code_object::CodeObject;
use crate::code_object::metadata::{Document, Format};
use crate::code_object::notes::NoteChain;
use crate::diagnostic::{Blocks, Fault, fault};

pub(super) fn check(object: &CodeObject, faults: &mut Vec<Fault>) {
    let first_section = object.notes.partition_point(|chain| chain.section.is_none());
    let (segments, sections) = object.notes.split_at(first_section);
    faults.extend(object.documents.iter().filter_map(|document| document.fault.clone()));

    // comgr turns to the sections only if the segments give it nothing.
    let mut documents = documents_of(object, segments);
    let read = if documents.is_empty() { &object.notes } else { segments };
    let broken = (read.iter().find(|c| c.has_debris || c.lacks_padding))
        .or_else(|| sections.iter().find(|chain| chain.has_debris));
    if let Some(chain) = broken {
        let owner = match chain.section {
            Some(id) => format!("section {}", object.elf[id].quoted()),
            None => "the PT_NOTE segment".to_owned(),
        };
        let fault = fault!(NoteChainBroken, "the notes of {owner} do not end where it ends");
        // Without debris, no note can have been missed.
        let has_debris = object.notes.iter().any(|chain| chain.has_debris);
        return faults.push(if has_debris {
            fault
        } else {
            fault.blocking_at_most(Blocks::Trusting)
        });
    }
    if object.elf.segments_of(elf::PT_NOTE).any(|note| !matches!(note.align, 0 | 1 | 4 | 8)) {
        let fault = fault!(NoteChainBroken, "a PT_NOTE segment is aligned to neither 4 nor 8");
        faults.push(fault.blocking_at_most(Blocks::Trusting));
    }
    let in_sections = documents_of(object, sections);
    if documents.is_empty() {
        documents = in_sections;
    } else if !object.elf.sections.is_empty()
        && (documents.len(), in_sections.len()) != (object.documents.len(), documents.len())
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
    merge(object, &documents, faults);
}

fn documents_of<'o, 'a>(object: &'o CodeObject<'a>, chains: &[NoteChain]) -> Vec<&'o Document<'a>> {
    chains.iter().flat_map(|chain| object.documents_in(chain)).collect()
}

fn merge(object: &CodeObject, documents: &[&Document], faults: &mut Vec<Fault>) {
    let [first, later @ ..] = documents else { return };
    let mut printf = first.outline.printf;
    for document in later {
        let offset = document.note.file.start;
        let own_printf = document.outline.printf;
        let is_second_printf = own_printf.is_some() && printf.is_some();
        let is_printf_lost = is_second_printf && own_printf != printf;
        let why = if first.format == Format::Yaml || document.format == Format::Yaml {
            Some("only the first note of version 2 is read")
        } else if is_printf_lost {
            Some("its printf list differs from an earlier note's")
        } else if document.outline.version != first.outline.version {
            Some("its version differs from the first note's")
        } else if first.outline.kernels_header.is_none() {
            Some("the first note has no list of kernels")
        } else {
            None
        };
        let lost = match object.kernels_in(document) {
            [] => is_printf_lost.then(|| "its printf list".to_owned()),
            [only] => Some(format!("kernel {}", only.quoted())),
            [one, more @ ..] => Some(format!("kernel {} and {} more", one.quoted(), more.len())),
        };
        match (why, lost) {
            (Some(why), Some(lost)) => faults.push(fault!(
                NoteDropped,
                "comgr drops the note at offset {offset:#x}, with {lost}: {why}"
            )),
            (None, Some(lost)) if is_second_printf => faults.push(fault!(
                PrintfRepeated,
                "the note at offset {offset:#x}, with {lost}, repeats an earlier printf list"
            )),
            _ => {}
        }
        printf = printf.or(own_printf);
    }
}
