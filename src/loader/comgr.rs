//! How comgr finds the metadata, and merges several notes into one.

use object::elf;

use crate::code_object::CodeObject;
use crate::code_object::metadata::{Document, Format};
use crate::code_object::notes::NoteChain;
use crate::diagnostic::{Blocks, Fault, fault};
use crate::text::wording::counted;

pub(super) fn check(object: &CodeObject, faults: &mut Vec<Fault>) {
    let first_section = object.notes.partition_point(|chain| chain.section.is_none());
    let (segments, sections) = object.notes.split_at(first_section);
    for document in &object.documents {
        if let Some(fault) = &document.fault {
            faults.push(fault.clone());
        }
    }

    // comgr reads the sections only if the segments give it nothing.
    let mut documents = documents_of(object, segments);
    let read = if documents.is_empty() { &object.notes } else { segments };
    if let Some(chain) = first_broken(read, sections) {
        faults.push(broken_chain_fault(object, chain));
        return;
    }
    if object.elf.segments_of(elf::PT_NOTE).any(|note| !matches!(note.align, 0 | 1 | 4 | 8)) {
        let fault = fault!(NoteChainBroken, "a PT_NOTE segment is aligned to neither 4 nor 8");
        faults.push(fault.blocking_at_most(Blocks::Trusting));
    }
    let in_sections = documents_of(object, sections);
    if documents.is_empty() {
        documents = in_sections;
    } else if !object.elf.sections.is_empty() {
        let count = object.documents.len();
        if documents.len() != count || in_sections.len() != count {
            let seen = counted(documents.len(), "metadata note");
            let all = in_sections.len();
            faults.push(fault!(
                HeadersDisagree,
                "PT_NOTE has {seen}, and the sections have {all} there or elsewhere"
            ));
        }
    }
    if documents.is_empty() {
        faults.push(fault!(MetadataMissing, "the file has no metadata note"));
    }
    documents.retain(|document| document.fault.is_none());
    merge(object, &documents, faults);
}

/// Missing padding matters only in the chains that comgr reads. Debris matters in any section too.
fn first_broken<'c, 'a>(
    read: &'c [NoteChain<'a>],
    sections: &'c [NoteChain<'a>],
) -> Option<&'c NoteChain<'a>> {
    if let Some(chain) = read.iter().find(|chain| chain.has_debris || chain.lacks_padding) {
        return Some(chain);
    }
    sections.iter().find(|chain| chain.has_debris)
}

fn broken_chain_fault(object: &CodeObject, chain: &NoteChain) -> Fault {
    let owner = match chain.section {
        Some(id) => format!("section {}", object.elf[id].quoted()),
        None => "the PT_NOTE segment".to_owned(),
    };
    let fault = fault!(NoteChainBroken, "the notes of {owner} do not end where it ends");
    // Without debris, no note can have been missed.
    let has_debris = object.notes.iter().any(|chain| chain.has_debris);
    if has_debris { fault } else { fault.blocking_at_most(Blocks::Trusting) }
}

fn documents_of<'o, 'a>(object: &'o CodeObject<'a>, chains: &[NoteChain]) -> Vec<&'o Document<'a>> {
    chains.iter().flat_map(|chain| object.documents_in(chain)).collect()
}

/// How a note's printf list relates to the first list in the notes before it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Printf {
    /// The note has no list, or no earlier note has one.
    AtMostOne,
    Repeated,
    Conflicting,
}

/// comgr merges each later note into the first. This reports the notes that it cannot merge.
fn merge(object: &CodeObject, documents: &[&Document], faults: &mut Vec<Fault>) {
    let [first, later @ ..] = documents else { return };
    let mut earlier_printf = first.outline.printf;
    for document in later {
        let offset = document.note.file.start;
        let own_printf = document.outline.printf;
        let printf = if own_printf.is_none() || earlier_printf.is_none() {
            Printf::AtMostOne
        } else if own_printf == earlier_printf {
            Printf::Repeated
        } else {
            Printf::Conflicting
        };
        let why_dropped = why_dropped(first, document, printf);
        if let Some(contents) = describe_contents(object, document, printf) {
            if let Some(why) = why_dropped {
                faults.push(fault!(
                    NoteDropped,
                    "comgr drops the note at offset {offset:#x}, with {contents}: {why}"
                ));
            } else if printf == Printf::Repeated {
                faults.push(fault!(
                    PrintfRepeated,
                    "the note at offset {offset:#x}, with {contents}, repeats an earlier printf list"
                ));
            }
        }
        earlier_printf = earlier_printf.or(own_printf);
    }
}

fn why_dropped(first: &Document, later: &Document, printf: Printf) -> Option<&'static str> {
    if first.format == Format::Yaml || later.format == Format::Yaml {
        Some("only the first note of version 2 is read")
    } else if printf == Printf::Conflicting {
        Some("its printf list differs from an earlier note's")
    } else if later.outline.version != first.outline.version {
        Some("its version differs from the first note's")
    } else if first.outline.kernels_header.is_none() {
        Some("the first note has no list of kernels")
    } else {
        None
    }
}

/// Names what would be lost with a note, or returns `None` if nothing would.
fn describe_contents(object: &CodeObject, document: &Document, printf: Printf) -> Option<String> {
    match object.kernels_in(document) {
        [] if printf == Printf::Conflicting => Some("its printf list".to_owned()),
        [] => None,
        [only] => Some(format!("kernel {}", only.quoted())),
        [one, more @ ..] => Some(format!("kernel {} and {} more", one.quoted(), more.len())),
    }
}
