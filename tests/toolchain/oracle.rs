//! Loads code objects with AMD's own CLR, comgr and ROCr over the fake driver, and compares what
//! they make of two files. Nothing here uses kdbind's code.

mod adapt;
mod memory;
mod target;

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::Path;

use object::read::elf::ElfFile64;
use object::{LittleEndian as LE, Object, ObjectSymbol};
use serde::Deserialize;

use crate::release::{self, Feature, RELEASE};
use crate::support::Scratch;

/// How to load. By default the OpenCL runtime gets the exact bytes, on a GPU that suits them.
#[derive(Clone, Copy)]
pub enum Load {
    /// Drop what CLR copies into handles, so that memory is as the loader alone makes it.
    Unfilled,
    /// Describe a second load, which has none of the work that a process does only once.
    Twice,
    /// On this GPU, such as `gfx90a:xnack+`.
    Gpu(&'static str),
    /// Through the HIP runtime, which finds this kernel in a bundle or host library. Needs `Gpu`.
    Hip(&'static str),
    /// Edit this feature out of the file, if the release refuses it.
    Adapting(Feature),
}

/// A kernel of the OpenCL program. The sizes are those that comgr reads.
#[derive(Debug, PartialEq, Deserialize)]
pub struct Kernel {
    pub name: String,
    pub private_size: u32,
    pub group_size: u32,
}

#[derive(Deserialize)]
pub struct Loaded {
    pub base: u64,
    /// Sorted by name. HIP lists none.
    pub kernels: Vec<Kernel>,
    /// Each symbol that CLR asked ROCr for, with its loaded address.
    pub lookups: Vec<(String, u64)>,
    /// The handles into which CLR copied.
    pub fills: Vec<String>,
    pub dispatches: usize,
    pub ioctls: usize,
    #[serde(skip)]
    memory: Vec<u8>,
}

impl Loaded {
    /// The GPU's memory at these link-time addresses.
    pub fn at(&self, range: Range<u64>) -> Option<&[u8]> {
        self.memory.get(range.start as usize..range.end as usize)
    }

    /// The GPU's memory at a symbol of `file`.
    pub fn contents(&self, file: &[u8], symbol: &str) -> Option<&[u8]> {
        self.at(symbol_range(file, symbol))
    }

    /// The link-time address of each kernel's descriptor, as ROCr gave it to CLR.
    pub fn descriptors(&self) -> BTreeMap<&str, u64> {
        (self.lookups.iter())
            .filter(|(name, _)| !self.fills.contains(name))
            .map(|(name, address)| (name.as_str(), address.wrapping_sub(self.base)))
            .collect()
    }

    pub fn kernel(&self, name: &str) -> &Kernel {
        self.kernels.iter().find(|kernel| kernel.name == name).expect(name)
    }

    /// The sanitizer pads a handle to 32 bytes, and CLR copies bytes of its own stack into the padding.
    pub fn clear_handle_padding(&mut self, file: &[u8]) {
        for handle in &self.fills {
            let range = symbol_range(file, handle);
            self.memory[range.start as usize + 16..range.end as usize].fill(0);
        }
    }

    /// In version 2, ROCr puts a host pointer for debuggers into each kernel's header.
    fn clear_debugger_pointers(&mut self) {
        const RUNTIME_LOADER_KERNEL_SYMBOL: usize = 0x78;
        for header in self.descriptors().into_values().collect::<Vec<_>>() {
            let field = (header as usize).saturating_add(RUNTIME_LOADER_KERNEL_SYMBOL);
            if let Some(pointer) = self.memory.get_mut(field..field.saturating_add(8)) {
                pointer.fill(0);
            }
        }
    }
}

/// The link-time addresses of a symbol.
pub fn symbol_range(file: &[u8], symbol: &str) -> Range<u64> {
    let file = ElfFile64::<LE>::parse(file).unwrap();
    let mut symbols = file.symbols().chain(file.dynamic_symbols());
    let found = symbols.find(|candidate| candidate.name() == Ok(symbol)).expect(symbol);
    found.address()..found.address() + found.size()
}

pub fn load(file: &Path, options: &[Load]) -> Result<Loaded, String> {
    let mut bytes = fs::read(file).unwrap();
    let (mut arguments, mut gpu) = (vec!["file"], None);
    for &option in options {
        match option {
            Load::Unfilled => arguments.push("--drop-fills"),
            Load::Twice => arguments.push("--twice"),
            Load::Gpu(name) => gpu = Some(name.to_owned()),
            Load::Hip(kernel) => arguments.extend(["--hip", kernel]),
            Load::Adapting(feature) if RELEASE.refuses(feature) => {
                adapt::without(feature, &mut bytes);
            }
            Load::Adapting(_) => {}
        }
    }
    let gpu = gpu.unwrap_or_else(|| target::gpu_for(&bytes));
    arguments.extend(["--gpu", &gpu]);

    let scratch = Scratch::new();
    scratch.write("file", &bytes);
    let mut loaded: Loaded = release::run(&scratch, "load.py", arguments)
        .map_err(|why| format!("does not load {why}"))?;
    loaded.memory = scratch.read("memory");
    // The first segment has the ELF header, also where `file` is a container.
    if loaded.memory.get(target::EI_ABIVERSION) == Some(&target::ABI_VERSION_2) {
        loaded.clear_debugger_pointers();
    }
    Ok(loaded)
}

/// Loads gfx900 objects into one executable of ROCr, and gives the symbols of its kernels.
pub fn load_together(objects: &[&Path]) -> Result<Vec<String>, String> {
    #[derive(Deserialize)]
    struct Executable {
        kernels: Vec<String>,
    }
    release::run::<Executable>(&Scratch::new(), "load_together.py", objects).map(|it| it.kernels)
}

/// Whether the release has dropped this object's version. If so, asserts that it refuses the file.
pub fn is_refused_as_too_old(file: &Path) -> bool {
    let version = fs::read(file).unwrap()[target::EI_ABIVERSION];
    let is_too_old = version <= target::ABI_VERSION_3 && RELEASE.refuses(Feature::OldVersion);
    if is_too_old {
        let why = load(file, &[]).err().expect("the release takes an old version");
        assert!(why.contains("failed to get code object ISA name"), "{why}");
    }
    is_too_old
}

/// How a patched object's metadata must differ from the original's.
#[derive(Clone, Copy, PartialEq)]
pub enum Metadata {
    KeysGone,
    KeysKept,
    EnqueuedKernelsGone,
}

/// Checks that the loader alone makes of `patched` what the loader and the OpenCL runtime make of
/// `original`. Returns the number of handles that the runtime had to fill in `original`.
pub fn compare(original: &Path, patched: &Path) -> Result<usize, String> {
    compare_with(original, patched, Metadata::KeysGone, &[])
}

pub fn compare_with(
    original: &Path,
    patched: &Path,
    metadata: Metadata,
    options: &[Load],
) -> Result<usize, String> {
    let (want, got) = load_both(original, patched, options)?;
    want.same_code_and_data(&got, &fs::read(original).unwrap())?;
    if got.fills != if metadata == Metadata::KeysKept { &want.fills[..] } else { &[] } {
        return Err(format!("the runtime fills {:?}, in the original {:?}", got.fills, want.fills));
    }
    let gone = if metadata == Metadata::EnqueuedKernelsGone { want.fills.len() } else { 0 };
    if got.kernels.len() + gone != want.kernels.len()
        || !got.kernels.iter().all(|kernel| want.kernels.contains(kernel))
    {
        return Err(format!("the kernels are {:?}, not {:?}", got.kernels, want.kernels));
    }
    let (wanted, found) = (want.descriptors(), got.descriptors());
    if found.iter().any(|(symbol, address)| wanted.get(symbol) != Some(address)) {
        return Err(format!("the descriptors are at {found:x?}, not {wanted:x?}"));
    }
    Ok(want.fills.len())
}

/// Loads `original` as the runtime does, and `patched` without the runtime's fill.
pub fn load_both(
    original: &Path,
    patched: &Path,
    options: &[Load],
) -> Result<(Loaded, Loaded), String> {
    let want = load(original, options).map_err(|why| format!("the original {why}"))?;
    let got = load(patched, &[options, &[Load::Unfilled]].concat())
        .map_err(|why| format!("the patched object {why}"))?;
    Ok((want, got))
}
