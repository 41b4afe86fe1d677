//! The new relocation tables.

use object::{elf, pod};

use super::bindings::{Binding, Bindings};
use super::contents::Contents;
use super::hide::Renumbering;
use crate::abi::{POINTER_SIZE, R_AMDGPU_ABS64};
use crate::bytes::fields::LE;
use crate::code_object::elf::{Elf, Rela, Section, SectionId};
use crate::code_object::relocation::Relocation;
use crate::code_object::symbols::SymbolTable;
use crate::code_object::{Address, CodeObject};
use crate::diagnostic::{Error, Result};
use crate::loader::Handle;
use crate::text::name::Quoted;

pub(super) struct Relocations {
    /// The section of `.rela.dyn`, if there is one.
    pub main: Option<SectionId>,
    /// The entries of `.rela.dyn` as they must be if that table stays in use, each in its old slot.
    edited: Vec<Relocation>,
    /// `--hide` has given its symbols other numbers.
    is_renumbered: bool,
    /// The entries with which the loader fills the handles.
    pub added: Vec<Relocation>,
}

impl Relocations {
    /// Tables other than `.rela.dyn` stay where they are, and go into `contents` if they change.
    pub fn new(
        object: &CodeObject,
        bindings: &Bindings,
        renumbered: &[Renumbering],
        contents: &mut Contents,
    ) -> Result<Self> {
        let elf = &object.elf;
        let added = for_handles(object, bindings);
        let mut relocations =
            Self { main: main_table_id(elf), edited: Vec::new(), is_renumbered: false, added };
        for section in elf.sections.iter().filter(|section| section.kind == elf::SHT_RELA) {
            let renumbering = renumbered.iter().find(|table| table.section == section.link);
            if !section.is_applied() && renumbering.is_none() {
                continue;
            }
            let table = edit(object, section, bindings, renumbering)?;
            if Some(section.id) == relocations.main {
                relocations.edited = table;
                relocations.is_renumbered = renumbering.is_some();
            } else if !Relocation::all(section).eq(table.iter().copied()) {
                contents.insert(section.id, Encoded::in_order(&table).bytes.into());
            }
        }
        Ok(relocations)
    }

    /// Returns `.rela.dyn` as it must be if it stays in use where it is, unless it is that already.
    pub fn main_in_place(&self, elf: &Elf) -> Option<Encoded> {
        if Relocation::all(&elf[self.main?]).eq(self.edited.iter().copied()) {
            return None;
        }
        // Only new symbol numbers are a reason to touch the entries that are in no handle.
        Some(if self.is_renumbered {
            Encoded::relative_first(self.edited.iter())
        } else {
            Encoded::in_order(&self.edited)
        })
    }

    /// Returns one table with all relocations, old and new.
    pub fn whole_table(&self, bindings: &Bindings) -> Encoded {
        let kept = self.edited.iter().filter(|old| replaced_by(bindings, **old).is_none());
        Encoded::relative_first(kept.chain(&self.added))
    }
}

/// The contents of a table.
pub(super) struct Encoded {
    pub bytes: Vec<u8>,
    /// It starts with this many `RELATIVE64` relocations, which `DT_RELACOUNT` counts.
    pub relative: usize,
}

impl Encoded {
    pub fn in_order(table: &[Relocation]) -> Self {
        let mut bytes = Vec::with_capacity(table.len() * size_of::<Rela>());
        for relocation in table {
            bytes.extend_from_slice(pod::bytes_of(&relocation.encode()));
        }
        Self { bytes, relative: table.iter().take_while(|entry| entry.is_relative()).count() }
    }

    fn relative_first<'r>(entries: impl Iterator<Item = &'r Relocation>) -> Self {
        let (mut table, others): (Vec<Relocation>, Vec<Relocation>) =
            entries.partition(|entry| entry.is_relative());
        table.extend(others);
        Self::in_order(&table)
    }
}

/// Picks the table that `DT_RELA` names, or else the first that the loader applies.
fn main_table_id(elf: &Elf) -> Option<SectionId> {
    let tagged = elf.dynamic_value(elf::DT_RELA);
    let mut applied =
        elf.sections.iter().filter(|section| section.is_applied() && section.is_loaded());
    let named = applied.clone().find(|section| Some(section.address.0) == tagged);
    named.or(applied.next()).map(|section| section.id)
}

/// Makes the relocations with which the loader fills the handles.
fn for_handles(object: &CodeObject, bindings: &Bindings) -> Vec<Relocation> {
    let mut table = Vec::with_capacity(bindings.all.len());
    for binding in bindings.pending() {
        let fill = binding.fill(object);
        table.push(Relocation::relative(fill.handle, fill.descriptor));
        let Some(sizes) = fill.sizes else { continue };
        // `.bss` has no bytes to write the sizes into. ROCr rejects an absolute value of 0, which
        // is what `.bss` holds anyway.
        let addend = sizes.to_word();
        if addend != 0
            && let Some(section) = object.elf.section_at(fill.handle, fill.len())
            && section.kind == elf::SHT_NOBITS
        {
            let address = fill.handle.plus(POINTER_SIZE);
            table.push(Relocation { address, kind: R_AMDGPU_ABS64, symbol: 0, addend });
        }
    }
    table
}

/// Returns the binding that gives new contents to the handle into which an old relocation writes.
fn replaced_by<'b, 'a>(bindings: &'b Bindings<'a>, old: Relocation) -> Option<&'b Binding<'a>> {
    bindings.touching(old.address, old.len()).filter(|binding| !binding.is_done)
}

/// Returns a table's entries with new symbol indices. ROCr rejects `R_AMDGPU_NONE`, so an entry in a
/// handle that gets new contents becomes a copy of the handle's new relocation.
fn edit(
    object: &CodeObject,
    section: &Section,
    bindings: &Bindings,
    renumbering: Option<&Renumbering>,
) -> Result<Vec<Relocation>> {
    let mut table = Vec::with_capacity(Relocation::all(section).len());
    for relocation in Relocation::all(section) {
        if section.is_applied()
            && let Some(binding) = replaced_by(bindings, relocation)
        {
            refuse_if_partly_outside(relocation, &binding.handle)?;
            let fill = binding.fill(object);
            table.push(Relocation::relative(fill.handle, fill.descriptor));
        } else if let Some(renumbering) = renumbering
            && let Some(&new_index) = renumbering.new_index.get(relocation.symbol as usize)
        {
            table.push(match new_index {
                Some(symbol) => Relocation { symbol, ..relocation },
                None => without_symbol(&object.elf, section, relocation)?,
            });
        } else {
            table.push(relocation);
        }
    }
    Ok(table)
}

/// A relocation in a handle is replaced, which is safe only if it writes nothing else.
fn refuse_if_partly_outside(relocation: Relocation, handle: &Handle) -> Result<()> {
    let address = relocation.address;
    if address.within(relocation.len(), handle.address(), handle.len()).is_some() {
        return Ok(());
    }
    let cause =
        format!("the relocation at {address} lies partly in handle {}", handle.symbol.quoted());
    Err(Error::refused(cause, "Link the object again."))
}

/// Makes a relative relocation of one whose symbol leaves `.dynsym`. Only a whole pointer allows it.
fn without_symbol(elf: &Elf, section: &Section, relocation: Relocation) -> Result<Relocation> {
    let Relocation { address, kind, symbol, addend } = relocation;
    let symbols = SymbolTable::linked_from(elf, section).unwrap_or_default();
    let gone = &symbols.entries[symbol as usize];
    if kind != R_AMDGPU_ABS64 {
        let name = Quoted(symbols.short_name(gone));
        let cause =
            format!("a relocation of type {} at {address} needs {name} to stay in .dynsym", kind.0);
        return Err(Error::refused(cause, "Compile with -fPIC, or patch without --hide."));
    }
    let target = Address(gone.st_value.get(LE)).displaced(addend);
    Ok(Relocation::relative(address, target))
}
