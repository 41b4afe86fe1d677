//! What the loader alone leaves in a handle, and whether that is right.

use crate::abi::{HANDLE_SIZE, POINTER_SIZE, Sizes};
use crate::code_object::symbols::{Symbol, SymbolId};
use crate::code_object::{Address, KernelId};
use crate::loader::{Handle, Image, Loaded};

#[derive(Clone, Copy)]
pub(crate) enum State {
    /// It points at its kernel's descriptor.
    Bound {
        descriptor: SymbolId,
        /// The handle holds these sizes. It has none if it is only as large as the pointer.
        held: Option<Sizes>,
        /// The descriptor asks for these sizes. They are `None` if it cannot be read.
        needed: Option<Sizes>,
    },
    /// It points at another descriptor than that of the kernel whose key names it.
    Misbound { descriptor: SymbolId, key: KernelId },
    /// It points at no descriptor, and the runtime will fill it.
    Keyed(KernelId),
    /// It has no key, and is null.
    Null,
    /// It has no key, and a relocation makes it point at no descriptor, or not into the object.
    Dangling(Option<Address>),
    /// It has no key, and holds this number without a relocation.
    Unrelocated(u64),
}

impl State {
    pub fn of(loaded: &Loaded, handle: &Handle) -> Self {
        match (handle.target, handle.key) {
            (Some(descriptor), _) => Self::pointing_at(loaded, handle, descriptor),
            (None, Some(key)) => Self::Keyed(key),
            (None, None) => Self::of_orphan(&loaded.image, handle.address()),
        }
    }

    fn pointing_at(loaded: &Loaded, handle: &Handle, descriptor: SymbolId) -> Self {
        let object = &loaded.object;
        if let Some(key) = handle.key {
            let listed = object.symbol_of(object.kernel(key)).map(Symbol::address);
            if listed != Some(object.symbols[descriptor].address()) {
                return Self::Misbound { descriptor, key };
            }
        }
        let held = if handle.len() == HANDLE_SIZE {
            let word = loaded.image.word(handle.address().plus(POINTER_SIZE));
            Some(Sizes::from_word(word))
        } else {
            None
        };
        Self::Bound { descriptor, held, needed: object.sizes(descriptor) }
    }

    fn of_orphan(image: &Image, address: Address) -> Self {
        if let Some(to) = image.pointer(address) {
            return Self::Dangling(Some(to));
        }
        let value = image.word(address);
        if value == 0 {
            Self::Null
        } else if image.is_relocated(address, POINTER_SIZE) {
            Self::Dangling(None)
        } else {
            Self::Unrelocated(value)
        }
    }

    /// Returns the sizes that an enqueue through a bound handle gets.
    pub fn bound_sizes(self) -> Option<Sizes> {
        if let Self::Bound { held, needed, .. } = self { held.or(needed) } else { None }
    }
}
