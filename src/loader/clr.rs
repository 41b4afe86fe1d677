//! The OpenCL runtime's part of a load: it looks up each listed kernel, and fills its handle.

use super::handles::Handle;
use super::stores::{Store, Stores, WORD_SIZE, loaded_address};
use crate::abi::{HANDLE_SIZE, POINTER_SIZE, Sizes};
use crate::code_object::symbols::Symbol;
use crate::code_object::{Address, CodeObject, Kernel};
use crate::diagnostic::{Fault, fault};
use crate::text::name::Quoted;

/// The contents that one handle is to have.
#[derive(Clone, Copy)]
pub(crate) struct Fill {
    pub handle: Address,
    pub descriptor: Address,
    /// This is `None` for a handle that holds the pointer only.
    pub sizes: Option<Sizes>,
}

impl Fill {
    pub fn new(handle: &Handle, descriptor: &Symbol, sizes: Sizes) -> Self {
        let sizes = (handle.len() == HANDLE_SIZE).then_some(sizes);
        Self { handle: handle.address(), descriptor: descriptor.address(), sizes }
    }

    /// Returns what CLR writes into a handle that a key names. CLR takes the sizes from the metadata.
    /// Local symbols count as found, which shows what the compiler meant.
    pub fn by_runtime(object: &CodeObject, handle: &Handle) -> Option<Self> {
        let kernel = object.kernel(handle.key?);
        let descriptor = object.symbol_of(kernel)?;
        let sizes = kernel.entry.sizes()?;
        Some(Self::new(handle, descriptor, sizes))
    }

    pub fn len(self) -> u64 {
        if self.sizes.is_some() { HANDLE_SIZE } else { POINTER_SIZE }
    }

    pub fn stores(fills: &[Self]) -> Stores {
        let mut stores = Vec::with_capacity(fills.len() * 2);
        for (order, fill) in (0..).zip(fills) {
            let address = fill.handle;
            let value = loaded_address(fill.descriptor);
            stores.push(Store { address, value, order, len: WORD_SIZE, is_pointer: true });
            if let Some(sizes) = fill.sizes {
                let address = fill.handle.plus(POINTER_SIZE);
                let value = sizes.to_word();
                stores.push(Store { address, value, order, len: WORD_SIZE, is_pointer: false });
            }
        }
        Stores::new(stores)
    }
}

/// Returns a fault if CLR cannot look up the kernel's descriptor.
pub(crate) fn kernel_not_found(object: &CodeObject, kernel: &Kernel) -> Option<Fault> {
    let why = match object.symbol_of(kernel) {
        None => "is no descriptor that the object defines",
        Some(symbol) if !object.is_descriptor(symbol) => "is no descriptor",
        Some(symbol) if !symbol.is_registered() => "is local",
        Some(_) => return None,
    };
    let name = kernel.quoted();
    let symbol = Quoted(&kernel.entry.symbol);
    Some(fault!(KernelNotFound, "the symbol {symbol} of kernel {name} {why}").about(kernel))
}

/// Returns a fault if the kernel's metadata gives other sizes than its descriptor.
pub(crate) fn size_disagreement(kernel: &Kernel, actual: Sizes) -> Option<Fault> {
    let listed = kernel.entry.sizes()?;
    if listed == actual {
        return None;
    }
    let name = kernel.quoted();
    let fault = fault!(
        KernelSizes,
        "kernel {name} has the sizes {listed} in its metadata, but {actual} in its descriptor"
    );
    Some(fault.about(kernel))
}
