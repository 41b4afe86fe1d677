//! Turns a plan into bytes. The plan has placed the sections; this makes the headers follow.

use std::collections::BTreeMap;
use std::ops::Range;

use object::{Pod, U32, U64, elf, pod};

use super::contents::Contents;
use super::layout::{Appendix, Layout, OldHeaders, Placement, TABLE_ALIGN, appendix_start};
use super::plan::Plan;
use crate::bytes::fields::LE;
use crate::bytes::pieces::{Editor, Pieces};
use crate::code_object::elf::{Elf, FileHeader, ProgramHeader, Rela, SectionHeader, SectionId};

/// New bytes that replace a range of the old file.
struct Edit<'a> {
    old: Range<usize>,
    new: Pieces<'a>,
}

pub(super) fn write<'a>(elf: &Elf<'a>, plan: Plan<'a>) -> Pieces<'a> {
    let Plan { mut contents, first_globals, layout } = plan;
    let mut header = *elf.header;
    let mut segments = segment_headers(elf, &layout);
    let mut sections = section_headers(elf, &layout);
    for (table, first_global) in first_globals {
        sections[table.0].sh_info.set(LE, first_global);
    }

    let mut edits = Vec::new();
    for region in &layout.regions {
        let mut bytes = Pieces::default();
        put_sections(elf, &layout, &region.sections, &mut contents, &mut bytes, region.file.start);
        bytes.pad_to(region.file.len());
        edits.push(Edit { old: region.file.clone(), new: bytes });
    }
    if let Some(appendix) = &layout.appendix {
        split_notes(&mut segments, appendix, &sections);
        add_segment(&mut segments, appendix, &sections);
        let start = appendix_start(elf);
        let mut tail = Pieces::default();
        tail.pad_to(appendix.place.offset - start);
        tail.put(pod::bytes_of_slice(&segments));
        put_sections(elf, &layout, &appendix.sections, &mut contents, &mut tail, start);
        if sections.len() > elf.sections.len() {
            name_new_section(elf, &mut sections, &mut tail, start);
        }
        let section_table = (start + tail.len()).next_multiple_of(TABLE_ALIGN);
        tail.pad_to(section_table - start);
        tail.put(pod::bytes_of_slice(&sections));
        header.e_phoff.set(LE, appendix.place.offset as u64);
        header.e_phnum.set(LE, segments.len() as u16);
        header.e_shoff.set(LE, section_table as u64);
        header.e_shnum.set(LE, sections.len() as u16);
        if appendix.old_headers == OldHeaders::Zeroed {
            let zeros = vec![0; elf.program_table.len()];
            edits.push(Edit { old: elf.program_table.clone(), new: zeros.into() });
        }
        edits.push(Edit { old: start..elf.bytes.len(), new: tail });
    } else {
        edits.push(Edit { old: elf.program_table.clone(), new: encode(&segments) });
        edits.push(Edit { old: elf.section_table.clone(), new: encode(&sections) });
    }
    edits.push(Edit { old: 0..size_of::<FileHeader>(), new: encode(&[header]) });
    apply(elf.bytes, edits)
}

fn apply<'a>(file: &'a [u8], mut edits: Vec<Edit<'a>>) -> Pieces<'a> {
    edits.sort_by_key(|edit| (edit.old.start, edit.old.end));
    let mut editor = Editor::new(file);
    for Edit { old, new } in edits {
        editor.cut(old).append(new);
    }
    editor.finish()
}

fn encode<'a, T: Pod>(records: &[T]) -> Pieces<'a> {
    pod::bytes_of_slice(records).to_vec().into()
}

/// Appends sections at their places to `bytes`, which starts at the file offset `start`.
fn put_sections<'a>(
    elf: &Elf<'a>,
    layout: &Layout,
    sections: &[SectionId],
    contents: &mut Contents<'a>,
    bytes: &mut Pieces<'a>,
    start: usize,
) {
    for &id in sections {
        bytes.pad_to(layout.places[&id].offset - start);
        bytes.append(contents.remove(&id).unwrap_or_else(|| elf[id].bytes.into()));
    }
}

fn section_headers(elf: &Elf, layout: &Layout) -> Vec<SectionHeader> {
    let mut headers = elf.section_headers.to_vec();
    for (&SectionId(index), place) in &layout.places {
        if index == headers.len() {
            headers.push(new_rela_dyn(elf));
        }
        headers[index].sh_offset.set(LE, place.offset as u64);
        headers[index].sh_addr.set(LE, place.address.0);
        headers[index].sh_size.set(LE, place.size as u64);
    }
    headers
}

fn new_rela_dyn(elf: &Elf) -> SectionHeader {
    let dynsym = elf.last_section_of(elf::SHT_DYNSYM).map_or(0, |section| section.id.0);
    SectionHeader {
        sh_name: U32::new(LE, 0),
        sh_type: U32::new(LE, elf::SHT_RELA),
        sh_flags: U64::new(LE, elf::SHF_ALLOC),
        sh_addr: U64::new(LE, 0),
        sh_offset: U64::new(LE, 0),
        sh_size: U64::new(LE, 0),
        sh_link: U32::new(LE, dynsym as u32),
        sh_info: U32::new(LE, 0),
        sh_addralign: U64::new(LE, TABLE_ALIGN as u64),
        sh_entsize: U64::new(LE, size_of::<Rela>() as u64),
    }
}

/// Appends a longer copy of the section names to `tail`, which starts at the file offset `start`.
fn name_new_section<'a>(
    elf: &Elf<'a>,
    headers: &mut [SectionHeader],
    tail: &mut Pieces<'a>,
    start: usize,
) {
    const NAME: &[u8] = b".rela.dyn\0";
    let names = elf.section_names().expect("an object without them is refused");
    headers[elf.sections.len()].sh_name.set(LE, names.bytes.len() as u32);
    headers[names.id.0].sh_offset.set(LE, (start + tail.len()) as u64);
    headers[names.id.0].sh_size.set(LE, (names.bytes.len() + NAME.len()) as u64);
    tail.borrow(names.bytes);
    tail.put(NAME);
}

fn segment_headers(elf: &Elf, layout: &Layout) -> Vec<ProgramHeader> {
    let mut headers = elf.program_headers.to_vec();
    follow_sections(elf, layout, &mut headers);
    if layout.appendix.is_none() {
        end_with_last_section(elf, layout, &mut headers);
    }
    headers
}

/// Makes each `PT_NOTE` and `PT_DYNAMIC` follow the sections that it starts and ends with.
fn follow_sections(elf: &Elf, layout: &Layout, headers: &mut [ProgramHeader]) {
    // These map the old offsets at which such sections start and end to their new places and ends.
    let mut starts = BTreeMap::new();
    let mut ends = BTreeMap::new();
    for (&id, place) in layout.places.range(..elf.next_section_id()) {
        let old = &elf[id];
        if matches!(old.kind, elf::SHT_NOTE | elf::SHT_DYNAMIC) {
            starts.insert(old.file.start as u64, *place);
            ends.insert(old.file.end as u64, place.file().end);
        }
    }
    for header in headers {
        if !matches!(header.p_type.get(LE), elf::PT_NOTE | elf::PT_DYNAMIC) {
            continue;
        }
        let start = header.p_offset.get(LE);
        let end = start.saturating_add(header.p_filesz.get(LE));
        if let Some(first) = starts.get(&start) {
            set_place(header, *first);
        }
        if starts.contains_key(&start) || ends.contains_key(&end) {
            let end = ends.get(&end).map_or(end, |&new| new as u64);
            set_size(header, end.saturating_sub(header.p_offset.get(LE)));
        }
    }
}

/// ROCr takes the file to end with its last section, so a segment must not reach past that.
fn end_with_last_section(elf: &Elf, layout: &Layout, headers: &mut [ProgramHeader]) {
    let Some(last) = elf.sections.iter().max_by_key(|section| section.file.end) else { return };
    if last.file.end <= elf.section_table.end {
        return;
    }
    let Some(place) = layout.places.get(&last.id) else { return };
    let end = place.file().end as u64;
    for header in headers.iter_mut().filter(|header| header.p_type.get(LE) == elf::PT_LOAD) {
        let within = end.saturating_sub(header.p_offset.get(LE));
        header.p_filesz.set(LE, header.p_filesz.get(LE).min(within));
    }
}

/// Replaces each `PT_NOTE` that loses a section by one `PT_NOTE` for each of its sections.
fn split_notes(headers: &mut Vec<ProgramHeader>, appendix: &Appendix, sections: &[SectionHeader]) {
    // Going backwards keeps the indices of the remaining headers valid.
    for (&index, notes) in appendix.split_notes.iter().rev() {
        let whole = headers[index];
        let parts = notes.iter().map(|note| segment_for(&sections[note.0], whole));
        headers.splice(index..=index, parts);
    }
}

/// Makes a segment like `model` that holds just one section.
fn segment_for(section: &SectionHeader, model: ProgramHeader) -> ProgramHeader {
    ProgramHeader {
        p_offset: section.sh_offset,
        p_vaddr: section.sh_addr,
        p_paddr: section.sh_addr,
        p_filesz: section.sh_size,
        p_memsz: section.sh_size,
        ..model
    }
}

/// Adds the `PT_LOAD` of the appendix, and makes `PT_PHDR` point at the headers' new place.
fn add_segment(headers: &mut Vec<ProgramHeader>, appendix: &Appendix, sections: &[SectionHeader]) {
    let is_writable =
        appendix.sections.iter().any(|id| sections[id.0].sh_flags.get(LE).contains(elf::SHF_WRITE));
    // ROCr sizes the image by the last PT_LOAD in the table.
    let last =
        headers.iter().rposition(|header| header.p_type.get(LE) == elf::PT_LOAD).unwrap_or(0);
    let mut load = headers[last];
    load.p_flags.set(LE, if is_writable { elf::PF_R | elf::PF_W } else { elf::PF_R });
    load.p_align.set(LE, appendix.align);
    set_place(&mut load, appendix.place);
    headers.insert(last + 1, load);
    let table = Placement { size: size_of_val(&headers[..]), ..appendix.place };
    for header in headers.iter_mut().filter(|header| header.p_type.get(LE) == elf::PT_PHDR) {
        set_place(header, table);
    }
}

fn set_place(header: &mut ProgramHeader, place: Placement) {
    header.p_offset.set(LE, place.offset as u64);
    header.p_vaddr.set(LE, place.address.0);
    header.p_paddr.set(LE, place.address.0);
    set_size(header, place.size as u64);
}

fn set_size(header: &mut ProgramHeader, size: u64) {
    header.p_filesz.set(LE, size);
    header.p_memsz.set(LE, size);
}
