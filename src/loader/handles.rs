//! Which symbols are runtime handles, and what the loader alone leaves in them.
//!
//! A handle is a symbol that a key names, a variable with a compiler's name for a handle, or a
//! variable in the handle section that has at least 16 bytes or points at a descriptor. So handles
//! are still known once their keys are gone.

use object::elf;

use super::{Image, Loaded};
use crate::abi::{HANDLE_SECTION, HANDLE_SIZE, POINTER_SIZE, Sizes};
use crate::code_object::elf::Section;
use crate::code_object::metadata::Entry;
use crate::code_object::symbols::{Symbol, SymbolId};
use crate::code_object::{Address, CodeObject};
use crate::name::Quoted;
use crate::rules::{Fault, fault};

#[derive(Clone, Copy)]
pub(crate) struct Handle<'a> {
    pub id: SymbolId,
    pub symbol: Symbol<'a>,
    /// The first metadata entry that names it.
    pub key: Option<usize>,
    /// The descriptor that the loader makes it point at.
    pub target: Option<SymbolId>,
}

impl<'a> Handle<'a> {
    pub fn new(object: &CodeObject<'a>, image: &Image, id: SymbolId, key: Option<usize>) -> Self {
        let symbol: Symbol = object.symbols[id];
        let target: Option<SymbolId> =
            image.pointer(symbol.address()).and_then(|address| object.descriptor_at(address));
        Self { id, symbol, key, target }
    }

    pub fn address(&self) -> Address {
        self.symbol.address()
    }

    /// The bytes that hold the pointer and the sizes. Padding, as for the sanitizer, is left out.
    pub fn len(&self) -> u64 {
        self.symbol.size().min(HANDLE_SIZE)
    }

    /// The sizes that the loader leaves in it, unless it has room for the pointer only.
    pub fn sizes(&self, image: &Image) -> Option<Sizes> {
        (self.len() == HANDLE_SIZE)
            .then(|| Sizes::from_word(image.word(self.address().plus(POINTER_SIZE))))
    }

    /// The descriptor of its kernel, by the metadata if that says.
    pub fn kernel(&self, object: &CodeObject) -> Option<SymbolId> {
        self.key.map_or(self.target, |entry| object.named[entry].descriptor)
    }

    pub fn is_bound(&self, object: &CodeObject) -> bool {
        let address = |id: SymbolId| object.symbols[id].address();
        self.target.is_some() && self.target.map(address) == self.kernel(object).map(address)
    }

    /// Why it cannot be filled, if it cannot.
    pub fn flaw(&self, object: &CodeObject) -> Option<Fault> {
        let (name, size) = (self.symbol.quoted(), self.symbol.size());
        let is_in_data = |section: &Section| {
            !object.is_table(section)
                && self.symbol.section(&object.elf).is_some_and(|own| own.index == section.index)
        };
        if size != POINTER_SIZE && size < HANDLE_SIZE {
            Some(fault!(HandleInvalid, "handle {name} has {size} bytes"))
        } else if !object.elf.section_at(self.address(), self.len()).is_some_and(is_in_data) {
            Some(fault!(
                HandleInvalid,
                "handle {name} at {} is not in the object's data",
                self.address()
            ))
        } else if let Some(code) = object.code_touching(self.address(), self.len()) {
            Some(fault!(HandleInvalid, "handle {name} overlaps the code at {code}"))
        } else {
            let name_of = |id: SymbolId| object.symbols[id].quoted();
            let descriptor: Quoted =
                object.descriptor_touching(self.address(), self.len()).map(name_of)?;
            Some(fault!(HandleInvalid, "handle {name} overlaps descriptor {descriptor}"))
        }
    }
}

/// The kernel's name within a name that a compiler gives a handle: `<kernel>.runtime.handle` or
/// `<kernel>.runtime_handle`, perhaps with `.N` after it.
pub(crate) fn handle_stem(name: &[u8]) -> Option<&[u8]> {
    let name: &[u8] = without_number(name);
    name.strip_suffix(b".runtime.handle").or_else(|| name.strip_suffix(b".runtime_handle"))
}

/// A name without what LTO adds to tell two symbols apart: `.N`, or `.llvm.N` in ThinLTO.
pub(crate) fn without_number(name: &[u8]) -> &[u8] {
    let digits: usize = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    match name[..name.len() - digits].strip_suffix(b".").filter(|_| digits != 0) {
        Some(stem) => stem.strip_suffix(b".llvm").unwrap_or(stem),
        None => name,
    }
}

pub(super) fn find<'a>(object: &CodeObject<'a>, image: &Image) -> Vec<Handle<'a>> {
    let mut keys: Vec<(SymbolId, usize)> = (object.named.iter().enumerate())
        .filter_map(|(entry, named)| Some((named.handle?, entry)))
        .collect();
    keys.sort_unstable();
    keys.dedup_by_key(|&mut (id, _)| id);
    let mut handles: Vec<Handle> = Vec::with_capacity(keys.len());
    let mut keys = keys.into_iter().peekable();
    for (id, symbol) in object.symbols.with_ids() {
        if let Some((_, entry)) = keys.next_if(|&(named, _)| named == id) {
            handles.push(Handle::new(object, image, id, Some(entry)));
        } else if symbol.kind() == elf::STT_OBJECT && symbol.is_defined() {
            let has_name: bool = handle_stem(symbol.name).is_some();
            if has_name || symbol.section(&object.elf).is_some_and(|s| s.is_named(HANDLE_SECTION)) {
                let handle: Handle = Handle::new(object, image, id, None);
                if has_name || symbol.size() >= HANDLE_SIZE || handle.target.is_some() {
                    handles.push(handle);
                }
            }
        }
    }
    handles.sort_by_key(Handle::address);
    handles
}

/// What keeps the runtime, and so also a patch, from giving each key a handle of its own.
pub(crate) fn handle_faults(loaded: &Loaded) -> Vec<(Option<SymbolId>, Fault)> {
    let object: &CodeObject = &loaded.object;
    let entries: &[Entry] = &object.metadata.entries;
    let mut faults: Vec<(Option<SymbolId>, Fault)> = Vec::new();
    let mut claims: Vec<(Address, SymbolId, usize)> = Vec::new();
    for (index, (entry, named)) in entries.iter().zip(&object.named).enumerate() {
        let (kernel, handle) = (Quoted(&entry.name), Quoted(&entry.handle));
        match named.handle {
            None if entry.handle.is_empty() => {}
            None => faults.push((
                None,
                fault!(HandleUndefined, "handle {handle} of kernel {kernel} is undefined"),
            )),
            Some(id) if object.symbols.is_ambiguous(id) => faults.push((
                Some(id),
                fault!(
                    HandleShared,
                    "kernel {kernel} names handle {handle}, and several symbols have that name"
                ),
            )),
            Some(id) => claims.push((object.symbols[id].address(), id, index)),
        }
    }
    claims.sort_unstable();
    for pair in claims.windows(2) {
        let [(address, id, first), (next_address, next_id, second)] = [pair[0], pair[1]];
        // Each object file lists its copy of a weak kernel, and the linker keeps one of them.
        let descriptor: Option<SymbolId> = object.named[first].descriptor;
        let is_one_kernel: bool = id == next_id
            && descriptor == object.named[second].descriptor
            && descriptor.is_some_and(|id| object.symbols[id].raw.st_bind() == elf::STB_WEAK);
        if next_address < address.plus(object.symbols[id].size().min(HANDLE_SIZE)) && !is_one_kernel
        {
            let (first, second) = (Quoted(&entries[first].name), Quoted(&entries[second].name));
            let handle: Quoted = object.symbols[next_id].quoted();
            faults.push((
                Some(next_id),
                fault!(
                    HandleShared,
                    "kernels {first} and {second} share handle {handle} at {next_address}"
                ),
            ));
        }
    }
    faults
}
