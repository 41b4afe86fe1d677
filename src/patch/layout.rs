//! Finds space for the new relocations without moving any code or data.
//!
//! lld lays out the notes and the dynamic tables in one run. Cutting a key out of a note frees 60
//! bytes or more, and a relocation takes 24. So the tables slide down into the freed bytes,
//! `.rela.dyn` grows, and the file keeps its size:
//!
//! ```text
//! before  | .note ........ | .dynsym | .hash | .dynstr | .rela.dyn | .rodata
//! after   | .note .. | .dynsym | .hash | .dynstr | .rela.dyn ..|   | .rodata
//! ```
//!
//! Where a run has too little space, or there is no `.rela.dyn` yet, the tables that grow go into
//! one more `PT_LOAD` at the end of the image. The program headers, which gain an entry, go there too.
//!
//! A table that code or data may read stays as it is to the last byte, and ends a run as data does.
//! If it must change, it is written anew in that segment, and its old bytes remain without a section.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use object::{U32, elf, pod};

use super::contents::Contents;
use crate::analysis::exposure::Exposure;
use crate::bytes::fields::LE;
use crate::bytes::pieces::Pieces;
use crate::code_object::Address;
use crate::code_object::elf::{Elf, ProgramHeader, Section, SectionId};
use crate::code_object::notes::NoteHeader;
use crate::diagnostic::{Error, Result};
use crate::loader::Loaded;

/// The new segment is aligned as the other segments are, but to no less than this.
const PAGE: u64 = 4096;

/// A segment's alignment is not taken for a page size if it is larger than this.
const LARGEST_PAGE: u64 = 1 << 30;

/// The alignment of the program headers, of `.rela.dyn` and of `.dynamic`.
pub(super) const TABLE_ALIGN: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Placement {
    pub offset: usize,
    pub address: Address,
    pub size: usize,
}

impl Placement {
    pub fn file(&self) -> Range<usize> {
        self.offset..self.offset + self.size
    }
}

/// Bytes of the file that are written anew: these sections in order, and zeros around them.
pub(super) struct Region {
    pub file: Range<usize>,
    pub sections: Vec<SectionId>,
}

/// The new segment. It starts with the program headers.
pub(super) struct Appendix {
    pub place: Placement,
    pub align: u64,
    pub sections: Vec<SectionId>,
    /// This lists all sections of each `PT_NOTE` that loses one to the new segment, by the index of
    /// its header. Each of these sections gets a `PT_NOTE` of its own.
    pub split_notes: BTreeMap<usize, Vec<SectionId>>,
    pub old_headers: OldHeaders,
}

/// What becomes of the old program headers once the appendix has the new ones.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OldHeaders {
    /// Code or data may read them.
    Kept,
    Zeroed,
}

#[derive(Default)]
pub(super) struct Layout {
    /// Each section that moves or has new contents has its place here.
    pub places: BTreeMap<SectionId, Placement>,
    pub regions: Vec<Region>,
    pub appendix: Option<Appendix>,
}

/// Tables that lie side by side in one segment, and the file offset up to which they may extend.
struct Run<'e, 'a> {
    tables: Vec<&'e Section<'a>>,
    limit: usize,
}

impl Layout {
    pub fn new<'a>(
        loaded: &Loaded<'a>,
        exposure: &Exposure,
        contents: &mut Contents<'a>,
    ) -> Result<Self> {
        let elf = &loaded.object.elf;
        let mut layout = Self::default();
        // These sections go into the appendix: those that are new, and tables whose old bytes stay.
        let mut evicted = Vec::new();
        for &id in contents.keys() {
            let must_leave = match elf.section(id) {
                Some(section) => loaded.object.is_table(section) && is_exposed(section, exposure),
                None => true,
            };
            if must_leave {
                evicted.push(id);
            }
        }
        for run in runs(loaded, exposure) {
            layout.place_run(&run, contents, &mut evicted)?;
        }
        layout.fill_note_gaps(elf, contents);
        let headers = loaded.image.addresses_of(&elf.program_table);
        let are_read = headers.is_some_and(|headers| exposure.touches(headers));
        let old_headers = if are_read { OldHeaders::Kept } else { OldHeaders::Zeroed };
        if !evicted.is_empty() || old_headers == OldHeaders::Kept {
            if exposure.has_elf_header() {
                return Err(Error::refused(
                    "code or data holds the address of the ELF header, which the patch must change to add a segment",
                    "Do not use __ehdr_start in device code.",
                ));
            }
            layout.append(elf, evicted, old_headers, contents)?;
        }
        Ok(layout)
    }

    /// Slides a run's tables, from the first that changes. If they do not fit, the tables that grow
    /// are added to `evicted`.
    fn place_run(
        &mut self,
        run: &Run,
        contents: &Contents,
        evicted: &mut Vec<SectionId>,
    ) -> Result<()> {
        let Some(first) = run.tables.iter().position(|table| contents.contains_key(&table.id))
        else {
            return Ok(());
        };
        let mut tables = run.tables[first..].to_vec();
        let start = tables[0];
        let old_end = tables[tables.len() - 1].file.end;
        let mut places = slide(start, &tables, contents, run.limit);
        if places.is_none() {
            let grows = |table: &mut &Section| new_size(table, contents) > table.bytes.len();
            for table in tables.extract_if(.., grows) {
                evicted.push(table.id);
            }
            places = slide(start, &tables, contents, run.limit);
        }
        let Some(places) = places else { return Err(does_not_fit(start)) };
        let new_end = places.last().map_or(0, |place| place.file().end);
        let mut sections = Vec::with_capacity(tables.len());
        for (table, place) in tables.iter().zip(places) {
            self.places.insert(table.id, place);
            sections.push(table.id);
        }
        self.regions.push(Region { file: start.file.start..new_end.max(old_end), sections });
        Ok(())
    }

    /// Places the sections that have new contents and are in no run, such as data and `.symtab`.
    pub fn keep_the_rest_in_place(&mut self, elf: &Elf, contents: &Contents) -> Result<()> {
        for (&id, new) in contents {
            let Entry::Vacant(place) = self.places.entry(id) else { continue };
            let section = &elf[id];
            let size = new.len();
            if size > section.bytes.len() {
                return Err(does_not_fit(section));
            }
            place.insert(Placement { offset: section.file.start, address: section.address, size });
            self.regions.push(Region { file: section.file.clone(), sections: vec![id] });
        }
        Ok(())
    }

    /// Where a shorter note section is followed by one that cannot move, `PT_NOTE` spans the gap.
    /// comgr cannot read bare zeros there, so the gap becomes a note without an owner.
    fn fill_note_gaps<'a>(&mut self, elf: &Elf<'a>, contents: &mut Contents<'a>) {
        let notes: Vec<_> = elf.loaded_sections().filter(|s| s.kind == elf::SHT_NOTE).collect();
        for pair in notes.windows(2) {
            let first = pair[0];
            let second = pair[1];
            if first.file.end != second.file.start {
                continue;
            }
            let gap_end =
                self.places.get(&second.id).map_or(second.file.start, |place| place.offset);
            let Some(place) = self.places.get_mut(&first.id) else { continue };
            let header_end = place.file().end + size_of::<NoteHeader>();
            let Some(padding) = gap_end.checked_sub(header_end) else { continue };
            let chain = contents.entry(first.id).or_insert_with(|| first.bytes.into());
            chain.put(pod::bytes_of(&NoteHeader {
                n_namesz: U32::new(LE, 0),
                n_descsz: U32::new(LE, padding as u32),
                n_type: U32::new(LE, elf::NoteType(0)),
            }));
            place.size = gap_end - place.offset;
            chain.pad_to(place.size);
        }
    }

    /// Places the program headers and `sections` in a new segment at the end of the image.
    fn append(
        &mut self,
        elf: &Elf,
        sections: Vec<SectionId>,
        old_headers: OldHeaders,
        contents: &Contents,
    ) -> Result<()> {
        let split_notes = split_notes(elf, &sections);
        let new_notes: usize = split_notes.values().map(|notes| notes.len() - 1).sum();
        let segments = elf.segments.len() + new_notes + 1;
        if segments >= usize::from(elf::PN_XNUM)
            || elf.sections.len() + 1 >= usize::from(elf::SHN_LORESERVE)
        {
            return Err(Error::refused(
                "the file has no room for one more header",
                "Link it with fewer sections.",
            ));
        }
        let mut align = PAGE;
        let mut image_end = 0;
        for load in elf.segments_of(elf::PT_LOAD) {
            if load.align.is_power_of_two() && load.align <= LARGEST_PAGE {
                align = align.max(load.align);
            }
            image_end = load.address.plus(load.size).0.max(image_end);
        }
        let offset = appendix_start(elf).next_multiple_of(TABLE_ALIGN);
        // Offset and address must be equal modulo the page size, which costs no bytes in the file.
        let page = image_end.checked_next_multiple_of(align).unwrap_or(u64::MAX);
        let address = Address(page).plus(offset as u64 % align);
        let mut size = segments * size_of::<ProgramHeader>();
        for &id in &sections {
            size = size.next_multiple_of(TABLE_ALIGN);
            let place = Placement {
                offset: offset + size,
                address: address.plus(size as u64),
                size: contents[&id].len(),
            };
            self.places.insert(id, place);
            size += place.size;
        }
        let place = Placement { offset, address, size };
        self.appendix = Some(Appendix { place, align, sections, split_notes, old_headers });
        Ok(())
    }
}

fn split_notes(elf: &Elf, evicted: &[SectionId]) -> BTreeMap<usize, Vec<SectionId>> {
    let evicted: BTreeSet<_> = evicted.iter().copied().collect();
    let mut notes_by_offset = BTreeMap::new();
    for section in elf.loaded_sections().filter(|section| section.kind == elf::SHT_NOTE) {
        notes_by_offset.insert(section.file.start, section.id);
    }
    let mut split = BTreeMap::new();
    for (index, segment) in elf.segments.iter().enumerate() {
        if segment.kind != elf::PT_NOTE {
            continue;
        }
        let notes = notes_by_offset.range(segment.file.clone()).map(|(_, &note)| note);
        if notes.clone().any(|note| evicted.contains(&note)) {
            split.insert(index, notes.collect());
        }
    }
    split
}

/// The section header table must stay last, so the appendix takes its place if it is last now.
pub(super) fn appendix_start(elf: &Elf) -> usize {
    let is_mapped = elf.segments.iter().any(|segment| segment.file.end > elf.section_table.start);
    if elf.section_table.end == elf.bytes.len() && !is_mapped {
        elf.section_table.start
    } else {
        elf.bytes.len()
    }
}

fn does_not_fit(section: &Section) -> Error {
    let cause = format!("there is no room to rewrite section {}", section.quoted());
    Error::refused(cause, "Patch the linker's output before other tools change it.")
}

fn is_exposed(section: &Section, exposure: &Exposure) -> bool {
    exposure.touches(section.address..section.end())
}

fn new_size(table: &Section, contents: &Contents) -> usize {
    contents.get(&table.id).map_or(table.bytes.len(), Pieces::len)
}

/// Returns the file offset of an address, if the file has it as far after `base` as memory does.
fn offset_after(base: &Section, address: Address) -> Option<usize> {
    let distance = usize::try_from(address.0 - base.address.0).ok()?;
    base.file.start.checked_add(distance)
}

/// Packs tables from where `start` is. Returns `None` if they pass the file offset `limit`.
fn slide(
    start: &Section,
    tables: &[&Section],
    contents: &Contents,
    limit: usize,
) -> Option<Vec<Placement>> {
    let mut places = Vec::with_capacity(tables.len());
    let mut next = start.address;
    for table in tables {
        let address = Address(next.0.checked_next_multiple_of(table.align.max(1))?);
        let offset = offset_after(start, address)?;
        let size = new_size(table, contents);
        if offset.checked_add(size)? > limit {
            return None;
        }
        places.push(Placement { offset, address, size });
        next = address.plus(size as u64);
    }
    Some(places)
}

/// Groups the tables that may move into runs.
fn runs<'e, 'a>(loaded: &'e Loaded<'a>, exposure: &Exposure) -> Vec<Run<'e, 'a>> {
    let elf = &loaded.object.elf;
    let extents = elf.extents();
    let sections: Vec<_> = elf.loaded_sections().collect();
    let mut runs: Vec<Run> = Vec::new();
    for (position, &table) in sections.iter().enumerate() {
        if !loaded.object.is_table(table) || is_exposed(table, exposure) {
            continue;
        }
        let Some(mapping) = loaded.image.mapping_at(table.address, 1) else { continue };
        // A table may extend up to whatever comes next, in the file or in memory.
        let mut limit = mapping.file().end;
        let next_in_file = extents.partition_point(|(file, _)| file.start <= table.file.start);
        if let Some((file, _)) = extents.get(next_in_file) {
            limit = limit.min(file.start);
        }
        if let Some(next_in_memory) = sections.get(position + 1)
            && let Some(offset) = offset_after(table, next_in_memory.address)
        {
            limit = limit.min(offset);
        }
        // `.dynamic` starts a run where it is writable, because `PT_GNU_RELRO` starts with it.
        let starts_run = table.kind == elf::SHT_DYNAMIC && table.flags.contains(elf::SHF_WRITE);
        if !starts_run
            && let Some(run) = runs.last_mut()
            && run.limit == table.file.start
            && run.tables[0].address >= mapping.address
        {
            run.tables.push(table);
            run.limit = limit;
        } else {
            runs.push(Run { tables: vec![table], limit });
        }
    }
    runs
}
