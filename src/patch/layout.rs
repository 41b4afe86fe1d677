//! Finds room for the new relocations without moving any code or data.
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
//! Where a run has too little room, or there is no `.rela.dyn` yet, the tables that grow go into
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

const PAGE: u64 = 4096;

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
    /// Each `PT_NOTE` that loses a section to it, with all its sections. Each gets a `PT_NOTE` of its own.
    pub split_notes: BTreeMap<usize, Vec<SectionId>>,
    /// Code or data may read the old program headers.
    pub keeps_old_headers: bool,
}

#[derive(Default)]
pub(super) struct Layout {
    /// Each section that moves or has new contents.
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
        let is_exposed = |section: &Section| exposure.touches(section.address..section.end());
        let is_pinned = |section: &Section| loaded.object.is_table(section) && is_exposed(section);
        let mut evicted: Vec<_> = (contents.keys().copied())
            .filter(|&id| elf.section(id).is_none_or(is_pinned))
            .collect();
        for run in runs(loaded, |section| loaded.object.is_table(section) && !is_exposed(section)) {
            let Some(first) = run.tables.iter().position(|table| contents.contains_key(&table.id))
            else {
                continue;
            };
            let mut tables = run.tables[first..].to_vec();
            let (start, last) = (tables[0], tables[tables.len() - 1]);
            let size =
                |table: &Section| contents.get(&table.id).map_or(table.bytes.len(), Pieces::len);
            let places = match slide(start, &tables, size, run.limit) {
                Some(places) => places,
                None => {
                    let growing = tables.extract_if(.., |table| size(table) > table.bytes.len());
                    evicted.extend(growing.map(|table| table.id));
                    slide(start, &tables, size, run.limit).ok_or_else(|| no_room(start))?
                }
            };
            let end = places.last().map_or(0, |place| place.file().end).max(last.file.end);
            let sections: Vec<_> = tables.iter().map(|table| table.id).collect();
            layout.places.extend(sections.iter().copied().zip(places));
            layout.regions.push(Region { file: start.file.start..end, sections });
        }
        layout.fill_note_gaps(elf, contents);
        let headers = loaded.image.addresses_of(&elf.program_table);
        let keeps_old_headers = headers.is_some_and(|headers| exposure.touches(headers));
        if !evicted.is_empty() || keeps_old_headers {
            if exposure.has_elf_header() {
                return Err(Error::refused(
                    "code or data holds the address of the ELF header, which the patch must change to add a segment",
                    "Do not use __ehdr_start in device code.",
                ));
            }
            layout.append(elf, evicted, keeps_old_headers, contents)?;
        }
        Ok(layout)
    }

    /// Places the sections that have new contents and are in no run, such as data and `.symtab`.
    pub fn keep_the_rest_in_place(&mut self, elf: &Elf, contents: &Contents) -> Result<()> {
        for (&id, new) in contents {
            let Entry::Vacant(place) = self.places.entry(id) else { continue };
            let (section, size) = (&elf[id], new.len());
            if size > section.bytes.len() {
                return Err(no_room(section));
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
        for pair in notes.windows(2).filter(|pair| pair[0].file.end == pair[1].file.start) {
            let next =
                self.places.get(&pair[1].id).map_or(pair[1].file.start, |place| place.offset);
            if let Some(place) = self.places.get_mut(&pair[0].id)
                && let Some(padding) = next.checked_sub(place.file().end + size_of::<NoteHeader>())
            {
                let chain = contents.entry(pair[0].id).or_insert_with(|| pair[0].bytes.into());
                let (n_namesz, n_descsz) = (U32::new(LE, 0), U32::new(LE, padding as u32));
                chain.put(pod::bytes_of(&NoteHeader {
                    n_namesz,
                    n_descsz,
                    n_type: U32::new(LE, elf::NoteType(0)),
                }));
                place.size = next - place.offset;
                chain.pad_to(place.size);
            }
        }
    }

    fn append(
        &mut self,
        elf: &Elf,
        sections: Vec<SectionId>,
        keeps_old_headers: bool,
        contents: &Contents,
    ) -> Result<()> {
        let split_notes = split_notes(elf, &sections);
        let segments = elf.segments.len()
            + 1
            + split_notes.values().map(|notes| notes.len() - 1).sum::<usize>();
        if segments >= usize::from(elf::PN_XNUM)
            || elf.sections.len() + 1 >= usize::from(elf::SHN_LORESERVE)
        {
            return Err(Error::refused(
                "the file has no room for one more header",
                "Link it with fewer sections.",
            ));
        }
        let loads = || elf.segments_of(elf::PT_LOAD);
        let page_sizes = loads()
            .map(|load| load.align)
            .filter(|align| align.is_power_of_two() && *align <= 1 << 30);
        let align = page_sizes.fold(PAGE, u64::max);
        let image_end = loads().map(|load| load.address.plus(load.size).0).fold(0, u64::max);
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
        self.appendix = Some(Appendix {
            place: Placement { offset, address, size },
            align,
            sections,
            split_notes,
            keeps_old_headers,
        });
        Ok(())
    }
}

fn split_notes(elf: &Elf, evicted: &[SectionId]) -> BTreeMap<usize, Vec<SectionId>> {
    let evicted: BTreeSet<_> = evicted.iter().copied().collect();
    let notes: BTreeMap<_, _> = (elf.loaded_sections())
        .filter(|section| section.kind == elf::SHT_NOTE)
        .map(|section| (section.file.start, section.id))
        .collect();
    (elf.segments.iter().enumerate())
        .filter(|(_, segment)| segment.kind == elf::PT_NOTE)
        .map(|(index, segment)| (index, notes.range(segment.file.clone()).map(|(_, &note)| note)))
        .filter(|(_, notes)| notes.clone().any(|note| evicted.contains(&note)))
        .map(|(index, notes)| (index, notes.collect()))
        .collect()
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

fn no_room(section: &Section) -> Error {
    let cause = format!("there is no room to rewrite section {}", section.quoted());
    Error::refused(cause, "Patch the linker's output before other tools change it.")
}

/// Packs tables from where `start` is. `None` if they pass `limit`.
fn slide(
    start: &Section,
    tables: &[&Section],
    size: impl Fn(&Section) -> usize,
    limit: usize,
) -> Option<Vec<Placement>> {
    let mut next = start.address;
    let place = |table: &&Section| -> Option<Placement> {
        let address = Address(next.0.checked_next_multiple_of(table.align.max(1))?);
        let offset =
            start.file.start.checked_add(usize::try_from(address.0 - start.address.0).ok()?)?;
        let size = size(table);
        next = address.plus(size as u64);
        (offset.checked_add(size)? <= limit).then_some(Placement { offset, address, size })
    };
    tables.iter().map(place).collect()
}

fn runs<'e, 'a>(loaded: &'e Loaded<'a>, may_move: impl Fn(&Section) -> bool) -> Vec<Run<'e, 'a>> {
    let elf = &loaded.object.elf;
    let extents = elf.extents();
    let sections: Vec<_> = elf.loaded_sections().collect();
    let mut runs: Vec<Run> = Vec::new();
    for (position, &table) in sections.iter().enumerate().filter(|(_, s)| may_move(s)) {
        let Some(mapping) = loaded.image.mapping_at(table.address, 1) else { continue };
        // A table may extend up to whatever comes next, in memory or in the file.
        let next_in_file = extents.partition_point(|(file, _)| file.start <= table.file.start);
        let next_in_memory = (sections.get(position + 1)).and_then(|next| {
            table.file.start.checked_add(usize::try_from(next.address.0 - table.address.0).ok()?)
        });
        let limits = [extents.get(next_in_file).map(|(file, _)| file.start), next_in_memory];
        let limit =
            limits.into_iter().flatten().fold(mapping.offset + mapping.bytes.len(), usize::min);
        // `.dynamic` starts a run where it is writable, because `PT_GNU_RELRO` starts with it.
        let is_anchored = table.kind == elf::SHT_DYNAMIC && table.flags.contains(elf::SHF_WRITE);
        match runs.last_mut() {
            Some(run)
                if run.limit == table.file.start
                    && run.tables[0].address >= mapping.address
                    && !is_anchored =>
            {
                run.tables.push(table);
                run.limit = limit;
            }
            _ => runs.push(Run { tables: vec![table], limit }),
        }
    }
    runs
}
