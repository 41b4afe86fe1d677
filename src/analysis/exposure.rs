//! Which of the loaded headers and tables the object's own code and data can read.
//!
//! As a rule none: the notes and the dynamic tables are there for the loader and for tools, so a
//! patch may rewrite and move them. But a linker script can give one a symbol, and a kernel can then
//! read its build id. That leaves up to four signs: a pointer that a relocation makes, an address
//! that the code computes, a distance in the data, and the symbol.
//!
//! An address between two sections, or where two meet, may be meant for either. One in the dynamic
//! tables or the metadata may be meant for any table, since code can walk them all and a compiler
//! can add a constant to it.

use std::collections::BTreeMap;
use std::ops::Range;

use object::elf;

use crate::bytes::fields::LE;
use crate::code_object::elf::{FileHeader, Section, Sym};
use crate::code_object::{Address, CodeObject};
use crate::isa::pc_relative;
use crate::loader::Loaded;

const HEADER_END: Address = Address(size_of::<FileHeader>() as u64);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Evidence {
    /// It cannot be ruled out.
    Possible,
    /// Code or data holds the address.
    Certain,
}

#[derive(Default)]
pub(crate) struct Exposure {
    /// Tables and the gaps between sections, by their starts. Each has its end.
    spans: BTreeMap<Address, (Address, Evidence)>,
    /// Code or data holds the address of the ELF header.
    pub has_elf_header: bool,
}

impl Exposure {
    pub fn find(loaded: &Loaded) -> Self {
        let object = &loaded.object;
        let mut search = Search {
            object,
            sections: object.elf.loaded_sections().collect(),
            found: Self::default(),
        };
        search.symbols();
        search.code();
        loaded.image.targets().for_each(|address| search.add(address, Evidence::Certain));
        search.distances();
        search.spread();
        let has_elf_header = search.found.has_elf_header && !is_placeholder_only(object);
        Self { has_elf_header, ..search.found }
    }

    pub fn spans(&self, least: Evidence) -> Vec<Range<Address>> {
        let header = self.has_elf_header.then_some(Address(0)..HEADER_END);
        let spans = self.spans.iter().filter(|(_, (_, evidence))| *evidence >= least);
        header.into_iter().chain(spans.map(|(&start, &(end, _))| start..end)).collect()
    }

    pub fn touches(&self, range: Range<Address>) -> bool {
        self.spans.range(..range.end).next_back().is_some_and(|(_, &(end, _))| range.start < end)
    }
}

struct Search<'s, 'a> {
    object: &'s CodeObject<'a>,
    /// The loaded ones, by address.
    sections: Vec<&'s Section<'a>>,
    found: Exposure,
}

impl Search<'_, '_> {
    /// A symbol shows what an address is meant for, also where a compiler has added to it.
    fn symbols(&mut self) {
        let (object, table) = (self.object, self.object.symbols.table);
        for raw in table.entries {
            if let Some(section) = object.elf.section_of(raw)
                && object.is_table(section)
                && !table.stands_for_section(raw)
                && section.offset_of(Address(raw.st_value.get(LE)), 0).is_some()
            {
                self.add_table(Some(section), Evidence::Possible);
            }
        }
    }

    fn code(&mut self) {
        let object = self.object;
        let Some(gpu) = object.target.gpu() else { return self.add_everything() };
        let mut is_understood = true;
        for section in object.elf.loaded_sections().filter(|section| section.is_code()) {
            let Some(distances) = pc_relative::distances(gpu.isa, section.bytes) else {
                return self.add_everything();
            };
            for distance in distances {
                match distance {
                    Some(distance) => {
                        self.add(section.address.displaced(distance), Evidence::Certain);
                    }
                    None => is_understood = false,
                }
            }
        }
        if !is_understood {
            self.add_everything();
        }
    }

    /// Data can hold the distance from itself to a note, which needs no relocation.
    fn distances(&mut self) {
        let object = self.object;
        let notes: Vec<_> =
            self.sections.iter().copied().filter(|s| self.is_plain_note(s)).collect();
        let (Some(first), Some(last)) = (notes.first(), notes.last()) else { return };
        for section in object.code_and_data().filter(|section| !section.is_code()) {
            for (offset, word) in (0..).step_by(4).zip(section.bytes.as_chunks().0) {
                let distance = i64::from(i32::from_le_bytes(*word));
                let to = section.address.plus(offset).displaced(distance as u64);
                if (first.address..last.end()).contains(&to) {
                    let note = notes[notes.partition_point(|note| note.address <= to) - 1];
                    let is_start = to == note.address;
                    self.add_table(
                        Some(note),
                        if is_start { Evidence::Certain } else { Evidence::Possible },
                    );
                }
            }
        }
    }

    /// `.dynamic` lies apart from the other tables, and the metadata must change if it can.
    fn spread(&mut self) {
        let (object, sections) = (self.object, self.sections.clone());
        let is_hit = |section: &&Section| {
            self.found.spans.contains_key(&section.address)
                && section.kind != elf::SHT_DYNAMIC
                && !self.is_plain_note(section)
        };
        if sections.iter().any(is_hit) {
            for section in sections.into_iter().filter(|s| !object.has_metadata_in(s)) {
                self.add_table(Some(section), Evidence::Possible);
            }
        }
    }

    /// Such as the build id.
    fn is_plain_note(&self, section: &Section) -> bool {
        section.kind == elf::SHT_NOTE
            && self.object.is_table(section)
            && !self.object.has_metadata_in(section)
    }

    fn add_everything(&mut self) {
        self.add(HEADER_END, Evidence::Possible);
        for index in 0..self.sections.len() {
            self.add_table(Some(self.sections[index]), Evidence::Possible);
        }
    }

    fn add(&mut self, address: Address, evidence: Evidence) {
        if address < HEADER_END {
            self.found.has_elf_header = true;
            return;
        }
        let count = self.sections.partition_point(|section| section.address <= address);
        let back = |steps: usize| count.checked_sub(steps).map(|index| self.sections[index]);
        let (last, earlier, next) = (back(1), back(2), self.sections.get(count).copied());
        match last {
            Some(section) if address < section.end() => {
                let ending = earlier.filter(|earlier| earlier.end() == address);
                let ends_data = ending.is_some_and(|ending| !self.object.is_table(ending));
                self.add_table(last, if ends_data { Evidence::Possible } else { evidence });
                // Something that is pointed at often starts where the metadata, `.rela.dyn` or
                // `.dynamic` ends, so only a symbol speaks for those.
                let is_dynamic_table =
                    self.object.is_table(section) && section.kind != elf::SHT_NOTE;
                let is_meant = |ending: &&Section| match ending.kind {
                    elf::SHT_NOTE => {
                        is_dynamic_table || !self.object.has_metadata_at_end_of(ending)
                    }
                    _ => self.object.is_table(section),
                };
                self.add_table(ending.filter(is_meant), Evidence::Possible);
            }
            Some(section) if address == section.end() => self.add_table(last, evidence),
            _ => {
                let Some(end) = next.map(|next| next.address) else { return };
                match last {
                    Some(section) => self.add_span(section.end()..end, Evidence::Possible),
                    // The program headers.
                    None => self.add_span(HEADER_END..end, evidence),
                }
                self.add_table(last, Evidence::Possible);
                self.add_table(next, Evidence::Possible);
            }
        }
    }

    fn add_table(&mut self, section: Option<&Section>, evidence: Evidence) {
        if let Some(table) = section.filter(|section| self.object.is_table(section)) {
            self.add_span(table.address..table.end(), evidence);
        }
    }

    fn add_span(&mut self, span: Range<Address>, evidence: Evidence) {
        let known = self.found.spans.entry(span.start).or_insert((span.end, evidence));
        *known = (known.0.max(span.end), known.1.max(evidence));
    }
}

/// lld points the two ends of an absent `.init_array`, and the like, at the ELF header. Nothing is
/// read through those.
fn is_placeholder_only(object: &CodeObject) -> bool {
    let table = object.symbols.table;
    let is_at_header = |raw: &&Sym| {
        object.elf.section_of(raw).is_some_and(Section::is_loaded)
            && Address(raw.st_value.get(LE)) < HEADER_END
    };
    let mut names = table.entries.iter().filter(is_at_header).map(|raw| table.short_name(raw));
    let is_placeholder = |name: &[u8]| {
        name.ends_with(b"_array_start") || name.ends_with(b"_array_end") || name == b"__dso_handle"
    };
    names.next().is_some_and(is_placeholder) && names.all(is_placeholder)
}
