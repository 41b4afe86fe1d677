//! Which symbols are runtime handles.
//!
//! A handle is a symbol that a key names, a variable with a compiler's name for a handle, or a
//! variable in the handle section that has at least 16 bytes or points at a descriptor. So handles
//! are still known once their keys are gone.

use object::elf;

use super::image::Image;
use crate::abi::{HANDLE_SECTION, HANDLE_SIZE, POINTER_SIZE};
use crate::code_object::symbols::{Symbol, SymbolId};
use crate::code_object::{Address, CodeObject, KernelId};
use crate::diagnostic::{Fault, Subject, fault};

/// A handle's position in `Loaded::handles`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct HandleId(pub usize);

#[derive(Clone, Copy)]
pub(crate) struct Handle<'a> {
    pub id: SymbolId,
    pub symbol: Symbol<'a>,
    /// This is the first kernel whose key names the handle.
    pub key: Option<KernelId>,
    /// The loader makes the handle point at this descriptor.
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

    /// Counts the bytes that hold the pointer and the sizes. Padding, such as the sanitizer adds, is
    /// left out.
    pub fn len(&self) -> u64 {
        self.symbol.size().min(HANDLE_SIZE)
    }

    /// Returns the descriptor of the handle's kernel. If a key names the handle, the metadata decides.
    pub fn kernel(&self, object: &CodeObject) -> Option<SymbolId> {
        match self.key {
            Some(key) => object.kernel(key).descriptor,
            None => self.target,
        }
    }

    /// Returns the reason why the handle cannot be filled, if there is one.
    pub fn flaw(&self, object: &CodeObject) -> Option<Fault> {
        let name = self.symbol.quoted();
        let size = self.symbol.size();
        let address = self.address();
        let len = self.len();
        let problem = if size != POINTER_SIZE && size < HANDLE_SIZE {
            format!("has {size} bytes")
        } else if !self.is_in_data(object) {
            format!("at {address} is not in the object's data")
        } else if let Some(code) = object.code_touching(address, len) {
            format!("overlaps the code at {code}")
        } else {
            let descriptor = object.descriptor_touching(address, len)?;
            format!("overlaps descriptor {}", object.symbols[descriptor].quoted())
        };
        Some(fault!(HandleInvalid, "handle {name} {problem}").about(self))
    }

    /// Whether the handle lies within its symbol's section, and that section is no table.
    fn is_in_data(&self, object: &CodeObject) -> bool {
        let Some(section) = object.elf.section_at(self.address(), self.len()) else { return false };
        let declared = self.symbol.section(&object.elf);
        !object.is_table(section) && declared.is_some_and(|declared| declared.id == section.id)
    }
}

impl From<&Handle<'_>> for Subject {
    fn from(handle: &Handle) -> Self {
        Self::Handle(handle.symbol.name.into(), handle.address().0)
    }
}

/// Returns the kernel's name within a name that a compiler gives a handle: `<kernel>.runtime.handle`
/// or `<kernel>.runtime_handle`, perhaps with `.N` after it.
pub(crate) fn handle_stem(name: &[u8]) -> Option<&[u8]> {
    let name = without_number(name);
    name.strip_suffix(b".runtime.handle").or_else(|| name.strip_suffix(b".runtime_handle"))
}

/// Strips what LTO adds to a name to tell two symbols apart: `.N`, or `.llvm.N` in ThinLTO.
pub(crate) fn without_number(name: &[u8]) -> &[u8] {
    let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    if digits == 0 {
        return name;
    }
    match name[..name.len() - digits].strip_suffix(b".") {
        Some(stem) => stem.strip_suffix(b".llvm").unwrap_or(stem),
        None => name,
    }
}

/// A symbol that a kernel's key names.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Keyed {
    symbol: SymbolId,
    kernel: KernelId,
}

/// Lists the object's handles in order of address.
pub(super) fn find<'a>(object: &CodeObject<'a>, image: &Image) -> Vec<Handle<'a>> {
    let keyed = keyed_symbols(object);
    let mut handles = Vec::with_capacity(keyed.len());
    let mut keyed = keyed.into_iter().peekable();
    for (id, symbol) in object.symbols.with_ids() {
        if let Some(Keyed { kernel, .. }) = keyed.next_if(|next| next.symbol == id) {
            handles.push(Handle::new(object, image, id, Some(kernel)));
        } else if symbol.kind() == elf::STT_OBJECT
            && symbol.is_defined()
            && let Some(handle) = keyless_handle(object, image, id)
        {
            handles.push(handle);
        }
    }
    handles.sort_by_key(Handle::address);
    handles
}

/// Lists the symbols that keys name in the order of their table, each with its first kernel.
fn keyed_symbols(object: &CodeObject) -> Vec<Keyed> {
    let mut keyed = Vec::new();
    for kernel in &object.kernels {
        if let Some(symbol) = kernel.handle {
            keyed.push(Keyed { symbol, kernel: kernel.id });
        }
    }
    keyed.sort_unstable();
    keyed.dedup_by_key(|keyed| keyed.symbol);
    keyed
}

/// Recognizes a variable that no key names as a handle, by its name or by its section.
fn keyless_handle<'a>(object: &CodeObject<'a>, image: &Image, id: SymbolId) -> Option<Handle<'a>> {
    let symbol = &object.symbols[id];
    if handle_stem(symbol.name).is_some() {
        return Some(Handle::new(object, image, id, None));
    }
    if !symbol.section(&object.elf)?.is_named(HANDLE_SECTION) {
        return None;
    }
    let handle = Handle::new(object, image, id, None);
    (symbol.size() >= HANDLE_SIZE || handle.target.is_some()).then_some(handle)
}
