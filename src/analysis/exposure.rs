//! Which of the loaded headers and tables the object's own code and data can read.
//!
//! As a rule they read none: the notes and the dynamic tables are there for the loader and for tools,
//! so a patch may rewrite and move them. But a linker script can give a table a symbol, and a kernel
//! can then read its build id, for example.
//!
//! An address alone proves little. For `lut[c - 97]` a compiler computes an address far before
//! `lut`, which often lies in a table, and never reads there. The linker also puts markers such as
//! `__dso_handle` and `__init_array_end` at the ELF header or where `.dynamic` starts. So a table is
//! known to be read only if a symbol or a relocation supports the address. Anything less is a
//! suspicion, which a patch respects where it has the space.

use std::collections::BTreeMap;
use std::ops::Range;

use object::elf;

use crate::bytes::fields::LE;
use crate::code_object::elf::{FileHeader, Section};
use crate::code_object::{Address, CodeObject};
use crate::isa::pc_relative;
use crate::loader::Loaded;

const ELF_HEADER: Range<Address> = Address(0)..Address(size_of::<FileHeader>() as u64);

/// How sure it is that code or data reads a table, from the weakest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Evidence {
    /// An address points at it, but the object still has its local symbols, and none is there.
    Unlikely,
    /// An address points at it and the symbols were stripped, or it has a symbol that seems unused.
    Possible,
    /// It has a symbol that is in use, or it is a note of a stripped object and a pointer holds its start.
    Known,
}

/// The headers and tables that may be read.
#[derive(Default)]
pub(crate) struct Exposure {
    /// The spans are keyed by their start addresses, and do not overlap.
    spans: BTreeMap<Address, Span>,
}

#[derive(Clone, Copy)]
struct Span {
    end: Address,
    evidence: Evidence,
}

impl Exposure {
    pub fn find(loaded: &Loaded) -> Self {
        let object = &loaded.object;
        let mut search = Search {
            object,
            sections: object.elf.loaded_sections().collect(),
            bare_address: if has_local_symbols(object) {
                Evidence::Unlikely
            } else {
                Evidence::Possible
            },
            points_at_elf_header: false,
            points_outside_code_and_data: false,
            found: Self::default(),
        };
        search.follow_code();
        for target in loaded.image.targets() {
            search.follow_relocation(target);
        }
        search.follow_distances_in_data();
        search.follow_symbols();
        search.add_tables_reached_from_others();
        search.found
    }

    /// Leaves out what has less evidence than `least`.
    pub fn at_least(&self, least: Evidence) -> Self {
        let mut spans = self.spans.clone();
        spans.retain(|_, span| span.evidence >= least);
        Self { spans }
    }

    pub fn ranges(&self) -> Vec<Range<Address>> {
        self.spans.iter().map(|(&start, span)| start..span.end).collect()
    }

    /// Whether anything in it is less than known.
    pub fn has_suspicions(&self) -> bool {
        self.spans.values().any(|span| span.evidence < Evidence::Known)
    }

    pub fn touches(&self, range: Range<Address>) -> bool {
        self.spans.range(..range.end).next_back().is_some_and(|(_, span)| range.start < span.end)
    }

    pub fn has_elf_header(&self) -> bool {
        self.touches(ELF_HEADER)
    }

    fn add(&mut self, range: Range<Address>, evidence: Evidence) {
        if !range.is_empty() {
            let span = self.spans.entry(range.start).or_insert(Span { end: range.end, evidence });
            span.evidence = span.evidence.max(evidence);
        }
    }
}

struct Search<'s, 'a> {
    object: &'s CodeObject<'a>,
    /// The loaded sections, by address.
    sections: Vec<&'s Section<'a>>,
    /// What an address without a symbol is worth in this object.
    bare_address: Evidence,
    points_at_elf_header: bool,
    /// Some address other than 0 is no address of code or data, so a symbol in a table may be in use.
    points_outside_code_and_data: bool,
    found: Exposure,
}

impl<'s, 'a> Search<'s, 'a> {
    /// Follows the addresses that instructions compute from their own.
    fn follow_code(&mut self) {
        let isa = self.object.target.gpu().map(|gpu| gpu.isa);
        let mut is_understood = true;
        for section in self.object.elf.loaded_sections().filter(|section| section.is_code()) {
            let Some(distances) = isa.and_then(|isa| pc_relative::distances(isa, section.bytes))
            else {
                is_understood = false;
                continue;
            };
            for distance in distances {
                match distance {
                    Some(distance) => self.follow_computed(section.address.displaced(distance)),
                    None => is_understood = false,
                }
            }
        }
        if !is_understood {
            // Code that is not understood may compute any address.
            self.points_at_elf_header = true;
            self.points_outside_code_and_data = true;
            for note in self.plain_notes() {
                self.add_table(note, self.bare_address);
            }
        }
    }

    /// A computed address is evidence only for a note other than the metadata, or for the start of
    /// `.dynamic`.
    fn follow_computed(&mut self, address: Address) {
        let is_stray = self.record(address);
        for section in self.sections_at(address).into_iter().flatten() {
            let starts_dynamic = section.kind == elf::SHT_DYNAMIC && section.address == address;
            if self.is_plain_note(section) || (starts_dynamic && is_stray) {
                self.add_table(section, self.bare_address);
            }
        }
    }

    /// A pointer in data seldom has an index folded into it, so it is evidence for any table.
    fn follow_relocation(&mut self, target: Address) {
        let is_stray = self.record(target);
        for section in self.sections_at(target).into_iter().flatten() {
            let is_note = self.is_plain_note(section);
            // Without the symbols, a pointer to a note's very start is the best proof that is left.
            let is_stripped = self.bare_address == Evidence::Possible;
            if is_note && is_stray && is_stripped && target == section.address {
                self.add_table(section, Evidence::Known);
            } else if is_note || is_stray {
                self.add_table(section, self.bare_address);
            }
        }
        // The gaps between code and data are only padding.
        let is_before_data =
            self.object.code_and_data().next().is_none_or(|it| target < it.address);
        if is_before_data && let Some(gap) = self.gap_at(target) {
            self.found.add(gap, self.bare_address);
        }
    }

    /// Data can hold the distance from itself to a note, which needs no relocation. Any number in
    /// the data can also look like one.
    fn follow_distances_in_data(&mut self) {
        let notes = self.plain_notes();
        let (Some(first), Some(last)) = (notes.first(), notes.last()) else { return };
        let object = self.object;
        for section in object.code_and_data().filter(|section| !section.is_code()) {
            for (offset, word) in (0..).step_by(4).zip(section.bytes.as_chunks().0) {
                let distance = i64::from(i32::from_le_bytes(*word));
                let target = section.address.plus(offset).displaced(distance as u64);
                if (first.address..last.end()).contains(&target) {
                    let note = notes[notes.partition_point(|note| note.address <= target) - 1];
                    self.points_outside_code_and_data |= target == note.address;
                    self.add_table(note, self.bare_address);
                }
            }
        }
    }

    /// A symbol shows what an address is meant for, also where a compiler has added to it. This
    /// runs after the addresses have been followed.
    fn follow_symbols(&mut self) {
        let object = self.object;
        let symbols = object.symbols.table;
        let if_in_use =
            if self.points_outside_code_and_data { Evidence::Known } else { Evidence::Possible };
        for symbol in symbols.entries {
            let Some(section) = object.elf.section_of(symbol).filter(|it| it.is_loaded()) else {
                continue;
            };
            let address = Address(symbol.st_value.get(LE));
            let is_among_headers = self.sections.first().is_some_and(|it| address < it.address);
            if !(is_among_headers || object.is_table(section))
                || symbols.stands_for_section(symbol)
                || is_marker(symbols.short_name(symbol))
            {
                continue;
            }
            if ELF_HEADER.contains(&address) {
                if self.points_at_elf_header {
                    self.found.add(ELF_HEADER, Evidence::Known);
                }
            } else if section.offset_of(address, 1).is_some() {
                self.add_table(section, if_in_use);
            } else if address == section.end() {
                // A script's symbol for the start of the next section is recorded in this way too.
                self.add_table(section, self.bare_address);
            } else if let Some(gap) = self.gap_at(address) {
                self.found.add(gap, if_in_use);
            }
        }
    }

    /// Code that starts at the program headers, the metadata or a dynamic table can walk on to the
    /// other tables. Only the metadata is left out, since it must change if it can.
    fn add_tables_reached_from_others(&mut self) {
        let mut others = self.found.spans.clone();
        others.remove(&ELF_HEADER.start);
        for note in self.plain_notes() {
            others.remove(&note.address);
        }
        let Some(evidence) = others.values().map(|span| span.evidence).max() else { return };
        for section in self.sections.clone() {
            if !self.object.has_metadata_in(section) {
                self.add_table(section, evidence);
            }
        }
    }

    /// Notes an address, and tells whether it is stray: neither in code or data nor at their end.
    fn record(&mut self, address: Address) -> bool {
        let mut sections = self.sections_at(address).into_iter().flatten();
        let is_stray = sections.all(|section| self.object.is_table(section));
        self.points_at_elf_header |= ELF_HEADER.contains(&address);
        self.points_outside_code_and_data |= is_stray && address != Address(0);
        is_stray
    }

    /// The section that an address is in, and the one that ends there.
    fn sections_at(&self, address: Address) -> [Option<&'s Section<'a>>; 2] {
        let count = self.sections.partition_point(|section| section.address <= address);
        [1, 2].map(|steps_back| {
            let section = self.sections[count.checked_sub(steps_back)?];
            (address <= section.end()).then_some(section)
        })
    }

    /// The bytes without a section that an address is in. They may be the program headers, or the
    /// old copy of a table that an earlier patch has kept.
    fn gap_at(&self, address: Address) -> Option<Range<Address>> {
        let count = self.sections.partition_point(|section| section.address <= address);
        let start = self.sections[..count].last().map_or(ELF_HEADER.end, |previous| previous.end());
        let gap = start..self.sections.get(count)?.address;
        gap.contains(&address).then_some(gap)
    }

    /// Whether it is a note other than the metadata, such as the build id.
    fn is_plain_note(&self, section: &Section) -> bool {
        section.kind == elf::SHT_NOTE
            && self.object.is_table(section)
            && !self.object.has_metadata_in(section)
    }

    fn plain_notes(&self) -> Vec<&'s Section<'a>> {
        self.sections.iter().copied().filter(|section| self.is_plain_note(section)).collect()
    }

    fn add_table(&mut self, section: &Section, evidence: Evidence) {
        if self.object.is_table(section) {
            self.found.add(section.address..section.end(), evidence);
        }
    }
}

/// lld gives every code object the local symbol `_DYNAMIC`, which goes when the local ones are stripped.
fn has_local_symbols(object: &CodeObject) -> bool {
    let symbols = object.symbols.table;
    symbols.entries.iter().any(|symbol| symbols.is_named(symbol, b"_DYNAMIC"))
}

/// Whether the linker defines this symbol only for its address. Nothing is read through it.
fn is_marker(name: &[u8]) -> bool {
    name.ends_with(b"_array_start") || name.ends_with(b"_array_end") || name == b"__dso_handle"
}
