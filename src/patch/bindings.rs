//! Decides which handle gets which kernel. Only the metadata and `--bind` decide that. A handle's
//! name is never taken as a hint.

use super::options::PatchOptions;
use crate::abi::{HANDLE_SIZE, POINTER_SIZE, Sizes};
use crate::analysis::handle_claims::{self, Claim};
use crate::analysis::handle_state::State;
use crate::code_object::metadata::{Format, Key};
use crate::code_object::symbols::SymbolId;
use crate::code_object::{Address, CodeObject, Kernel};
use crate::diagnostic::{Blocks, Error, Fault, Result, fault};
use crate::loader::{self, Fill, Handle, Loaded};
use crate::text::name::Quoted;

/// The advice for a `--bind` with a name that the object lacks.
const SEE_INSPECT: &str = "`kdbind inspect` lists the handles and kernels.";

/// Whether it is an error that an object lacks a handle that `--bind` names.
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
        let name = object.symbols[descriptor].quoted();
        if object.symbols.is_ambiguous(descriptor) {
            return Err(fault!(SymbolDuplicate, "several descriptors have the name {name}").into());
        }
        let Some(sizes) = object.sizes(descriptor) else {
            let fault = fault!(DescriptorInvalid, "descriptor {name} is not in the object's data");
            return Err(fault.into());
        };
        let is_done = State::of(loaded, &handle).bound_sizes() == Some(sizes);
        Ok(Self { handle, descriptor, sizes, is_done })
    }

    pub fn fill(&self, object: &CodeObject) -> Fill {
        Fill::new(&self.handle, &object.symbols[self.descriptor], self.sizes)
    }
}

pub(super) struct Bindings<'a> {
    /// The bindings are sorted by the handle's address, and no two handles overlap.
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
        for &handle in loaded.handles.iter().filter(|handle| handle.key.is_some()) {
            if options.keep_metadata && !handle.symbol.is_registered() {
                let name = handle.symbol.quoted();
                return Err(fault!(
                    HandleLocal,
                    "handle {name} is local, so the runtime would still fail to find it"
                )
                .into());
            }
            if let Some(descriptor) = handle.kernel(object) {
                all.push(Binding::new(loaded, handle, descriptor)?);
            }
        }
        for (handle, kernel) in &options.bind {
            if let Some(binding) = requested(loaded, handle, kernel, strictness)? {
                all.push(binding);
            }
        }
        // The sort keeps the order of equals, so of two bindings of one handle, the metadata's stays.
        all.sort_by_key(|binding| binding.handle.address());
        all.dedup_by(|later, earlier| later.handle.id == earlier.handle.id);
        if !options.bind.is_empty() {
            refuse_clashes(loaded, &all)?;
        }
        Ok(Self { all })
    }

    /// Finds the binding whose handle shares any of the `len` bytes at `address`.
    pub fn touching(&self, address: Address, len: u64) -> Option<&Binding<'a>> {
        // Nearly every relocation lies before or after all of them.
        let first = self.all.first()?.handle.address();
        let last = self.all.last()?.handle.address();
        if address.plus(len) <= first || last.plus(HANDLE_SIZE) <= address {
            return None;
        }
        let end = address.plus(len);
        let before_end = self.all.partition_point(|binding| binding.handle.address() < end);
        let nearest = self.all[..before_end].last()?;
        let nearest_end = nearest.handle.address().plus(nearest.handle.len());
        (address < nearest_end).then_some(nearest)
    }

    pub fn has(&self, handle: Address) -> bool {
        self.touching(handle, 1).is_some_and(|binding| binding.handle.address() == handle)
    }

    /// Returns the bindings whose handles still need their contents.
    pub fn pending(&self) -> impl Iterator<Item = &Binding<'a>> {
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
        if let Some(fault) = entry_fault(object, kernel, document.format) {
            return Err(fault);
        }
    }
    Ok(())
}

fn entry_fault(object: &CodeObject, kernel: &Kernel, format: Format) -> Option<Fault> {
    if kernel.entry.is_mistyped(Key::Handle) {
        return Some(unusable_key(kernel, Key::Handle, format));
    }
    if !kernel.has_key() {
        return None;
    }
    for key in [Key::PrivateSize, Key::GroupSize] {
        if kernel.entry.number(key).is_none() {
            return Some(unusable_key(kernel, key, format));
        }
    }
    if let Some(id) = kernel.descriptor
        && object.is_descriptor(&object.symbols[id])
    {
        loader::size_disagreement(kernel, object.sizes(id)?)
    } else {
        loader::kernel_not_found(object, kernel)
    }
}

fn unusable_key(kernel: &Kernel, key: Key, format: Format) -> Fault {
    let name = kernel.quoted();
    let key = key.spelling(format);
    fault!(MetadataKey, "the key {key} of kernel {name} is missing or has the wrong type")
}

/// Makes the binding that one `--bind` asks for, or `None` if the object may lack the handle and does.
fn requested<'a>(
    loaded: &Loaded<'a>,
    name: &[u8],
    kernel: &[u8],
    strictness: Strictness,
) -> Result<Option<Binding<'a>>> {
    let object = &loaded.object;
    let handle_name = Quoted(name);
    let kernel_name = Quoted(kernel);
    let Some(id) = object.symbols.find(name) else {
        if strictness == Strictness::MayLack {
            return Ok(None);
        }
        let cause = format!("there is no variable {handle_name} to bind");
        return Err(Error::refused(cause, SEE_INSPECT));
    };
    let handle = requested_handle(loaded, id)?;
    let Some(descriptor) = find_kernel(object, kernel) else {
        let cause = format!("there is no kernel {kernel_name} to bind handle {handle_name} to");
        return Err(Error::refused(cause, SEE_INSPECT));
    };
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
    for listed in object.kernels.iter().filter(|listed| listed.descriptor == Some(descriptor)) {
        if let Some(fault) = loader::size_disagreement(listed, binding.sizes) {
            return Err(fault.into());
        }
    }
    Ok(Some(binding))
}

/// Takes the variable that `--bind` names for a handle, if it can be one.
fn requested_handle<'a>(loaded: &Loaded<'a>, id: SymbolId) -> Result<Handle<'a>, Fault> {
    let object = &loaded.object;
    let name = object.symbols[id].quoted();
    if object.symbols.is_ambiguous(id) {
        return Err(fault!(SymbolDuplicate, "several variables have the name {name}"));
    }
    let known = loaded.handles.iter().find(|handle| handle.id == id).copied();
    let handle = known.unwrap_or_else(|| Handle::new(object, &loaded.image, id, None));
    // Compilers also emit handles of 8 and 32 bytes. For any other variable, the size is the
    // only sign that the user has named the right one.
    let size = handle.symbol.size();
    let is_compilers = known.is_some() && (size == POINTER_SIZE || size == 2 * HANDLE_SIZE);
    if size != HANDLE_SIZE && !is_compilers {
        return Err(fault!(HandleInvalid, "{name} has the wrong size for a handle: {size} bytes"));
    }
    Ok(handle)
}

/// Takes a kernel's name in the metadata, or its symbol with or without `.kd`.
fn find_kernel(object: &CodeObject, name: &[u8]) -> Option<SymbolId> {
    if let Some(listed) = object.kernels.iter().find(|kernel| *kernel.entry.name == *name)
        && let Some(id) = find_descriptor(object, &listed.entry.symbol)
    {
        return Some(id);
    }
    let with_suffix = [name, b".kd"].concat();
    find_descriptor(object, &with_suffix).or_else(|| find_descriptor(object, name))
}

fn find_descriptor(object: &CodeObject, symbol: &[u8]) -> Option<SymbolId> {
    let id = object.symbols.find(symbol)?;
    object.is_descriptor(&object.symbols[id]).then_some(id)
}
