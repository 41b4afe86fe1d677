//! Turns a plan into bytes. Whatever the plan does not mention keeps its bytes and its offset.

use std::ops::Range;

use object::{Pod, pod};

use super::headers::Headers;
use super::plan::Plan;
use crate::bytes::fields::LE;
use crate::bytes::pieces::Pieces;
use crate::code_object::elf::Elf;

/// New bytes, and their offset in the result.
struct Write<'a> {
    offset: usize,
    bytes: Pieces<'a>,
}

impl Write<'_> {
    fn of_records<T: Pod>(offset: usize, records: &[T]) -> Self {
        Self { offset, bytes: pod::bytes_of_slice(records).to_vec().into() }
    }
}

pub(super) fn write<'a>(elf: &Elf<'a>, plan: Plan<'a>) -> Pieces<'a> {
    let Plan { mut contents, notes, layout } = plan;
    let mut vacated = layout.unloaded.vacated;
    let mut writes = Vec::from(header_writes(&layout.headers));
    for id in layout.unloaded.moved {
        contents.entry(id).or_insert_with(|| elf[id].bytes.into());
    }
    for (id, bytes) in contents {
        let offset = layout.headers.sections[id.0].sh_offset.get(LE) as usize;
        // A section that shrinks in place leaves zeros. One that goes elsewhere leaves its old bytes.
        if let Some(old) = elf.section(id).filter(|old| old.file.start == offset) {
            vacated.push(old.file.clone());
        }
        writes.push(Write { offset, bytes });
    }
    for run in notes {
        writes.push(Write { offset: run.offset, bytes: run.notes });
        if let Some(header) = run.gap.note_header() {
            writes.push(Write::of_records(run.gap.file.start, &[header]));
        }
        vacated.push(run.gap.file);
    }

    writes.sort_by_key(|write| (write.offset, write.bytes.len()));
    let old = OldFile::without(elf.bytes, vacated);
    let mut file = Pieces::default();
    for Write { offset, bytes } in writes {
        old.continue_to(offset, &mut file);
        file.append(bytes);
    }
    old.continue_to(layout.unloaded.file_size, &mut file);
    file
}

fn header_writes<'a>(headers: &Headers) -> [Write<'a>; 3] {
    let mut file = headers.file;
    file.e_phnum.set(LE, headers.segments.len() as u16);
    file.e_shnum.set(LE, headers.sections.len() as u16);
    [
        Write::of_records(0, &[file]),
        Write::of_records(file.e_phoff.get(LE) as usize, &headers.segments),
        Write::of_records(file.e_shoff.get(LE) as usize, &headers.sections),
    ]
}

/// What lies between the new bytes: those of the old file that are still in use, and else zeros.
struct OldFile<'a> {
    bytes: &'a [u8],
    /// The ranges ascend, and do not overlap.
    kept: Vec<Range<usize>>,
}

impl<'a> OldFile<'a> {
    fn without(bytes: &'a [u8], mut vacated: Vec<Range<usize>>) -> Self {
        vacated.sort_by_key(|range| range.start);
        let mut kept = Vec::new();
        let mut start = 0;
        for range in vacated {
            if start < range.start {
                kept.push(start..range.start);
            }
            start = start.max(range.end);
        }
        kept.push(start..bytes.len());
        Self { bytes, kept }
    }

    fn continue_to(&self, end: usize, file: &mut Pieces<'a>) {
        let first = self.kept.partition_point(|range| range.end <= file.len());
        for range in self.kept[first..].iter().take_while(|range| range.start < end) {
            file.pad_to(range.start);
            file.borrow(self.bytes.get(file.len()..range.end.min(end)).unwrap_or_default());
        }
        file.pad_to(end);
    }
}
