//! Which symbols are runtime handles.
//!
//! A handle is a symbol that a key names, a variable with a compiler's name for a handle, or a
//! variable in the handle section that has at least 16 bytes or points at a descriptor. So handles
//! are still known once their keys are gone.

use object::elf;

use super::image::Image;
use crate::abi::{HANDLE_SECTION, HANDLE_SIZE, POINTER_SIZE};
use crate::code_object::elf::Section;
use crate::code_object::symbols::{Symbol, SymbolId};
use crate::code_object::{Address, CodeObject, KernelId};
use crate::diagnostic::{Fault, Subject, fault};

/// Its position in `Loaded::handles`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct HandleId(pub usize);

#[derive(Clone, Copy)]
pub(crate) struct Handle<'a> {
    pub id: SymbolId,
    pub symbol: Symbol<'a>,
    /// The first kernel that names it.
    pub key: Option<KernelId>,
    /// The descriptor that the loader makes it point at.
    pub target: Option<SymbolId>,
}

impl<'a> Handle<'a> {
    pub fn new(
        object: &CodeObject<'a>,
        image: &Image,
        id: SymbolId,
        key: Option<KernelId>,
    ) -> Self {
        let symbol = object.symbols[id];
        let target =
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

    /// The descriptor of its kernel, by the metadata if that says.
    pub fn kernel(&self, object: &CodeObject) -> Option<SymbolId> {
        self.key.map_or(self.target, |key| object.kernel(key).descriptor)
    }

    /// Why it cannot be filled, if it cannot.
    pub fn flaw(&self, object: &CodeObject) -> Option<Fault> {
        let (name, size) = (self.symbol.quoted(), self.symbol.size());
        let is_in_data = |section: &Section| {
            !object.is_table(section)
                && self.symbol.section(&object.elf).is_some_and(|own| own.id == section.id)
        };
        let (address, len) = (self.address(), self.len());
        let problem = if size != POINTER_SIZE && size < HANDLE_SIZE {
            format!("has {size} bytes")
        } else if !object.elf.section_at(address, len).is_some_and(is_in_data) {
            format!("at {address} is not in the object's data")
        } else if let Some(code) = object.code_touching(address, len) {
            format!("overlaps the code at {code}")
        } else {
            let descriptor = object.descriptor_touching(address, len)?;
            format!("overlaps descriptor {}", object.symbols[descriptor].quoted())
        };
        Some(fault!(HandleInvalid, "handle {name} {problem}").about(self))
    }
}

impl From<&Handle<'_>> for Subject {
    fn from(handle: &Handle) -> Self {
        Self::Handle(handle.symbol.name.into(), handle.address().0)
    }
}

/// The kernel's name within a name that a compiler gives a handle: `<kernel>.runtime.handle` or
/// `<kernel>.runtime_handle`, perhaps with `.N` after it.
pub(crate) fn handle_stem(name: &[u8]) -> Option<&[u8]> {
    let name = without_number(name);
    name.strip_suffix(b".runtime.handle").or_else(|| name.strip_suffix(b".runtime_handle"))
}

/// A name without what LTO adds to tell two symbols apart: `.N`, or `.llvm.N` in ThinLTO.
pub(crate) fn without_number(name: &[u8]) -> &[u8] {
    let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    match name[..name.len() - digits].strip_suffix(b".").filter(|_| digits != 0) {
        Some(stem) => stem.strip_suffix(b".llvm").unwrap_or(stem),
        None => name,
    }
}

pub(super) fn find<'a>(object: &CodeObject<'a>, image: &Image) -> Vec<Handle<'a>> {
    let mut keys: Vec<_> =
        object.kernels.iter().filter_map(|kernel| Some((kernel.handle?, kernel.id))).collect();
    keys.sort_unstable();
    keys.dedup_by_key(|&mut (id, _)| id);
    let mut handles = Vec::with_capacity(keys.len());
    let mut keys = keys.into_iter().peekable();
    for (id, symbol) in object.symbols.with_ids() {
        if let Some((_, key)) = keys.next_if(|&(named, _)| named == id) {
            handles.push(Handle::new(object, image, id, Some(key)));
        } else if symbol.kind() == elf::STT_OBJECT && symbol.is_defined() {
            let has_name = handle_stem(symbol.name).is_some();
            if has_name || symbol.section(&object.elf).is_some_and(|s| s.is_named(HANDLE_SECTION)) {
                let handle = Handle::new(object, image, id, None);
                if has_name || symbol.size() >= HANDLE_SIZE || handle.target.is_some() {
                    handles.push(handle);
                }
            }
        }
    }
    handles.sort_by_key(Handle::address);
    handles
}
