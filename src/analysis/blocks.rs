//! Finds the function of a handle's block.
//!
//! The kernel that wraps a block has no line rows, but the block's function does, and it has the
//! kernel's name without `_kernel`.

use hashbrown::HashMap;

use crate::code_object::symbols::Symbol;
use crate::code_object::{Address, CodeObject};
use crate::loader::{Handle, handle_stem, without_number};

/// With more blocks of one name than this, none is found.
const MOST_NAMESAKES: usize = 64;

/// The functions that may be blocks.
#[derive(Default)]
pub(super) struct Functions<'a> {
    /// The key is the name that a function had before LTO made it unique with `.N`.
    by_stem: HashMap<&'a [u8], Vec<Symbol<'a>>>,
    /// This counts the kernels that have each such name, with `_kernel` after it.
    kernels: HashMap<&'a [u8], usize>,
    /// This counts the functions that start at each address. The linker may have folded several
    /// into one.
    starts: HashMap<Address, usize>,
}

fn block_stem(kernel: &[u8]) -> Option<&[u8]> {
    without_number(kernel).strip_suffix(b"_kernel")
}

impl<'a> Functions<'a> {
    pub fn new(object: &CodeObject<'a>) -> Self {
        let mut functions = Self::default();
        for &(_, id) in &object.descriptors {
            if let Some(stem) = block_stem(object.kernel_name(id)) {
                *functions.kernels.entry(stem).or_default() += 1;
            }
        }
        for function in object.functions().unwrap_or_default() {
            // clang itself numbers blocks with `.N` too, but their kernels are `<name>.N_kernel`.
            let has_kernel = functions.kernels.contains_key(function.name);
            let stem = if has_kernel { function.name } else { without_number(function.name) };
            functions.by_stem.entry(stem).or_default().push(function);
            // `<name>$local` is only a second name that the compiler gives a function.
            if !function.name.ends_with(b"$local") {
                *functions.starts.entry(function.address()).or_default() += 1;
            }
        }
        functions
    }

    /// Returns where the code of a handle's block starts, unless that is in doubt.
    pub fn block_of(&self, object: &CodeObject, handle: &Handle) -> Option<Address> {
        let descriptor = handle.kernel(object);
        let kernel = match descriptor {
            Some(id) => object.kernel_name(id),
            None => handle_stem(handle.symbol.name)?,
        };
        let start = if let Some(stem) = block_stem(kernel)
            && let Some(namesakes) = self.by_stem.get(stem)
        {
            self.pick_namesake(kernel, stem, namesakes)?
        } else {
            // A kernel that was declared in source is no wrapper, and has rows of its own.
            object.entry_point(&object.symbols[descriptor?])?
        };
        let is_folded = self.starts.get(&start).is_some_and(|&count| count > 1);
        if is_folded { None } else { Some(start) }
    }

    /// Picks the one function that can be the kernel's block, among those whose name was `stem`.
    fn pick_namesake(&self, kernel: &[u8], stem: &[u8], namesakes: &[Symbol]) -> Option<Address> {
        if namesakes.len() > MOST_NAMESAKES {
            return None;
        }
        // LTO leaves the first of each name as it is. If a function is gone, a later one has its name.
        if self.kernels.get(stem).is_some_and(|&kernels| kernels != namesakes.len()) {
            return None;
        }
        let is_first = without_number(kernel) == kernel;
        let mut fitting = namesakes.iter().filter(|function| (function.name == stem) == is_first);
        let function = fitting.next()?;
        if fitting.next().is_some() { None } else { Some(function.address()) }
    }
}
