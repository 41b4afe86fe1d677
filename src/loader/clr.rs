//! The OpenCL runtime's part of a load: it looks up each listed kernel, and fills its handle.

use super::image::{Store, Stores, loaded_address};
use super::{Handle, Loaded};
use crate::abi::{HANDLE_SIZE, POINTER_SIZE, Sizes};
use crate::code_object::metadata::Entry;
use crate::code_object::symbols::Symbol;
use crate::code_object::{Address, CodeObject};
use crate::name::Quoted;
use crate::rules::{Fault, fault};

/// The contents that one handle is to have.
#[derive(Clone, Copy)]
pub(crate) struct Fill {
    pub handle: Address,
    pub descriptor: Address,
    /// `None` for a handle that holds the pointer only.
    pub sizes: Option<Sizes>,
}

impl Fill {
    pub fn new(handle: &Handle, descriptor: &Symbol, sizes: Sizes) -> Self {
        let sizes: Option<Sizes> = (handle.len() == HANDLE_SIZE).then_some(sizes);
        Self { handle: handle.address(), descriptor: descriptor.address(), sizes }
    }

    /// What CLR writes into a handle that a key names. It takes the sizes from the metadata.
    /// Local symbols count as found, which shows what the compiler meant.
    pub fn by_runtime(object: &CodeObject, handle: &Handle) -> Option<Self> {
        let entry: usize = handle.key?;
        let descriptor: &Symbol = &object.symbols[object.named[entry].descriptor?];
        Some(Self::new(handle, descriptor, object.metadata.entries[entry].sizes()?))
    }

    pub fn all_by_runtime(loaded: &Loaded) -> Vec<Self> {
        loaded
            .handles
            .iter()
            .filter_map(|handle| Self::by_runtime(&loaded.object, handle))
            .collect()
    }

    pub fn len(self) -> u64 {
        if self.sizes.is_some() { HANDLE_SIZE } else { POINTER_SIZE }
    }

    pub(super) fn stores(fills: &[Self]) -> Stores {
        let mut stores: Vec<Store> = Vec::with_capacity(fills.len() * 2);
        for (order, fill) in (0..).zip(fills) {
            let (address, value) = (fill.handle, loaded_address(fill.descriptor));
            stores.push(Store { address, value, order, len: 8, is_pointer: true });
            if let Some(sizes) = fill.sizes {
                let (address, value) = (address.plus(POINTER_SIZE), sizes.to_word());
                stores.push(Store { address, value, order, len: 8, is_pointer: false });
            }
        }
        Stores::new(stores)
    }
}

/// The fault of a metadata entry whose descriptor CLR cannot look up.
pub(crate) fn kernel_not_found(object: &CodeObject, entry: usize) -> Option<Fault> {
    let why: &str = match object.named[entry].descriptor.map(|id| &object.symbols[id]) {
        None => "is no descriptor that the object defines",
        Some(symbol) if !object.is_descriptor(symbol) => "is no descriptor",
        Some(symbol) if !symbol.is_registered() => "is local",
        Some(_) => return None,
    };
    let entry: &Entry = &object.metadata.entries[entry];
    let (kernel, symbol) = (Quoted(&entry.name), Quoted(&entry.symbol));
    Some(fault!(KernelNotFound, "the symbol {symbol} of kernel {kernel} {why}"))
}

/// The fault of a metadata entry that gives other sizes than its descriptor.
pub(crate) fn size_disagreement(entry: &Entry, actual: Sizes) -> Option<Fault> {
    let (kernel, listed) = (Quoted(&entry.name), entry.sizes().filter(|&sizes| sizes != actual)?);
    Some(fault!(
        KernelSizes,
        "kernel {kernel} has the sizes {listed} in its metadata, but {actual} in its descriptor"
    ))
}
