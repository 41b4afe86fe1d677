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

pub(super) struct Dynamic {
    section: SectionId,
    tags: Vec<(DynamicTag, u64)>,
    relocations: Option<Relocations>,
}

impl Dynamic {
    /// Settles which tags there are, and reserves their room. Their values wait for the layout.
    pub fn new(
        object: &CodeObject,
        bindings: &Bindings,
        relocations: Option<Relocations>,
        contents: &mut Contents,
    ) -> Result<Self> {
        let elf = &object.elf;
        let loaded = |kind: elf::SectionType| {
            elf.last_section_of(kind).filter(|s| s.is_loaded() && s.size != 0)
        };
        let section = loaded(elf::SHT_DYNSYM).and(loaded(elf::SHT_DYNAMIC)).ok_or_else(|| {
            Error::refused(
                "the file has no .dynamic or no .dynsym",
                "Link it with `ld.lld -shared`, and with no script that discards them.",
            )
        })?;
        let tags = elf.dynamic_tags().iter().map(|tag| (tag.d_tag.get(LE), tag.d_val.get(LE)));
        let mut dynamic = Self { section: section.id, tags: tags.collect(), relocations };
        if relocations.is_some() && elf.dynamic_value(elf::DT_RELA).is_none() {
            let is_read_only = |address: Address| {
                elf.section_at(address, 1)
                    .is_some_and(|section| !section.flags.contains(elf::SHF_WRITE))
            };
            let has_text_relocation =
                bindings.open().any(|binding| is_read_only(binding.handle.address()));
            let added = [elf::DT_RELA, elf::DT_RELASZ, elf::DT_RELAENT, elf::DT_RELACOUNT];
            for tag in added.into_iter().chain(has_text_relocation.then_some(elf::DT_TEXTREL)) {
                if elf.dynamic_value(tag).is_none() {
                    dynamic.tags.push((tag, 0));
                }
            }
        }
        contents.insert(section.id, dynamic.encode(section));
        Ok(dynamic)
    }

    pub fn write(mut self, elf: &Elf, layout: &Layout, contents: &mut Contents) {
        let relocations = self
            .relocations
            .and_then(|table| Some((layout.places.get(&table.section)?, table.relative)));
        for (tag, value) in &mut self.tags {
            *value = match (*tag, relocations) {
                (elf::DT_RELA, Some((place, _))) => place.address.0,
                (elf::DT_RELASZ, Some((place, _))) => place.size as u64,
                (elf::DT_RELAENT, Some(_)) => size_of::<Rela>() as u64,
                (elf::DT_RELACOUNT, Some((_, relative))) => relative as u64,
                (tag, _) if ADDRESS_TAGS.contains(&tag) => (elf.section_at(Address(*value), 1))
                    .and_then(|table| layout.places.get(&table.id))
                    .map_or(*value, |place| place.address.0),
                _ => *value,
            };
        }
        contents.insert(self.section, self.encode(&elf[self.section]));
    }

    fn encode<'a>(&self, old: &Section) -> Pieces<'a> {
        let mut table = Pieces::default();
        for &(tag, value) in self.tags.iter().chain([&(elf::DT_NULL, 0)]) {
            table.put(pod::bytes_of(&Dyn { d_tag: I64::new(LE, tag), d_val: U64::new(LE, value) }));
        }
        table.pad_to(old.bytes.len());
        table
    }
}
