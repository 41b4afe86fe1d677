//! Symbol tables, and an index by name of the symbols that can be variables or descriptors.

use std::cmp::Ordering;
use std::hash::BuildHasher;

use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashTable};
use object::elf::{self, SymbolType};

use super::address::Address;
use super::elf::{Elf, Section, Sym};
use crate::abi::STT_AMDGPU_HSA_KERNEL;
use crate::bytes::fields::{LE, c_string, records, short_c_string};
use crate::diagnostic::{Fault, Subject, fault};
use crate::resources::limits::MAX_NAME_REUSE;
use crate::text::name::Quoted;

#[derive(Clone, Copy)]
pub(crate) struct Symbol<'a> {
    /// The name is empty if it lies outside the string table.
    pub name: &'a [u8],
    pub raw: &'a Sym,
}

impl<'a> Symbol<'a> {
    pub fn quoted(&self) -> Quoted<'a> {
        Quoted(self.name)
    }

    pub fn address(&self) -> Address {
        Address(self.raw.st_value.get(LE))
    }

    pub fn size(&self) -> u64 {
        self.raw.st_size.get(LE)
    }

    pub fn kind(&self) -> SymbolType {
        self.raw.st_type()
    }

    pub fn is_local(&self) -> bool {
        self.raw.st_bind() == elf::STB_LOCAL
    }

    pub fn is_defined(&self) -> bool {
        is_defined(self.raw)
    }

    /// Whether ROCr enters it into the executable, where the runtime can look it up.
    pub fn is_registered(&self) -> bool {
        is_registered(self.raw)
    }

    pub fn section<'e>(&self, elf: &'e Elf<'a>) -> Option<&'e Section<'a>> {
        elf.section_of(self.raw)
    }

    /// Among symbols of one name, a lookup finds the one with the highest rank.
    fn rank(&self) -> u8 {
        u8::from(self.is_defined()) * 2 + u8::from(self.is_registered())
    }
}

impl From<&Symbol<'_>> for Subject {
    fn from(symbol: &Symbol) -> Self {
        Self::Symbol(symbol.name.into())
    }
}

pub(crate) fn is_defined(raw: &Sym) -> bool {
    raw.st_shndx.get(LE) != elf::SHN_UNDEF
}

pub(crate) fn is_registered(raw: &Sym) -> bool {
    match raw.st_type() {
        STT_AMDGPU_HSA_KERNEL => true,
        elf::STT_OBJECT | elf::STT_COMMON => raw.st_bind() != elf::STB_LOCAL,
        _ => false,
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct SymbolTable<'a> {
    pub entries: &'a [Sym],
    pub strings: &'a [u8],
}

impl<'a> SymbolTable<'a> {
    pub fn new(elf: &Elf<'a>, section: &Section<'a>) -> Self {
        let strings = elf.section(section.link).map_or(&[][..], |strings| strings.bytes);
        Self { entries: records(section.bytes), strings }
    }

    /// The table that a relocation section links to.
    pub fn linked_from(elf: &Elf<'a>, section: &Section<'a>) -> Option<Self> {
        let table = elf.section(section.link).filter(|s| s.is_symbol_table())?;
        Some(Self::new(elf, table))
    }

    /// The wanted symbols with their names, in table order.
    pub fn select(self, wanted: impl Fn(&Sym) -> bool) -> Result<Vec<Symbol<'a>>, Fault> {
        let table_bytes = self.strings.len().saturating_add(size_of_val(self.entries));
        let mut budget = table_bytes.saturating_mul(MAX_NAME_REUSE);
        let mut symbols = Vec::with_capacity(self.entries.len());
        for raw in self.entries.iter().filter(|raw| wanted(raw)) {
            let offset = raw.st_name.get(LE) as usize;
            let name = c_string(self.strings, offset);
            // A name without an end makes the search read the rest of the string table.
            let scanned = match name {
                Some(name) => name.len(),
                None => self.strings.len().saturating_sub(offset),
            };
            if scanned > budget {
                return Err(fault!(
                    LimitExceeded,
                    "the symbols' names add up to more than the limit of {MAX_NAME_REUSE} times \
                     the size of their tables"
                ));
            }
            budget -= scanned;
            symbols.push(Symbol { name: name.unwrap_or_default(), raw });
        }
        Ok(symbols)
    }

    pub fn is_named(self, raw: &Sym, name: &[u8]) -> bool {
        let rest = self.strings.get(raw.st_name.get(LE) as usize..).unwrap_or_default();
        matches!(rest.strip_prefix(name), Some([0, ..]))
    }

    /// The start of a symbol's name, for a message.
    pub fn short_name(self, raw: &Sym) -> &'a [u8] {
        short_c_string(self.strings, raw.st_name.get(LE) as usize).unwrap_or_default()
    }
}

/// An index into `Symbols::all`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SymbolId(u32);

pub(crate) struct Symbols<'a> {
    /// This is `.symtab`, or `.dynsym` in a stripped file.
    pub table: SymbolTable<'a>,
    /// The symbols of `table` that can be variables or descriptors.
    pub all: Vec<Symbol<'a>>,
    /// In ascending order, the symbols that a lookup finds although another has as good a claim.
    pub ambiguous: Vec<SymbolId>,
    by_name: HashTable<SymbolId>,
    hasher: DefaultHashBuilder,
}

impl<'a> Symbols<'a> {
    pub fn index(elf: &Elf<'a>, code_object_version: u8) -> Result<Self, Fault> {
        let table = main_table(elf);
        let all = table.select(|raw| may_be_variable_or_descriptor(raw, code_object_version))?;

        let hasher = DefaultHashBuilder::default();
        let mut by_name = HashTable::with_capacity(all.len());
        let mut ambiguous = Vec::new();
        for (id, symbol) in (0..).map(SymbolId).zip(&all) {
            let is_same = |&other: &SymbolId| all[other.0 as usize].name == symbol.name;
            let rehash = |&other: &SymbolId| hasher.hash_one(all[other.0 as usize].name);
            match by_name.entry(hasher.hash_one(symbol.name), is_same, rehash) {
                Entry::Vacant(slot) => {
                    slot.insert(id);
                }
                Entry::Occupied(mut slot) => {
                    let known = slot.get_mut();
                    match symbol.rank().cmp(&all[known.0 as usize].rank()) {
                        Ordering::Greater => *known = id,
                        Ordering::Equal => ambiguous.push(*known),
                        Ordering::Less => {}
                    }
                }
            }
        }
        ambiguous.sort_unstable();
        ambiguous.dedup();
        Ok(Self { table, all, ambiguous, by_name, hasher })
    }

    /// The defined symbol of that name. A global one comes before a local one.
    pub fn find(&self, name: &[u8]) -> Option<SymbolId> {
        if name.is_empty() {
            return None;
        }
        let is_same = |&id: &SymbolId| self[id].name == name;
        let id = *self.by_name.find(self.hasher.hash_one(name), is_same)?;
        self[id].is_defined().then_some(id)
    }

    pub fn is_ambiguous(&self, id: SymbolId) -> bool {
        self.ambiguous.binary_search(&id).is_ok()
    }

    pub fn with_ids(&self) -> impl Iterator<Item = (SymbolId, &Symbol<'a>)> {
        (0..).map(SymbolId).zip(&self.all)
    }
}

fn main_table<'a>(elf: &Elf<'a>) -> SymbolTable<'a> {
    for kind in [elf::SHT_SYMTAB, elf::SHT_DYNSYM] {
        if let Some(section) = elf.last_section_of(kind) {
            return SymbolTable::new(elf, section);
        }
    }
    SymbolTable::default()
}

fn may_be_variable_or_descriptor(raw: &Sym, code_object_version: u8) -> bool {
    match raw.st_type() {
        elf::STT_OBJECT | elf::STT_COMMON | STT_AMDGPU_HSA_KERNEL => true,
        // A variable in assembly may have `.size` but no `.type`.
        elf::STT_NOTYPE => raw.st_size.get(LE) != 0,
        // In version 2, a hidden kernel has the type of a function.
        elf::STT_FUNC => code_object_version == 2,
        _ => false,
    }
}

impl<'a> std::ops::Index<SymbolId> for Symbols<'a> {
    type Output = Symbol<'a>;

    fn index(&self, id: SymbolId) -> &Symbol<'a> {
        &self.all[id.0 as usize]
    }
}
