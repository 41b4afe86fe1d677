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

/// What the dynamic tags must say of `.rela.dyn`.
#[derive(Clone, Copy)]
pub(super) struct Relocations {
    pub section: SectionId,
    /// How many `RELATIVE64` it starts with.
    pub relative: usize,
}

impl Relocations {
    /// `None` if `.rela.dyn` stays as it is.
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
        let applied =
            || elf.sections.iter().filter(|section| section.is_applied() && section.is_loaded());
        let tagged = applied().find(|s| Some(s.address.0) == elf.dynamic_value(elf::DT_RELA));
        let main =
            tagged.or_else(|| applied().next()).map_or(elf.next_section_id(), |section| section.id);
        let mut main_table = Vec::new();
        for section in elf.sections.iter().filter(|section| section.kind == elf::SHT_RELA) {
            let renumbering = renumbered.iter().find(|table| table.section == section.link);
            if section.is_applied() || renumbering.is_some() {
                let table = carry_over(elf, section, bindings, renumbering)?;
                if section.id == main {
                    main_table = table;
                } else if !Relocation::all(section).eq(table.iter().copied()) {
                    contents.insert(section.id, encode(table.iter(), table.len()).into());
                }
            }
        }
        main_table.append(&mut new);
        if main_table.is_empty() {
            return Ok(None);
        }
        let is_relative = |relocation: &&Relocation| relocation.kind == R_AMDGPU_RELATIVE64;
        let ordered = main_table
            .iter()
            .filter(is_relative)
            .chain(main_table.iter().filter(|r| !is_relative(r)));
        contents.insert(main, encode(ordered, main_table.len()).into());
        Ok(Some(Self { section: main, relative: main_table.iter().filter(is_relative).count() }))
    }
}

fn encode<'r>(table: impl Iterator<Item = &'r Relocation>, len: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(len * size_of::<Rela>());
    table.for_each(|relocation| bytes.extend_from_slice(pod::bytes_of(&relocation.encode())));
    bytes
}

fn for_handles(object: &CodeObject, bindings: &Bindings) -> Vec<Relocation> {
    let mut table = Vec::with_capacity(bindings.all.len());
    for fill in bindings.open().map(|binding| binding.fill(object)) {
        table.push(Relocation::relative(fill.handle, fill.descriptor));
        // `.bss` has no bytes to write the sizes into. ROCr rejects an absolute value of 0, which
        // is what `.bss` holds anyway.
        if let Some(addend @ 1..) = fill.sizes.map(|sizes| sizes.to_word())
            && object
                .elf
                .section_at(fill.handle, fill.len())
                .is_some_and(|s| s.kind == elf::SHT_NOBITS)
        {
            let address = fill.handle.plus(POINTER_SIZE);
            table.push(Relocation { address, kind: R_AMDGPU_ABS64, symbol: 0, addend });
        }
    }
    table
}

/// A table's old entries, without those in handles that get new contents, and with new symbol indices.
fn carry_over(
    elf: &Elf,
    section: &Section,
    bindings: &Bindings,
    renumbering: Option<&Renumbering>,
) -> Result<Vec<Relocation>> {
    let mut table = Vec::with_capacity(Relocation::all(section).len() + bindings.all.len());
    for relocation in Relocation::all(section) {
        let Relocation { address, kind, symbol, addend } = relocation;
        let binding = bindings
            .touching(address, relocation.len())
            .filter(|b| !b.is_done && section.is_applied());
        if let Some(handle) = binding.map(|binding| &binding.handle) {
            if address.within(relocation.len(), handle.address(), handle.len()).is_none() {
                let cause = format!(
                    "the relocation at {address} lies partly in handle {}",
                    handle.symbol.quoted()
                );
                return Err(Error::refused(cause, "Link the object again."));
            }
            continue;
        }
        table.push(match renumbering.and_then(|table| table.new_index.get(symbol as usize)) {
            None => relocation,
            Some(&Some(symbol)) => Relocation { symbol, ..relocation },
            Some(None) => {
                let symbols = SymbolTable::linked_from(elf, section).unwrap_or_default();
                let gone = &symbols.entries[symbol as usize];
                if kind != R_AMDGPU_ABS64 {
                    let name = Quoted(symbols.short_name(gone));
                    let cause = format!(
                        "a relocation of type {} at {address} needs {name} to stay in .dynsym",
                        kind.0
                    );
                    return Err(Error::refused(
                        cause,
                        "Compile with -fPIC, or patch without --hide.",
                    ));
                }
                Relocation::relative(address, Address(gone.st_value.get(LE)).displaced(addend))
            }
        });
    }
    Ok(table)
}
