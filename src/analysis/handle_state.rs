//! What the loader alone leaves in a handle, and whether that is right.

use crate::abi::{HANDLE_SIZE, POINTER_SIZE, Sizes};
use crate::code_object::symbols::SymbolId;
use crate::code_object::{Address, KernelId};
use crate::loader::{Handle, Loaded};

#[derive(Clone, Copy)]
pub(crate) enum State {
    /// It points at its kernel's descriptor.
    Bound {
        descriptor: SymbolId,
        /// `None` if it has room for the pointer only.
        held: Option<Sizes>,
        /// `None` if the descriptor cannot be read.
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
        let Loaded { object, image, .. } = loaded;
        let address = |id: SymbolId| object.symbols[id].address();
        match (handle.target, handle.key) {
            (Some(descriptor), Some(key))
                if object.kernel(key).descriptor.map(address) != Some(address(descriptor)) =>
            {
                Self::Misbound { descriptor, key }
            }
            (Some(descriptor), _) => {
                let sizes = || Sizes::from_word(image.word(handle.address().plus(POINTER_SIZE)));
                let held = (handle.len() == HANDLE_SIZE).then(sizes);
                Self::Bound { descriptor, held, needed: object.sizes(descriptor) }
            }
            (None, Some(key)) => Self::Keyed(key),
            (None, None) => match (image.pointer(handle.address()), image.word(handle.address())) {
                (Some(to), _) => Self::Dangling(Some(to)),
                (None, 0) => Self::Null,
                _ if image.is_relocated(handle.address(), POINTER_SIZE) => Self::Dangling(None),
                (None, value) => Self::Unrelocated(value),
            },
        }
    }

    /// The sizes that an enqueue through a bound handle gets.
    pub fn bound_sizes(self) -> Option<Sizes> {
        if let Self::Bound { held, needed, .. } = self { held.or(needed) } else { None }
    }
}
