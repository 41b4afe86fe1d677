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
pub(super) struct Functions<'a> {
    /// By the name that they had before LTO made it unique with `.N`.
    by_stem: HashMap<&'a [u8], Vec<Symbol<'a>>>,
    /// How many kernels have each such name, with `_kernel` after it.
    kernels: HashMap<&'a [u8], usize>,
    /// How many functions start at each address. The linker may have folded several into one.
    starts: HashMap<Address, usize>,
}

fn block_stem(kernel: &[u8]) -> Option<&[u8]> {
    without_number(kernel).strip_suffix(b"_kernel")
}

impl<'a> Functions<'a> {
    pub fn new(object: &CodeObject<'a>) -> Self {
        let (by_stem, kernels, starts) = Default::default();
        let mut functions = Self { by_stem, kernels, starts };
        for stem in
            object.descriptors.iter().filter_map(|&(_, id)| block_stem(object.kernel_name(id)))
        {
            *functions.kernels.entry(stem).or_default() += 1;
        }
        for function in object.functions().unwrap_or_default() {
            // clang itself numbers blocks with `.N` too, but their kernels are `<name>.N_kernel`.
            let has_kernel = functions.kernels.contains_key(function.name);
            let stem = if has_kernel { function.name } else { without_number(function.name) };
            functions.by_stem.entry(stem).or_default().push(function);
            *functions.starts.entry(function.address()).or_default() +=
                usize::from(!function.name.ends_with(b"$local"));
        }
        functions
    }

    pub fn block_of(&self, object: &CodeObject, handle: &Handle) -> Option<Address> {
        let descriptor = handle.kernel(object);
        let kernel =
            descriptor.map(|id| object.kernel_name(id)).or(handle_stem(handle.symbol.name))?;
        let start = match block_stem(kernel).and_then(|stem| Some((stem, self.by_stem.get(stem)?)))
        {
            // LTO leaves the first of each name as it is. If a function is gone, a later one has its name.
            Some((stem, functions))
                if self.kernels.get(stem).is_none_or(|&kernels| kernels == functions.len()) =>
            {
                let is_first = without_number(kernel) == kernel;
                let mut fitting = functions
                    .iter()
                    .take(MOST_NAMESAKES + 1)
                    .filter(|function| (function.name == stem) == is_first);
                fitting
                    .next()
                    .filter(|_| fitting.next().is_none() && functions.len() <= MOST_NAMESAKES)?
                    .address()
            }
            Some(_) => return None,
            // A kernel that was declared in source is no wrapper, and has rows of its own.
            None => object.entry_point(&object.symbols[descriptor?])?,
        };
        self.starts.get(&start).is_none_or(|&count| count <= 1).then_some(start)
    }
}
