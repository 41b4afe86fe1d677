//! Decides which handle gets which kernel. Only the metadata and the user say; names never do.

use object::elf;

use super::PatchOptions;
use crate::abi::{Descriptor, HANDLE_SIZE, POINTER_SIZE, Sizes};
use crate::code_object::metadata::{Entry, Key};
use crate::code_object::symbols::{Symbol, SymbolId};
use crate::code_object::{Address, CodeObject};
use crate::error::{Error, Result};
use crate::loader::{self, Fill, Handle, Loaded};
use crate::name::Quoted;
use crate::rules::{Fault, fault};

/// What it means when an object lacks a handle that `--bind` names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Strictness {
    MustHave,
    MayLack,
}

pub(super) struct Binding<'a> {
    pub handle: Handle<'a>,
    pub descriptor: SymbolId,
    pub sizes: Sizes,
    /// The loader alone already gives the handle its contents.
    pub is_done: bool,
}

impl<'a> Binding<'a> {
    fn new(loaded: &Loaded<'a>, handle: Handle<'a>, descriptor: SymbolId) -> Result<Self> {
        let object: &CodeObject = &loaded.object;
        if let Some(flaw) = handle.flaw(object) {
            return Err(flaw.into());
        }
        let symbol: &Symbol = &object.symbols[descriptor];
        if object.symbols.is_ambiguous(descriptor) {
            return Err(fault!(
                SymbolDuplicate,
                "several descriptors have the name {}",
                symbol.quoted()
            )
            .into());
        }
        let sizes: Sizes = object.descriptor(symbol).map(Descriptor::sizes).ok_or_else(|| {
            fault!(DescriptorInvalid, "descriptor {} is not in the object's data", symbol.quoted())
        })?;
        let is_done: bool =
            handle.target.is_some_and(|id| object.symbols[id].address() == symbol.address())
                && handle.sizes(&loaded.image).is_none_or(|held| held == sizes);
        Ok(Self { handle, descriptor, sizes, is_done })
    }

    pub fn fill(&self, object: &CodeObject) -> Fill {
        Fill::new(&self.handle, &object.symbols[self.descriptor], self.sizes)
    }
}

pub(super) struct Bindings<'a> {
    /// By the handle's address. No two overlap.
    pub all: Vec<Binding<'a>>,
}

impl<'a> Bindings<'a> {
    pub fn resolve(
        loaded: &Loaded<'a>,
        options: &PatchOptions,
        strictness: Strictness,
    ) -> Result<Self> {
        let object: &CodeObject = &loaded.object;
        if let Some((_, fault)) = loader::handle_faults(loaded).into_iter().next() {
            return Err(fault.into());
        }
        refuse_untrue_entries(object)?;
        let mut all: Vec<Binding> = Vec::with_capacity(loaded.handles.len());
        for &handle in &loaded.handles {
            if handle.key.is_some() && options.keep_metadata && !handle.symbol.is_registered() {
                let name: Quoted = handle.symbol.quoted();
                return Err(fault!(
                    HandleLocal,
                    "handle {name} is local, so the runtime would still fail to find it"
                )
                .into());
            }
            if let Some(descriptor) = handle.key.and(handle.kernel(object)) {
                all.push(Binding::new(loaded, handle, descriptor)?);
            }
        }
        for (handle, kernel) in &options.bind {
            all.extend(requested(loaded, handle, kernel, strictness)?);
        }
        // A stable sort, so that of two bindings of one handle, that of the metadata stays.
        all.sort_by_key(|binding| binding.handle.address());
        all.dedup_by(|later, earlier| later.handle.id == earlier.handle.id);
        if let Some(pair) = all.windows(2).find(|pair| {
            pair[1].handle.address() < pair[0].handle.address().plus(pair[0].handle.len())
        }) {
            let [first, second] =
                [&pair[0], &pair[1]].map(|binding| binding.handle.symbol.quoted());
            return Err(fault!(HandleShared, "handles {first} and {second} overlap").into());
        }
        Ok(Self { all })
    }

    /// The binding whose handle shares any of the `len` bytes at `address`.
    pub fn touching(&self, address: Address, len: u64) -> Option<&Binding<'a>> {
        // Nearly every relocation lies before or after all of them.
        let (first, last) = (self.all.first()?.handle.address(), self.all.last()?.handle.address());
        if address.plus(len) <= first || last.plus(HANDLE_SIZE) <= address {
            return None;
        }
        let before: usize = self.all.partition_point(|b| b.handle.address() < address.plus(len));
        self.all[..before].last().filter(|b| address < b.handle.address().plus(b.handle.len()))
    }

    pub fn has(&self, handle: Address) -> bool {
        self.touching(handle, 1).is_some_and(|binding| binding.handle.address() == handle)
    }

    /// Those that still need their contents.
    pub fn open(&self) -> impl Iterator<Item = &Binding<'a>> {
        self.all.iter().filter(|binding| !binding.is_done)
    }
}

/// The runtime would take the sizes from the metadata and a patch takes them from the descriptor,
/// so the two must be there and agree.
fn refuse_untrue_entries(object: &CodeObject) -> Result<(), Fault> {
    for (index, entry, document) in object.metadata.iter() {
        let mistyped = |key: Key| {
            let (kernel, key) = (Quoted(&entry.name), key.spelling(document.format));
            fault!(MetadataKey, "the key {key} of kernel {kernel} is missing or has the wrong type")
        };
        if entry.is_mistyped(Key::Handle) {
            return Err(mistyped(Key::Handle));
        } else if entry.handle.is_empty() {
            continue;
        }
        if let Some(&key) =
            [Key::PrivateSize, Key::GroupSize].iter().find(|&&key| entry.number(key).is_none())
        {
            return Err(mistyped(key));
        }
        let symbol: Option<&Symbol> = object.named[index].descriptor.map(|id| &object.symbols[id]);
        let fault: Option<Fault> = match symbol.filter(|symbol| object.is_descriptor(symbol)) {
            Some(symbol) => {
                object.descriptor(symbol).and_then(|d| loader::size_disagreement(entry, d.sizes()))
            }
            None => loader::kernel_not_found(object, index),
        };
        fault.map_or(Ok(()), Err)?;
    }
    Ok(())
}

/// The binding that `--bind` asks for.
fn requested<'a>(
    loaded: &Loaded<'a>,
    name: &[u8],
    kernel: &[u8],
    strictness: Strictness,
) -> Result<Option<Binding<'a>>> {
    const LOOK: &str = "`kdbind inspect` lists the handles and kernels.";
    let object: &CodeObject = &loaded.object;
    let (handle_name, kernel_name) = (Quoted(name), Quoted(kernel));
    let Some(id) = object.symbols.find(name) else {
        return match strictness {
            Strictness::MayLack => Ok(None),
            Strictness::MustHave => {
                Err(Error::refused(format!("there is no variable {handle_name} to bind"), LOOK))
            }
        };
    };
    if object.symbols.is_ambiguous(id) {
        return Err(fault!(SymbolDuplicate, "several variables have the name {handle_name}").into());
    }
    let known: Option<Handle> = loaded.handles.iter().find(|handle| handle.id == id).copied();
    let handle: Handle = known.unwrap_or_else(|| Handle::new(object, &loaded.image, id, None));
    // Compilers also emit handles of 8 and 32 bytes. For any other variable, the size is the
    // only sign that the user has named the right one.
    let size: u64 = handle.symbol.size();
    let is_compilers: bool = known.is_some() && (size == POINTER_SIZE || size == 2 * HANDLE_SIZE);
    if size != HANDLE_SIZE && !is_compilers {
        return Err(fault!(
            HandleInvalid,
            "{handle_name} has the wrong size for a handle: {size} bytes"
        )
        .into());
    }
    let descriptor: SymbolId = find_kernel(object, kernel).ok_or_else(|| {
        Error::refused(
            format!("there is no kernel {kernel_name} to bind handle {handle_name} to"),
            LOOK,
        )
    })?;
    if let Some(other) = handle.kernel(object)
        && object.symbols[other].address() != object.symbols[descriptor].address()
    {
        let says: &str = if handle.key.is_some() {
            "the metadata gives it to"
        } else {
            "it is already bound to"
        };
        let other: Quoted = Quoted(object.kernel_name(other));
        let cause: String =
            format!("handle {handle_name} cannot be bound to {kernel_name}: {says} kernel {other}");
        return Err(Error::refused(cause, "Drop or correct that --bind."));
    }
    let binding: Binding = Binding::new(loaded, handle, descriptor)?;
    let entries = object.metadata.entries.iter().zip(&object.named);
    let mut listed = entries.filter(|(_, named)| named.descriptor == Some(descriptor));
    match listed.find_map(|(entry, _)| loader::size_disagreement(entry, binding.sizes)) {
        Some(fault) => Err(fault.into()),
        None => Ok(Some(binding)),
    }
}

/// Takes a kernel's name in the metadata, or its symbol with or without `.kd`.
fn find_kernel(object: &CodeObject, name: &[u8]) -> Option<SymbolId> {
    let listed: Option<&Entry> = object.metadata.entries.iter().find(|entry| *entry.name == *name);
    let with_suffix: Vec<u8> = [name, b".kd"].concat();
    (listed.map(|entry| &*entry.symbol).into_iter().chain([&with_suffix[..], name]))
        .filter_map(|symbol| object.symbols.find(symbol))
        .find(|&id| {
            object.symbols[id].kind() != elf::STT_NOTYPE
                && object.is_descriptor(&object.symbols[id])
        })
}
