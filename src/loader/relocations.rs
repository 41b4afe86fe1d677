//! ROCr's relocation of the image.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use hashbrown::HashSet;
use object::elf;

use super::image::{Image, Store, Stores, loaded_address};
use crate::abi::{
    R_AMDGPU_ABS32, R_AMDGPU_ABS32_HI, R_AMDGPU_ABS32_LO, R_AMDGPU_ABS64, R_AMDGPU_RELATIVE64,
    STT_AMDGPU_HSA_KERNEL,
};
use crate::bytes::fields::LE;
use crate::bytes::name::Quoted;
use crate::code_object::elf::{Section, Sym};
use crate::code_object::relocation::Relocation;
use crate::code_object::symbols::{SymbolTable, is_defined};
use crate::code_object::{Address, CodeObject};
use crate::diagnostic::{Blocks, Fault, Subject, fault};

pub(super) fn apply(object: &CodeObject, image: &mut Image, faults: &mut Vec<Fault>) {
    let mut relocator = Relocator { object, image, faults, undefined: HashSet::new() };
    let mut stores = Vec::new();
    for section in &object.elf.sections {
        if let Some(fault) = ignored_table(section) {
            relocator.faults.push(fault);
        } else if section.is_applied()
            && let Some(symbols) = SymbolTable::linked_from(&object.elf, section)
        {
            stores.reserve(Relocation::all(section).len());
            for relocation in Relocation::all(section) {
                match relocator.store(relocation, symbols, stores.len() as u32) {
                    Ok(store) => stores.push(store),
                    Err(fault) => relocator.faults.push(fault),
                }
            }
        }
    }
    image.stores = Stores::new(stores);
}

fn ignored_table(section: &Section) -> Option<Fault> {
    let (kind, blocks) = match section.kind {
        _ if !section.is_loaded() || section.size == 0 => return None,
        // These stand beside `.rela.dyn`. The others stand in its place.
        elf::SHT_RELR | elf::SHT_ANDROID_RELR => ("RELR relocations", Blocks::Nothing),
        elf::SHT_REL => ("REL relocations", Blocks::Binding),
        elf::SHT_ANDROID_REL | elf::SHT_ANDROID_RELA => ("Android relocations", Blocks::Binding),
        elf::SHT_RELA if !section.is_applied() => {
            ("relocations, whose sh_info is not 0,", Blocks::Binding)
        }
        _ => return None,
    };
    let fault = fault!(RelocationTable, "the loader ignores the {kind} in {}", section.quoted());
    Some(fault.blocking_at_most(blocks))
}

struct Relocator<'r, 'a> {
    object: &'r CodeObject<'a>,
    image: &'r Image<'a>,
    faults: &'r mut Vec<Fault>,
    /// The names that have been reported as undefined.
    undefined: HashSet<&'a [u8]>,
}

impl<'a> Relocator<'_, 'a> {
    fn store(
        &mut self,
        relocation: Relocation,
        symbols: SymbolTable<'a>,
        order: u32,
    ) -> Result<Store, Fault> {
        let Relocation { address, kind, symbol, addend } = relocation;
        if !matches!(
            kind,
            R_AMDGPU_ABS32_LO
                | R_AMDGPU_ABS32_HI
                | R_AMDGPU_ABS32
                | R_AMDGPU_ABS64
                | R_AMDGPU_RELATIVE64
        ) {
            return Err(fault!(RelocationType, "the relocation at {address} has type {}", kind.0));
        }
        self.check_target(address, relocation.len())?;
        let symbol = symbols.entries.get(symbol as usize).ok_or_else(|| {
            fault!(
                RelocationBounds,
                "the relocation at {address} uses symbol {symbol}, which does not exist"
            )
        })?;
        // ROCr looks up a symbol without a type by its name, even if it is symbol 0.
        if symbol.st_type() == elf::STT_NOTYPE
            && symbol.st_name.get(LE) as usize >= symbols.strings.len()
        {
            return Err(fault!(
                SymbolInvalid,
                "the relocation at {address} uses a symbol whose name is out of bounds"
            ));
        }
        // ROCr resolves the symbol first, even for a type that has no use for it.
        let place = self.resolve(symbol, address)?;
        let (value, is_pointer) = match place {
            _ if kind == R_AMDGPU_RELATIVE64 => (loaded_address(Address(addend)), true),
            Some(place) => (loaded_address(place.displaced(addend)), kind == R_AMDGPU_ABS64),
            None if relocation.symbol != 0 => {
                (self.external(symbols, symbol).wrapping_add(addend), false)
            }
            None if addend != 0 => (addend, false),
            None => {
                return Err(fault!(
                    RelocationType,
                    "the absolute relocation at {address} has the value 0"
                ));
            }
        };
        let value = if kind == R_AMDGPU_ABS32_HI { value >> 32 } else { value };
        Ok(Store { address, value, order, len: relocation.len() as u8, is_pointer })
    }

    fn check_target(&self, address: Address, len: u64) -> Result<(), Fault> {
        let object = self.object;
        let section = object.elf.section_at(address, len);
        if !self.image.contains(address, len) || section.is_none_or(|s| object.is_table(s)) {
            return Err(fault!(
                RelocationBounds,
                "the relocation at {address} is outside the code and data"
            ));
        }
        match object.descriptor_touching(address, len) {
            Some(id) => {
                let name = object.symbols[id].quoted();
                Err(fault!(
                    RelocationBounds,
                    "the relocation at {address} writes into descriptor {name}"
                ))
            }
            None => Ok(()),
        }
    }

    /// `None` for a symbol that ROCr would look for outside this object.
    fn resolve(&self, symbol: &Sym, relocation: Address) -> Result<Option<Address>, Fault> {
        let place = Address(symbol.st_value.get(LE));
        match symbol.st_type() {
            elf::STT_NOTYPE => Ok(None),
            elf::STT_OBJECT | elf::STT_FUNC | STT_AMDGPU_HSA_KERNEL if !is_defined(symbol) => {
                Ok(None)
            }
            elf::STT_OBJECT | elf::STT_FUNC | STT_AMDGPU_HSA_KERNEL => {
                self.image.contains(place, 1).then_some(Some(place)).ok_or_else(|| {
                    fault!(
                        RelocationBounds,
                        "the relocation at {relocation} uses a symbol outside the image"
                    )
                })
            }
            other => Err(fault!(
                RelocationType,
                "the relocation at {relocation} uses a symbol of type {other}"
            )),
        }
    }

    /// Reports a symbol that the program would have to define, and makes up its address.
    fn external(&mut self, symbols: SymbolTable<'a>, symbol: &Sym) -> u64 {
        let name = symbols.short_name(symbol);
        if self.undefined.insert(name) {
            let why = if is_defined(symbol) { "has no type, and so counts as" } else { "is" };
            self.faults.push(
                fault!(
                    SymbolUndefined,
                    "a relocation uses symbol {}, which {why} undefined",
                    Quoted(name)
                )
                .about(Subject::Symbol(name.into())),
            );
        }
        BuildHasherDefault::<DefaultHasher>::new().hash_one(name)
    }
}
