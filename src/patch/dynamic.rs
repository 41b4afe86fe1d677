//! The dynamic tags of a new `.rela.dyn`. AMD's loader never reads them, but every other ELF tool does.

use object::elf::{self, DynamicTag};
use object::{I64, U64, pod};

use super::bindings::Bindings;
use super::headers::Headers;
use super::relocations::Encoded;
use crate::bytes::fields::LE;
use crate::bytes::pieces::Pieces;
use crate::code_object::Address;
use crate::code_object::elf::{Dyn, Elf, Rela, Section, SectionId};
use crate::diagnostic::{Error, Result};

pub(super) struct Dynamic {
    pub section: SectionId,
    /// The last one is `DT_NULL`.
    tags: Vec<Dyn>,
    old_size: usize,
}

impl Dynamic {
    /// Settles which tags there are, and so the section's size. Their values wait for the layout.
    pub fn new(elf: &Elf, bindings: &Bindings) -> Result<Self> {
        let has_dynsym = loaded_table(elf, elf::SHT_DYNSYM).is_some();
        let Some(section) = loaded_table(elf, elf::SHT_DYNAMIC).filter(|_| has_dynsym) else {
            return Err(Error::refused(
                "the file has no .dynamic or no .dynsym",
                "Link it with `ld.lld -shared`, and with no script that discards them.",
            ));
        };
        let mut added = Vec::new();
        if elf.dynamic_value(elf::DT_RELA).is_none() {
            added.extend([elf::DT_RELA, elf::DT_RELASZ, elf::DT_RELAENT, elf::DT_RELACOUNT]);
            if bindings.pending().any(|binding| is_read_only(elf, binding.handle.address())) {
                added.push(elf::DT_TEXTREL);
            }
            added.retain(|&tag| elf.dynamic_value(tag).is_none());
        }
        added.push(elf::DT_NULL);
        let mut tags = elf.dynamic_tags().to_vec();
        tags.extend(added.into_iter().map(without_value));
        Ok(Self { section: section.id, tags, old_size: section.bytes.len() })
    }

    pub fn size(&self) -> usize {
        size_of_val(&self.tags[..]).max(self.old_size)
    }

    pub fn fits_in_place(&self) -> bool {
        self.size() == self.old_size
    }

    /// Returns the section's contents, with tags for the relocations in section `id`.
    pub fn describing<'a>(&self, headers: &Headers, id: SectionId, table: &Encoded) -> Pieces<'a> {
        let mut tags = self.tags.clone();
        for tag in &mut tags {
            let value = match tag.d_tag.get(LE) {
                elf::DT_RELA => headers.sections[id.0].sh_addr.get(LE),
                elf::DT_RELASZ => table.bytes.len() as u64,
                elf::DT_RELAENT => size_of::<Rela>() as u64,
                elf::DT_RELACOUNT => table.relative as u64,
                _ => continue,
            };
            tag.d_val.set(LE, value);
        }
        let mut contents = Pieces::default();
        contents.put(pod::bytes_of_slice(&tags));
        contents.pad_to(self.size());
        contents
    }
}

fn without_value(tag: DynamicTag) -> Dyn {
    Dyn { d_tag: I64::new(LE, tag), d_val: U64::new(LE, 0) }
}

fn loaded_table<'e, 'a>(elf: &'e Elf<'a>, kind: elf::SectionType) -> Option<&'e Section<'a>> {
    elf.last_section_of(kind).filter(|section| section.is_loaded() && section.size != 0)
}

fn is_read_only(elf: &Elf, address: Address) -> bool {
    elf.section_at(address, 1).is_some_and(|section| !section.flags.contains(elf::SHF_WRITE))
}
