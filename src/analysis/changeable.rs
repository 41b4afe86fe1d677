//! Which of an object's loaded bytes a patch may change. Every other byte stays at its address.
//!
//! The handles are not among them, because they must hold just what the runtime would write there.

use std::cell::OnceCell;
use std::ops::Range;

use object::elf;

use super::memory::Side;
use crate::code_object::elf::{FileHeader, Rela, Section};
use crate::code_object::relocation::Relocation;
use crate::code_object::{Address, CodeObject};
use crate::loader::{Fill, Stores};

pub(super) struct Changeable<'c> {
    original: &'c CodeObject<'c>,
    /// The headers and the metadata's note records, in ascending order.
    records: Vec<Range<Address>>,
    /// What the fills write. It is needed only if an old relocation has changed.
    handles: OnceCell<Stores>,
    fills: &'c [Fill],
    /// Symbols have left `.dynsym`, which is what `--hide` does.
    has_hidden_symbols: bool,
}

impl<'c> Changeable<'c> {
    pub fn new(original: Side<'c, '_>, patched: &CodeObject) -> Self {
        let object = &original.loaded.object;
        let mut records = Vec::new();
        for header in [0..size_of::<FileHeader>(), object.elf.program_table.clone()] {
            records.extend(original.loaded.image.addresses_of(&header));
        }
        for chain in &object.notes {
            let section = chain.section.map(|id| &object.elf[id]);
            let Some(section) = section.filter(|section| section.is_loaded()) else { continue };
            for document in object.documents_in(chain) {
                let file = &document.note.file;
                let start = section.address.plus((file.start - section.file.start) as u64);
                records.push(start..start.plus(file.len() as u64).min(section.end()));
            }
        }
        records.sort_by_key(|record| record.start);
        Self {
            original: object,
            records,
            handles: OnceCell::new(),
            fills: original.fills,
            has_hidden_symbols: size_of_dynsym(patched) < size_of_dynsym(object),
        }
    }

    /// If the byte at this address may change, returns the end of the thing that it is a part of.
    pub fn end_at(&self, at: Address) -> Option<Address> {
        let following = self.records.partition_point(|record| record.start <= at);
        if let Some(record) = self.records[..following].last().filter(|record| at < record.end) {
            return Some(record.end);
        }
        let section = self.original.elf.section_at(at, 1)?;
        if self.has_all_of(section) {
            return Some(section.end());
        }
        self.end_of_relocation_in_handle(section, at)
    }

    pub fn has_all_of(&self, section: &Section) -> bool {
        match section.kind {
            elf::SHT_DYNAMIC => true,
            // Relocations name symbols by their numbers, which change with the table.
            elf::SHT_DYNSYM
            | elf::SHT_HASH
            | elf::SHT_GNU_HASH
            | elf::SHT_GNU_VERSYM
            | elf::SHT_RELA => self.has_hidden_symbols,
            _ => false,
        }
    }

    fn end_of_relocation_in_handle(&self, table: &Section, at: Address) -> Option<Address> {
        const SIZE: u64 = size_of::<Rela>() as u64;
        if !table.is_applied() {
            return None;
        }
        let index = (at.0 - table.address.0) / SIZE;
        let relocation = Relocation::at(table, index as usize)?;
        let handles = self.handles.get_or_init(|| Fill::stores(self.fills));
        let is_in_handle = handles.writes_any(relocation.address, relocation.len());
        is_in_handle.then(|| table.address.plus((index + 1) * SIZE))
    }
}

fn size_of_dynsym(object: &CodeObject) -> u64 {
    object.elf.last_section_of(elf::SHT_DYNSYM).map_or(0, |section| section.size)
}
