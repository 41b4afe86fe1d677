//! ROCr's registration of variables and kernels.

use object::elf;

use super::image::Image;
use crate::abi::STT_AMDGPU_HSA_KERNEL;
use crate::bytes::fields::LE;
use crate::code_object::CodeObject;
use crate::code_object::elf::Sym;
use crate::code_object::symbols::{Symbol, SymbolTable, Symbols, is_defined, is_registered};
use crate::diagnostic::{Fault, fault};

pub(super) fn check(
    object: &CodeObject,
    image: &Image,
    faults: &mut Vec<Fault>,
) -> Result<(), Fault> {
    let registered = object.symbols.all.iter().filter(|symbol| symbol.is_registered());
    faults.extend(registered.filter_map(|symbol| registration_fault(object, image, symbol)));
    for symbol in object.symbols.ambiguous.iter().map(|&id| &object.symbols[id]) {
        if symbol.is_registered() && symbol.is_defined() {
            faults.push(
                fault!(SymbolDuplicate, "symbol {} is defined twice", symbol.quoted())
                    .about(symbol),
            );
        }
    }
    compare_tables(object, faults)
}

fn registration_fault(object: &CodeObject, image: &Image, symbol: &Symbol) -> Option<Fault> {
    let name = symbol.quoted();
    if !symbol.is_defined() || symbol.kind() == elf::STT_COMMON {
        return Some(fault!(SymbolUndefined, "symbol {name} is undefined").about(symbol));
    }
    let problem = match symbol.section(&object.elf) {
        _ if symbol.name.is_empty() => "has no name within the string table",
        None => "is in no section",
        // ROCr asserts this even of an empty variable at the very end.
        Some(_) if !image.contains(symbol.address(), 1) => "lies outside the image",
        Some(section)
            if section.is_loaded() && section.offset_of(symbol.address(), 0).is_none() =>
        {
            "lies outside its section"
        }
        Some(section)
            if symbol.kind() == STT_AMDGPU_HSA_KERNEL
                && (object.version > 2 || !section.is_code()) =>
        {
            "is marked as a version 2 kernel, but is none"
        }
        // ROCr asserts that the alignment fits in 32 bits.
        Some(section) if section.align >= u32::MAX.into() => {
            "is in a section aligned to 4 GiB or more"
        }
        Some(_) => return None,
    };
    Some(fault!(SymbolInvalid, "symbol {name} at {} {problem}", symbol.address()).about(symbol))
}

/// The runtime finds a variable or descriptor in `.symtab`, and device code finds it in `.dynsym`.
fn compare_tables(object: &CodeObject, faults: &mut Vec<Fault>) -> Result<(), Fault> {
    let Some(dynsym) = object.elf.last_section_of(elf::SHT_DYNSYM) else { return Ok(()) };
    let dynsym = SymbolTable::new(&object.elf, dynsym);
    if are_in_step(&object.symbols, dynsym) {
        return Ok(());
    }
    for dynamic in dynsym.select(is_exported)? {
        if let Some(id) = object.symbols.find(dynamic.name)
            && object.symbols[id].address() != dynamic.address()
        {
            faults.push(
                fault!(
                    SymbolTablesDisagree,
                    "symbol {} is at {} in .symtab and at {} in .dynsym",
                    dynamic.quoted(),
                    object.symbols[id].address(),
                    dynamic.address()
                )
                .about(&dynamic),
            );
        }
    }
    Ok(())
}

fn is_exported(raw: &Sym) -> bool {
    is_registered(raw) && is_defined(raw)
}

/// lld writes the names of both tables in one order. Then they can be seen to agree without a look-up.
fn are_in_step(symbols: &Symbols, dynsym: SymbolTable) -> bool {
    let mut dynamic = Vec::from_iter(dynsym.entries.iter().filter(|raw| is_exported(raw)));
    dynamic.sort_by_cached_key(|raw| raw.st_name.get(LE));
    let mut others = symbols.all.iter().filter(|symbol| is_exported(symbol.raw));
    let is_next = |raw: &Sym| {
        others.next().is_some_and(|other| {
            other.raw.st_value == raw.st_value && dynsym.is_named(raw, other.name)
        })
    };
    symbols.ambiguous.is_empty() && dynamic.into_iter().all(is_next)
}
