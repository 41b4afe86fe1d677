//! Places what is not loaded: the section headers, and sections such as `.symtab`.
//!
//! No address leads to these, so they are free to move. ROCr is not told a file's size, and takes it
//! to end with whatever starts last. So section headers that were last stay last.

use std::cmp::Reverse;
use std::ops::Range;

use object::elf;

use super::contents::TABLE_ALIGN;
use super::headers::Headers;
use crate::bytes::fields::LE;
use crate::code_object::elf::{Elf, FileHeader, Section, SectionHeader, SectionId};

/// What has become of the unloaded part of the file. The headers have its new offsets.
pub(super) struct Unloaded {
    pub file_size: usize,
    /// These sections have new offsets.
    pub moved: Vec<SectionId>,
    /// These bytes of the old file are no longer in use.
    pub vacated: Vec<Range<usize>>,
}

/// Finds room for the section headers within `size_limit`, and moves as little as it can.
pub(super) fn place(elf: &Elf, headers: &mut Headers, size_limit: usize) -> Option<Unloaded> {
    if can_stay(elf, headers) {
        return Some(Unloaded { file_size: elf.bytes.len(), moved: vec![], vacated: vec![] });
    }
    let mut longer = headers.clone();
    let appended = append(elf, &mut longer, free_end(elf));
    if appended.file_size <= size_limit {
        *headers = longer;
        return Some(appended);
    }
    close_up(elf, headers, size_limit)
}

fn can_stay(elf: &Elf, headers: &Headers) -> bool {
    let table_end = elf.section_table.end;
    headers.sections.len() == elf.sections.len()
        && !headers.has_new_name
        && !is_in_a_segment(elf, &elf.section_table)
        && end_of_file(table_end, &headers.sections) == end_of_file(table_end, elf.section_headers)
}

/// Where the file ends for ROCr, if these section headers end at `table_end`.
fn end_of_file(table_end: usize, sections: &[SectionHeader]) -> u64 {
    let mut end = table_end as u64;
    for header in sections.iter().filter(|header| header.sh_type.get(LE) != elf::SHT_NOBITS) {
        end = end.max(header.sh_offset.get(LE).saturating_add(header.sh_size.get(LE)));
    }
    end
}

fn is_in_a_segment(elf: &Elf, file: &Range<usize>) -> bool {
    let mut segments = elf.segments.iter();
    segments.any(|segment| segment.file.start < file.end && file.start < segment.file.end)
}

/// Returns the offset from which more can be added. That is the place of the section headers, if
/// they are last.
pub(super) fn free_end(elf: &Elf) -> usize {
    let table = &elf.section_table;
    let is_last = table.end == elf.bytes.len() && !is_in_a_segment(elf, table);
    if is_last { table.start } else { elf.bytes.len() }
}

/// Puts the section headers at `start`, after a longer copy of their names if they have a new one.
pub(super) fn append(elf: &Elf, headers: &mut Headers, start: usize) -> Unloaded {
    let mut end = start;
    let mut moved = Vec::new();
    if let Some(names) = elf.section_names().filter(|_| headers.has_new_name) {
        let header = headers.section(names.id);
        header.sh_offset.set(LE, start as u64);
        end += header.sh_size.get(LE) as usize;
        moved.push(names.id);
    }
    let table = end.next_multiple_of(TABLE_ALIGN);
    headers.file.e_shoff.set(LE, table as u64);
    let old_end = free_end(elf)..elf.bytes.len();
    Unloaded {
        file_size: table + size_of_val(&headers.sections[..]),
        moved,
        vacated: vec![old_end],
    }
}

/// Packs the unloaded sections tightly, into the stretch that has the section headers and into the
/// longest other one between two segments.
fn close_up(elf: &Elf, headers: &mut Headers, size_limit: usize) -> Option<Unloaded> {
    let Space { mut home, mut hole } = Space::around_segments(elf)?;
    let is_home_last = home.end == usize::MAX;
    home.end = home.end.min(size_limit);
    if headers.has_new_name && !may_move(elf, elf.section_names()?) {
        return None;
    }
    let mut movable = Vec::from_iter(elf.sections.iter().filter(|section| may_move(elf, section)));
    let mut vacated = Vec::from_iter(movable.iter().map(|section| section.file.clone()));
    vacated.push(elf.section_table.clone());

    // A section that has given its header to a loaded one is gone.
    movable.retain(|old| !headers.section(old.id).sh_flags.get(LE).contains(elf::SHF_ALLOC));
    movable.sort_by_key(|section| Reverse(section.align));
    for section in &movable {
        let header = headers.section(section.id);
        let size = header.sh_size.get(LE) as usize;
        let align = usize::try_from(section.align.max(1)).ok()?;
        let offset = take(&mut hole, size, align).or_else(|| take(&mut home, size, align))?;
        header.sh_offset.set(LE, offset as u64);
    }

    let table_size = size_of_val(&headers.sections[..]);
    if is_home_last {
        // The table goes as late as the old size allows, so that the file keeps that size.
        let latest = elf.bytes.len().saturating_sub(table_size);
        home.start = home.start.max(latest - latest % TABLE_ALIGN);
    }
    let table = take(&mut home, table_size, TABLE_ALIGN)?;
    headers.file.e_shoff.set(LE, table as u64);
    end_segments_with_the_file(headers, table + table_size);
    let moved = movable.iter().map(|section| section.id).collect();
    Some(Unloaded { file_size: elf.bytes.len().max(table + table_size), moved, vacated })
}

/// Takes `size` bytes from the start of some room, and returns their offset.
fn take(room: &mut Range<usize>, size: usize, align: usize) -> Option<usize> {
    let offset = room.start.checked_next_multiple_of(align)?;
    room.start = offset.checked_add(size).filter(|&end| end <= room.end)?;
    Some(offset)
}

/// After patchelf, a file can end with its notes. When they shrink, their segment must not reach past
/// what ROCr then takes for the file.
fn end_segments_with_the_file(headers: &mut Headers, table_end: usize) {
    let end = end_of_file(table_end, &headers.sections);
    for load in headers.segments.iter_mut().filter(|it| it.p_type.get(LE) == elf::PT_LOAD) {
        let within = end.saturating_sub(load.p_offset.get(LE));
        load.p_filesz.set(LE, load.p_filesz.get(LE).min(within));
    }
}

fn may_move(elf: &Elf, section: &Section) -> bool {
    !section.flags.contains(elf::SHF_ALLOC)
        && !matches!(section.kind, elf::SHT_NULL | elf::SHT_NOBITS | elf::SHT_NOTE)
        && !is_in_a_segment(elf, &section.file)
}

/// The room in a file besides what must stay where it is.
struct Space {
    /// The stretch that has the section headers. It has no end if nothing after it must stay.
    home: Range<usize>,
    /// The longest other stretch.
    hole: Range<usize>,
}

impl Space {
    /// Returns `None` if the file ends with bytes that no header describes, which must not be lost.
    fn around_segments(elf: &Elf) -> Option<Self> {
        let mut staying = vec![0..size_of::<FileHeader>(), elf.program_table.clone()];
        staying.extend(elf.segments.iter().map(|segment| segment.file.clone()));
        let mut described_end = elf.section_table.end;
        for section in &elf.sections {
            described_end = described_end.max(section.file.end);
            if !may_move(elf, section) {
                staying.push(section.file.clone());
            }
        }
        staying.retain(|range| !range.is_empty());
        staying.sort_by_key(|range| range.start);

        let mut stretches = Vec::new();
        let mut end = 0;
        for range in staying {
            if end < range.start {
                stretches.push(end..range.start);
            }
            end = end.max(range.end);
        }
        stretches.push(end..usize::MAX);
        if elf.bytes[described_end.max(end)..].iter().any(|&byte| byte != 0) {
            return None;
        }
        let position = stretches.iter().position(|it| it.contains(&elf.section_table.start))?;
        let home = stretches.remove(position);
        stretches.retain(|stretch| stretch.end != usize::MAX);
        let hole = stretches.into_iter().max_by_key(Range::len).unwrap_or_default();
        Some(Self { home, hole })
    }
}
