//! The new dynamic tags. AMD's loader never reads them, but every other ELF tool does.

use object::elf::{self, DynamicTag};
use object::{I64, U64, pod};

use super::bindings::Bindings;
use super::contents::Contents;
use super::layout::Layout;
use super::relocations::Relocations;
use crate::bytes::fields::LE;
use crate::bytes::pieces::Pieces;
use crate::code_object::elf::{Dyn, Elf, Rela, Section, SectionId};
use crate::code_object::{Address, CodeObject};
use crate::diagnostic::{Error, Result};

/// The tags whose value is the address of a table.
const ADDRESS_TAGS: [DynamicTag; 10] = [
    elf::DT_HASH,
    elf::DT_GNU_HASH,
    elf::DT_STRTAB,
    elf::DT_SYMTAB,
    elf::DT_RELA,
    elf::DT_RELR,
    elf::DT_ANDROID_RELR,
    elf::DT_VERSYM,
    elf::DT_VERDEF,
    elf::DT_VERNEED,
];

#[derive(Clone, Copy)]
struct Entry {
    tag: DynamicTag,
    value: u64,
}

impl Entry {
    fn encode(self) -> Dyn {
        Dyn { d_tag: I64::new(LE, self.tag), d_val: U64::new(LE, self.value) }
    }
}

pub(super) struct Dynamic {
    section: SectionId,
    entries: Vec<Entry>,
    relocations: Option<Relocations>,
}

impl Dynamic {
    /// Settles which tags there are, so that the layout knows the section's size. Their values wait
    /// for the layout.
    pub fn new(
        object: &CodeObject,
        bindings: &Bindings,
        relocations: Option<Relocations>,
        contents: &mut Contents,
    ) -> Result<Self> {
        let elf = &object.elf;
        let has_dynsym = loaded_table(elf, elf::SHT_DYNSYM).is_some();
        let section = match loaded_table(elf, elf::SHT_DYNAMIC) {
            Some(section) if has_dynsym => section,
            _ => {
                return Err(Error::refused(
                    "the file has no .dynamic or no .dynsym",
                    "Link it with `ld.lld -shared`, and with no script that discards them.",
                ));
            }
        };
        let mut dynamic = Self { section: section.id, entries: Vec::new(), relocations };
        for raw in elf.dynamic_tags() {
            dynamic.entries.push(Entry { tag: raw.d_tag.get(LE), value: raw.d_val.get(LE) });
        }
        if relocations.is_some() && elf.dynamic_value(elf::DT_RELA).is_none() {
            for tag in [elf::DT_RELA, elf::DT_RELASZ, elf::DT_RELAENT, elf::DT_RELACOUNT] {
                dynamic.add_if_missing(elf, tag);
            }
            if bindings.pending().any(|binding| is_read_only(elf, binding.handle.address())) {
                dynamic.add_if_missing(elf, elf::DT_TEXTREL);
            }
        }
        contents.insert(section.id, dynamic.encode(section));
        Ok(dynamic)
    }

    fn add_if_missing(&mut self, elf: &Elf, tag: DynamicTag) {
        if elf.dynamic_value(tag).is_none() {
            self.entries.push(Entry { tag, value: 0 });
        }
    }

    /// Gives the tags their values, now that the layout has placed the tables.
    pub fn write(mut self, elf: &Elf, layout: &Layout, contents: &mut Contents) {
        for entry in &mut self.entries {
            if let Some(relocations) = self.relocations
                && let Some(value) = relocation_value(entry.tag, relocations, layout)
            {
                entry.value = value;
            } else if ADDRESS_TAGS.contains(&entry.tag)
                && let Some(table) = elf.section_at(Address(entry.value), 1)
                && let Some(place) = layout.places.get(&table.id)
            {
                entry.value = place.address.0;
            }
        }
        contents.insert(self.section, self.encode(&elf[self.section]));
    }

    fn encode<'a>(&self, old: &Section) -> Pieces<'a> {
        let mut table = Pieces::default();
        for entry in &self.entries {
            table.put(pod::bytes_of(&entry.encode()));
        }
        let end = Entry { tag: elf::DT_NULL, value: 0 };
        table.put(pod::bytes_of(&end.encode()));
        table.pad_to(old.bytes.len());
        table
    }
}

/// Returns the new value of a tag that describes `.rela.dyn`, and `None` for any other tag.
fn relocation_value(tag: DynamicTag, relocations: Relocations, layout: &Layout) -> Option<u64> {
    let place = layout.places.get(&relocations.section)?;
    match tag {
        elf::DT_RELA => Some(place.address.0),
        elf::DT_RELASZ => Some(place.size as u64),
        elf::DT_RELAENT => Some(size_of::<Rela>() as u64),
        elf::DT_RELACOUNT => Some(relocations.relative as u64),
        _ => None,
    }
}

fn loaded_table<'e, 'a>(elf: &'e Elf<'a>, kind: elf::SectionType) -> Option<&'e Section<'a>> {
    elf.last_section_of(kind).filter(|section| section.is_loaded() && section.size != 0)
}

fn is_read_only(elf: &Elf, address: Address) -> bool {
    elf.section_at(address, 1).is_some_and(|section| !section.flags.contains(elf::SHF_WRITE))
}
