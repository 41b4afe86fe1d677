//! ROCr's relocation of the image.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use hashbrown::HashSet;
use object::elf;

use super::image::Image;
use super::stores::{Store, Stores, loaded_address};
use crate::abi::{
    R_AMDGPU_ABS32, R_AMDGPU_ABS32_HI, R_AMDGPU_ABS32_LO, R_AMDGPU_ABS64, R_AMDGPU_RELATIVE64,
    STT_AMDGPU_HSA_KERNEL,
};
use crate::bytes::fields::LE;
use crate::code_object::elf::{Section, Sym};
use crate::code_object::relocation::Relocation;
use crate::code_object::symbols::{SymbolTable, is_defined};
use crate::code_object::{Address, CodeObject};
use crate::diagnostic::{Blocks, Fault, Subject, fault};
use crate::text::name::Quoted;

pub(super) fn apply(object: &CodeObject, image: &mut Image, faults: &mut Vec<Fault>) {
    let mut relocator = Relocator { object, image, faults, undefined: HashSet::new() };
    let mut stores = Vec::new();
    for section in &object.elf.sections {
        if let Some(fault) = ignored_table(section) {
            relocator.faults.push(fault);
            continue;
        }
        if !section.is_applied() {
            continue;
        }
        let Some(symbols) = SymbolTable::linked_from(&object.elf, section) else { continue };
        stores.reserve(Relocation::all(section).len());
        for relocation in Relocation::all(section) {
            match relocator.store(relocation, symbols, stores.len() as u32) {
                Ok(store) => stores.push(store),
                Err(fault) => relocator.faults.push(fault),
            }
        }
    }
    image.stores = Stores::new(stores);
}

/// Returns a fault if the section holds relocations in a form that ROCr does not apply.
fn ignored_table(section: &Section) -> Option<Fault> {
    if !section.is_loaded() || section.size == 0 {
        return None;
    }
    let kind = match section.kind {
        elf::SHT_RELR | elf::SHT_ANDROID_RELR => "RELR relocations",
        elf::SHT_REL => "REL relocations",
        elf::SHT_ANDROID_REL | elf::SHT_ANDROID_RELA => "Android relocations",
        elf::SHT_RELA if !section.is_applied() => "relocations, whose sh_info is not 0,",
        _ => return None,
    };
    // A RELR table stands beside `.rela.dyn`. The other kinds stand in its place.
    let is_relr = matches!(section.kind, elf::SHT_RELR | elf::SHT_ANDROID_RELR);
    let blocks = if is_relr { Blocks::Nothing } else { Blocks::Binding };
    let fault = fault!(RelocationTable, "the loader ignores the {kind} in {}", section.quoted());
    Some(fault.blocking_at_most(blocks))
}

/// What a relocation computes.
struct Value {
    bits: u64,
    /// The bits are a whole pointer into the image.
    is_pointer: bool,
}

struct Relocator<'r, 'a> {
    object: &'r CodeObject<'a>,
    image: &'r Image<'a>,
    faults: &'r mut Vec<Fault>,
    /// These names have been reported as undefined already.
    undefined: HashSet<&'a [u8]>,
}

impl<'a> Relocator<'_, 'a> {
    /// Works out what ROCr writes for one relocation, or why it rejects the relocation.
    fn store(
        &mut self,
        relocation: Relocation,
        symbols: SymbolTable<'a>,
        order: u32,
    ) -> Result<Store, Fault> {
        let Relocation { address, kind, symbol, .. } = relocation;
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
        let Some(symbol) = symbols.entries.get(symbol as usize) else {
            return Err(fault!(
                RelocationBounds,
                "the relocation at {address} uses symbol {symbol}, which does not exist"
            ));
        };
        // ROCr looks up a symbol without a type by its name, even if it is symbol 0.
        if symbol.st_type() == elf::STT_NOTYPE
            && symbol.st_name.get(LE) as usize >= symbols.strings.len()
        {
            return Err(fault!(
                SymbolInvalid,
                "the relocation at {address} uses a symbol whose name is out of bounds"
            ));
        }
        let Value { bits, is_pointer } = self.value(relocation, symbols, symbol)?;
        let value = if kind == R_AMDGPU_ABS32_HI { bits >> 32 } else { bits };
        Ok(Store { address, value, order, len: relocation.len() as u8, is_pointer })
    }

    fn value(
        &mut self,
        relocation: Relocation,
        symbols: SymbolTable<'a>,
        symbol: &Sym,
    ) -> Result<Value, Fault> {
        let Relocation { address, kind, addend, .. } = relocation;
        // ROCr resolves the symbol first, even for a type that has no use for it.
        let definition = self.resolve(symbol, address)?;
        if kind == R_AMDGPU_RELATIVE64 {
            return Ok(Value { bits: loaded_address(Address(addend)), is_pointer: true });
        }
        if let Some(definition) = definition {
            let bits = loaded_address(definition.displaced(addend));
            return Ok(Value { bits, is_pointer: kind == R_AMDGPU_ABS64 });
        }
        if relocation.symbol != 0 {
            let bits = self.external(symbols, symbol).wrapping_add(addend);
            return Ok(Value { bits, is_pointer: false });
        }
        if addend == 0 {
            return Err(fault!(
                RelocationType,
                "the absolute relocation at {address} has the value 0"
            ));
        }
        Ok(Value { bits: addend, is_pointer: false })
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

    /// Returns the symbol's address, or `None` if ROCr would look for it outside this object.
    fn resolve(&self, symbol: &Sym, relocation: Address) -> Result<Option<Address>, Fault> {
        match symbol.st_type() {
            elf::STT_NOTYPE => Ok(None),
            elf::STT_OBJECT | elf::STT_FUNC | STT_AMDGPU_HSA_KERNEL => {
                if !is_defined(symbol) {
                    return Ok(None);
                }
                let address = Address(symbol.st_value.get(LE));
                if !self.image.contains(address, 1) {
                    return Err(fault!(
                        RelocationBounds,
                        "the relocation at {relocation} uses a symbol outside the image"
                    ));
                }
                Ok(Some(address))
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
            let quoted = Quoted(name);
            let fault =
                fault!(SymbolUndefined, "a relocation uses symbol {quoted}, which {why} undefined");
            self.faults.push(fault.about(Subject::Symbol(name.into())));
        }
        BuildHasherDefault::<DefaultHasher>::new().hash_one(name)
    }
}
