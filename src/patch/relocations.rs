//! The new relocation tables.

use object::{elf, pod};

use super::bindings::Bindings;
use super::contents::Contents;
use super::hide::Renumbering;
use crate::abi::{POINTER_SIZE, R_AMDGPU_ABS64, R_AMDGPU_RELATIVE64};
use crate::bytes::fields::LE;
use crate::bytes::name::Quoted;
use crate::code_object::elf::{Elf, Rela, Section, SectionId};
use crate::code_object::relocation::Relocation;
use crate::code_object::symbols::SymbolTable;
use crate::code_object::{Address, CodeObject};
use crate::diagnostic::{Error, Result};
use crate::loader::Handle;

/// What the dynamic tags must say of `.rela.dyn`.
#[derive(Clone, Copy)]
pub(super) struct Relocations {
    pub section: SectionId,
    /// The table starts with this many `RELATIVE64` relocations.
    pub relative: usize,
}

impl Relocations {
    /// Puts the changed tables into `contents`. Returns `None` if `.rela.dyn` stays as it is.
    pub fn rewrite(
        object: &CodeObject,
        bindings: &Bindings,
        renumbered: &[Renumbering],
        contents: &mut Contents,
    ) -> Result<Option<Self>> {
        let mut new = for_handles(object, bindings);
        if new.is_empty() && renumbered.is_empty() {
            return Ok(None);
        }
        let elf = &object.elf;
        let main = main_table_id(elf);
        let mut main_table = Vec::new();
        for section in elf.sections.iter().filter(|section| section.kind == elf::SHT_RELA) {
            let renumbering = renumbered.iter().find(|table| table.section == section.link);
            if !section.is_applied() && renumbering.is_none() {
                continue;
            }
            let table = carry_over(elf, section, bindings, renumbering)?;
            if section.id == main {
                main_table = table;
            } else if !Relocation::all(section).eq(table.iter().copied()) {
                contents.insert(section.id, encode(table.iter(), table.len()).into());
            }
        }
        main_table.append(&mut new);
        if main_table.is_empty() {
            return Ok(None);
        }
        // `DT_RELACOUNT` counts the relative relocations at the start, so they all go first.
        let relative = main_table.iter().filter(|entry| entry.kind == R_AMDGPU_RELATIVE64);
        let others = main_table.iter().filter(|entry| entry.kind != R_AMDGPU_RELATIVE64);
        let relative_count = relative.clone().count();
        contents.insert(main, encode(relative.chain(others), main_table.len()).into());
        Ok(Some(Self { section: main, relative: relative_count }))
    }
}

/// Picks the table that gets the new relocations. That is the one that `DT_RELA` names, or else the
/// first that the loader applies, or else a new one.
fn main_table_id(elf: &Elf) -> SectionId {
    let tagged = elf.dynamic_value(elf::DT_RELA);
    let mut applied =
        elf.sections.iter().filter(|section| section.is_applied() && section.is_loaded());
    if let Some(section) = applied.clone().find(|section| Some(section.address.0) == tagged) {
        return section.id;
    }
    applied.next().map_or(elf.next_section_id(), |section| section.id)
}

fn encode<'r>(table: impl Iterator<Item = &'r Relocation>, len: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(len * size_of::<Rela>());
    for relocation in table {
        bytes.extend_from_slice(pod::bytes_of(&relocation.encode()));
    }
    bytes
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

/// Returns a table's old entries with new symbol indices, and without the entries in handles that
/// get new contents.
fn carry_over(
    elf: &Elf,
    section: &Section,
    bindings: &Bindings,
    renumbering: Option<&Renumbering>,
) -> Result<Vec<Relocation>> {
    let mut table = Vec::with_capacity(Relocation::all(section).len() + bindings.all.len());
    for relocation in Relocation::all(section) {
        if let Some(binding) = bindings.touching(relocation.address, relocation.len())
            && !binding.is_done
            && section.is_applied()
        {
            refuse_if_partly_outside(relocation, &binding.handle)?;
        } else if let Some(renumbering) = renumbering
            && let Some(&new_index) = renumbering.new_index.get(relocation.symbol as usize)
        {
            table.push(match new_index {
                Some(symbol) => Relocation { symbol, ..relocation },
                None => without_symbol(elf, section, relocation)?,
            });
        } else {
            table.push(relocation);
        }
    }
    Ok(table)
}

/// A relocation in a handle is dropped, which is safe only if it writes nothing else.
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
