//! Turns a plan into bytes. The plan has placed the sections; this makes the headers follow.

use std::collections::BTreeMap;

use object::{Pod, U32, U64, elf, pod};

use super::contents::Contents;
use super::layout::{Appendix, Layout, Placement, TABLE_ALIGN, appendix_start};
use super::plan::Plan;
use crate::bytes::fields::LE;
use crate::bytes::pieces::{Editor, Pieces};
use crate::code_object::elf::{Elf, FileHeader, ProgramHeader, Rela, SectionHeader, SectionId};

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
        edits.push((region.file.clone(), bytes));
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
        if !appendix.keeps_old_headers {
            edits.push((elf.program_table.clone(), vec![0; elf.program_table.len()].into()));
        }
        edits.push((start..elf.bytes.len(), tail));
    } else {
        edits.push((elf.program_table.clone(), encode(&segments)));
        edits.push((elf.section_table.clone(), encode(&sections)));
    }
    edits.push((0..size_of::<FileHeader>(), encode(&[header])));

    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let mut editor = Editor::new(elf.bytes);
    for (range, bytes) in edits {
        editor.cut(range).append(bytes);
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

/// Appends a longer copy of the section names.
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

/// Makes each `PT_NOTE` and `PT_DYNAMIC` follow the sections that it starts and ends with.
fn segment_headers(elf: &Elf, layout: &Layout) -> Vec<ProgramHeader> {
    let (mut starts, mut ends) = (BTreeMap::new(), BTreeMap::new());
    for (&id, place) in layout.places.range(..elf.next_section_id()) {
        let old = &elf[id];
        if matches!(old.kind, elf::SHT_NOTE | elf::SHT_DYNAMIC) {
            starts.insert(old.file.start as u64, *place);
            ends.insert(old.file.end as u64, place.file().end);
        }
    }
    let mut headers = elf.program_headers.to_vec();
    for header in
        headers.iter_mut().filter(|h| matches!(h.p_type.get(LE), elf::PT_NOTE | elf::PT_DYNAMIC))
    {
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
    // ROCr takes the file to end with its last section, so a segment must not reach past that.
    let last = elf.sections.iter().max_by_key(|section| section.file.end);
    if let Some(last) =
        last.filter(|last| last.file.end > elf.section_table.end && layout.appendix.is_none())
        && let Some(end) = layout.places.get(&last.id).map(|place| place.file().end as u64)
    {
        for header in headers.iter_mut().filter(|header| header.p_type.get(LE) == elf::PT_LOAD) {
            let within = end.saturating_sub(header.p_offset.get(LE));
            header.p_filesz.set(LE, header.p_filesz.get(LE).min(within));
        }
    }
    headers
}

fn split_notes(headers: &mut Vec<ProgramHeader>, appendix: &Appendix, sections: &[SectionHeader]) {
    for (&index, notes) in appendix.split_notes.iter().rev() {
        let whole = headers[index];
        let own = notes.iter().map(|note| &sections[note.0]).map(|section| ProgramHeader {
            p_offset: section.sh_offset,
            p_vaddr: section.sh_addr,
            p_paddr: section.sh_addr,
            p_filesz: section.sh_size,
            p_memsz: section.sh_size,
            ..whole
        });
        headers.splice(index..=index, own);
    }
}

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
