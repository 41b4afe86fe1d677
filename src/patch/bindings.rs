//! Decides which handle gets which kernel. Only the metadata and the user say; names never do.

use super::options::PatchOptions;
use crate::abi::{HANDLE_SIZE, POINTER_SIZE, Sizes};
use crate::analysis::handle_claims::{self, Claim};
use crate::analysis::handle_state::State;
use crate::bytes::name::Quoted;
use crate::code_object::metadata::Key;
use crate::code_object::symbols::SymbolId;
use crate::code_object::{Address, CodeObject, Kernel};
use crate::diagnostic::{Blocks, Error, Fault, Result, fault};
use crate::loader::{self, Fill, Handle, Loaded};

/// What it means when an object lacks a handle that `--bind` names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Strictness {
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
        let object = &loaded.object;
        if let Some(flaw) = handle.flaw(object) {
            return Err(flaw.into());
        }
        let symbol = &object.symbols[descriptor];
        if object.symbols.is_ambiguous(descriptor) {
            return Err(fault!(
                SymbolDuplicate,
                "several descriptors have the name {}",
                symbol.quoted()
            )
            .into());
        }
        let sizes = object.sizes(descriptor).ok_or_else(|| {
            fault!(DescriptorInvalid, "descriptor {} is not in the object's data", symbol.quoted())
        })?;
        let is_done = State::of(loaded, &handle).bound_sizes() == Some(sizes);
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
        let object = &loaded.object;
        loaded.allows(Blocks::Listing)?;
        // A fault of the layout may be the cause of the others, and so is named first.
        if object.kernels.iter().any(Kernel::has_key) {
            loaded.allows(Blocks::Binding)?;
        }
        refuse_clashes(loaded, &[])?;
        refuse_untrue_entries(object)?;
        let mut all = Vec::with_capacity(loaded.handles.len());
        for &handle in &loaded.handles {
            if handle.key.is_some() && options.keep_metadata && !handle.symbol.is_registered() {
                let name = handle.symbol.quoted();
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
        if !options.bind.is_empty() {
            refuse_clashes(loaded, &all)?;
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
        let before = self.all.partition_point(|b| b.handle.address() < address.plus(len));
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

fn refuse_clashes<'a>(loaded: &Loaded<'a>, bindings: &[Binding<'a>]) -> Result<(), Fault> {
    let requested = bindings.iter().filter(|binding| binding.handle.key.is_none());
    let claims = requested.map(|binding| Claim { handle: binding.handle, is_filled: true });
    match handle_claims::faults(loaded, claims).into_iter().next() {
        Some(fault) => Err(fault),
        None => Ok(()),
    }
}

/// The runtime would take the sizes from the metadata and a patch takes them from the descriptor,
/// so the two must be there and agree.
fn refuse_untrue_entries(object: &CodeObject) -> Result<(), Fault> {
    for (kernel, document) in object.kernels_with_notes() {
        let mistyped = |key: Key| {
            let (name, key) = (kernel.quoted(), key.spelling(document.format));
            fault!(MetadataKey, "the key {key} of kernel {name} is missing or has the wrong type")
        };
        if kernel.entry.is_mistyped(Key::Handle) {
            return Err(mistyped(Key::Handle));
        } else if !kernel.has_key() {
            continue;
        }
        let is_missing = |&key: &Key| kernel.entry.number(key).is_none();
        if let Some(key) = [Key::PrivateSize, Key::GroupSize].into_iter().find(is_missing) {
            return Err(mistyped(key));
        }
        let fault = match kernel.descriptor.filter(|&id| object.is_descriptor(&object.symbols[id]))
        {
            Some(id) => object.sizes(id).and_then(|sizes| loader::size_disagreement(kernel, sizes)),
            None => loader::kernel_not_found(object, kernel),
        };
        if let Some(fault) = fault {
            return Err(fault);
        }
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
    let object = &loaded.object;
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
    let known = loaded.handles.iter().find(|handle| handle.id == id).copied();
    let handle = known.unwrap_or_else(|| Handle::new(object, &loaded.image, id, None));
    // Compilers also emit handles of 8 and 32 bytes. For any other variable, the size is the
    // only sign that the user has named the right one.
    let size = handle.symbol.size();
    let is_compilers = known.is_some() && (size == POINTER_SIZE || size == 2 * HANDLE_SIZE);
    if size != HANDLE_SIZE && !is_compilers {
        return Err(fault!(
            HandleInvalid,
            "{handle_name} has the wrong size for a handle: {size} bytes"
        )
        .into());
    }
    let descriptor = find_kernel(object, kernel).ok_or_else(|| {
        Error::refused(
            format!("there is no kernel {kernel_name} to bind handle {handle_name} to"),
            LOOK,
        )
    })?;
    if let Some(other) = handle.kernel(object)
        && object.symbols[other].address() != object.symbols[descriptor].address()
    {
        let says = if handle.key.is_some() {
            "the metadata gives it to"
        } else {
            "it is already bound to"
        };
        let other = Quoted(object.kernel_name(other));
        let cause =
            format!("handle {handle_name} cannot be bound to {kernel_name}: {says} kernel {other}");
        return Err(Error::refused(cause, "Drop or correct that --bind."));
    }
    let binding = Binding::new(loaded, handle, descriptor)?;
    let mut listed = object.kernels.iter().filter(|kernel| kernel.descriptor == Some(descriptor));
    match listed.find_map(|kernel| loader::size_disagreement(kernel, binding.sizes)) {
        Some(fault) => Err(fault.into()),
        None => Ok(Some(binding)),
    }
}

/// Takes a kernel's name in the metadata, or its symbol with or without `.kd`.
fn find_kernel(object: &CodeObject, name: &[u8]) -> Option<SymbolId> {
    let listed =
        object.kernels.iter().map(|kernel| &kernel.entry).find(|entry| *entry.name == *name);
    let with_suffix = [name, b".kd"].concat();
    (listed.map(|entry| &*entry.symbol).into_iter().chain([&with_suffix[..], name]))
        .filter_map(|symbol| object.symbols.find(symbol))
        .find(|&id| object.is_descriptor(&object.symbols[id]))
}
