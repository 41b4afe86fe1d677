//! ROCr's registration of variables and kernels.

use object::elf;

use super::image::Image;
use crate::abi::STT_AMDGPU_HSA_KERNEL;
use crate::code_object::CodeObject;
use crate::code_object::elf::Sym;
use crate::code_object::symbols::{Symbol, SymbolTable, is_defined, is_registered};
use crate::diagnostic::{Fault, fault};

pub(super) fn check(object: &CodeObject, image: &Image, faults: &mut Vec<Fault>) {
    for symbol in &object.symbols.all {
        if symbol.is_registered()
            && let Some(fault) = registration_fault(object, image, symbol)
        {
            faults.push(fault.about(symbol));
        }
    }
    for &id in &object.symbols.ambiguous {
        let symbol = &object.symbols[id];
        if symbol.is_registered() && symbol.is_defined() {
            let fault = fault!(SymbolDuplicate, "symbol {} is defined twice", symbol.quoted());
            faults.push(fault.about(symbol));
        }
    }
}

fn registration_fault(object: &CodeObject, image: &Image, symbol: &Symbol) -> Option<Fault> {
    let name = symbol.quoted();
    if !symbol.is_defined() || symbol.kind() == elf::STT_COMMON {
        return Some(fault!(SymbolUndefined, "symbol {name} is undefined"));
    }
    let problem = definition_problem(object, image, symbol)?;
    Some(fault!(SymbolInvalid, "symbol {name} at {} {problem}", symbol.address()))
}

fn definition_problem(object: &CodeObject, image: &Image, symbol: &Symbol) -> Option<&'static str> {
    if symbol.name.is_empty() {
        return Some("has no name within the string table");
    }
    let Some(section) = symbol.section(&object.elf) else {
        return Some("is in no section");
    };
    // ROCr asserts this even of an empty variable at the very end.
    if !image.contains(symbol.address(), 1) {
        return Some("lies outside the image");
    }
    if section.is_loaded() && section.offset_of(symbol.address(), 0).is_none() {
        return Some("lies outside its section");
    }
    if symbol.kind() == STT_AMDGPU_HSA_KERNEL && (object.version > 2 || !section.is_code()) {
        return Some("is marked as a version 2 kernel, but is none");
    }
    // ROCr asserts that the alignment fits in 32 bits.
    if section.align >= u32::MAX.into() {
        return Some("is in a section aligned to 4 GiB or more");
    }
    None
}

/// The runtime finds a variable or descriptor in `.symtab`, and device code finds it in `.dynsym`,
/// so the two tables must give it the same address.
pub(super) fn compare_tables(object: &CodeObject, faults: &mut Vec<Fault>) -> Result<(), Fault> {
    let Some(dynsym) = object.elf.last_section_of(elf::SHT_DYNSYM) else { return Ok(()) };
    for dynamic in SymbolTable::new(&object.elf, dynsym).select(is_exported)? {
        let Some(id) = object.symbols.find(dynamic.name) else { continue };
        let in_symtab = object.symbols[id].address();
        let in_dynsym = dynamic.address();
        if in_symtab != in_dynsym {
            let name = dynamic.quoted();
            let fault = fault!(
                SymbolTablesDisagree,
                "symbol {name} is at {in_symtab} in .symtab and at {in_dynsym} in .dynsym"
            );
            faults.push(fault.about(&dynamic));
        }
    }
    Ok(())
}

fn is_exported(raw: &Sym) -> bool {
    is_registered(raw) && is_defined(raw)
}
