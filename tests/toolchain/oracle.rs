//! Loads code objects with AMD's own comgr and ROCr, on a stub driver, and compares GPU memory.
//! No kernel runs. The programs are in `oracle/`, and nothing here uses kdbind's code.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use object::read::elf::{ElfFile64, SectionHeader};
use object::{LittleEndian as LE, Object, ObjectSymbol, elf};

use crate::support::{Ran, Scratch, project};

static LOADER: LazyLock<PathBuf> = LazyLock::new(|| {
    // Renamed into place, since another test process may be running the program.
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let built = directory.path().join("load");
    let sources = ["load.c", "stub_driver.c"].map(|c| project("tests/toolchain/oracle").join(c));
    let flags = ["-O1", "-Wall", "-rdynamic", "-lhsa-runtime64", "-lamd_comgr", "-o"];
    Ran::of(Command::new("cc").args(sources).args(flags).arg(&built)).exits(0);
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("rocr-load");
    fs::rename(built, &program).unwrap();
    program
});

/// The options of `oracle/load.c`.
#[derive(Clone, Copy, PartialEq)]
pub enum Load {
    /// Fill the handles that the metadata names, as the OpenCL runtime does.
    Filled,
    /// Take symbols from `.dynsym`, which a stripped file needs.
    Stripped,
    /// Do not adapt the file to the stub GPU, a gfx900 under ROCr 5.2.
    Exact,
}

/// A kernel that the metadata lists. The address is ROCr's, and the sizes are comgr's.
#[derive(Debug, PartialEq)]
pub struct Kernel {
    pub symbol: String,
    pub address: u64,
    pub private_size: u32,
    pub group_size: u32,
}

impl Kernel {
    /// What a handle of this kernel must hold.
    pub fn handle(&self) -> Vec<u8> {
        let sizes = [self.private_size, self.group_size].map(u32::to_le_bytes);
        [&self.address.to_le_bytes(), sizes.as_flattened()].concat()
    }
}

#[derive(Default)]
pub struct Loaded {
    pub base: u64,
    pub kernels: Vec<Kernel>,
    /// The handles that the metadata names.
    pub fills: Vec<String>,
    pub memory: Vec<u8>,
}

impl Loaded {
    /// The memory of a symbol of `file`.
    pub fn contents(&self, file: &[u8], symbol: &str) -> Option<&[u8]> {
        let file = ElfFile64::<LE>::parse(file).unwrap();
        let symbol = file.symbol_by_name(symbol).unwrap();
        self.memory.get(symbol.address() as usize..)?.get(..symbol.size() as usize)
    }
}

/// Loads the objects into one executable, and describes the last.
pub fn load(objects: &[&Path], options: &[Load]) -> Result<Loaded, String> {
    let scratch = Scratch::new();
    let flags = options.iter().map(|option| match option {
        Load::Filled => "-f",
        Load::Stripped => "-d",
        Load::Exact => "-x",
    });
    let ran = Ran::of(Command::new(&*LOADER).args(flags).arg(scratch.path("image")).args(objects));
    if !ran.status.success() {
        return Err(format!("does not load ({}): {}", ran.status, ran.stderr.trim()));
    }
    let mut loaded = Loaded::default();
    for line in ran.stdout.lines() {
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["base", base] => loaded = Loaded { base: base.parse().unwrap(), ..Loaded::default() },
            ["kernel", symbol, address, private_size, group_size] => loaded.kernels.push(Kernel {
                symbol: symbol.into(),
                address: address.parse().unwrap(),
                private_size: private_size.parse().unwrap(),
                group_size: group_size.parse().unwrap(),
            }),
            ["fill", handle] => loaded.fills.push(handle.into()),
            _ => return Err(format!("the loader printed {line:?}")),
        }
    }
    Ok(Loaded { memory: scratch.read("image"), ..loaded })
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
    let want = load(&[original], &[options, &[Load::Filled]].concat())
        .map_err(|why| format!("the original {why}"))?;
    let got = load(&[patched], options).map_err(|why| format!("the patched object {why}"))?;
    if got.base != want.base {
        return Err(format!("loaded at {:#x}, not {:#x}", got.base, want.base));
    }
    compare_memory(&fs::read(original).unwrap(), &want.memory, &got.memory)?;
    if got.fills != if metadata == Metadata::KeysKept { &want.fills[..] } else { &[] } {
        return Err(format!("the metadata names {:?}, the original {:?}", got.fills, want.fills));
    }
    let gone = if metadata == Metadata::EnqueuedKernelsGone { want.fills.len() } else { 0 };
    if got.kernels.len() + gone != want.kernels.len()
        || !got.kernels.iter().all(|kernel| want.kernels.contains(kernel))
    {
        return Err(format!("the kernels are {:?}, not {:?}", got.kernels, want.kernels));
    }
    Ok(want.fills.len())
}

/// Compares the sections of `original` that kernels can see.
fn compare_memory(original: &[u8], want: &[u8], got: &[u8]) -> Result<(), String> {
    let file = ElfFile64::<LE>::parse(original).unwrap();
    let table = file.elf_section_table();
    for section in table.iter() {
        let name = String::from_utf8_lossy(table.section_name(LE, section).unwrap());
        let is_code_or_data = matches!(
            section.sh_type(LE),
            elf::SHT_PROGBITS | elf::SHT_NOBITS | elf::SHT_INIT_ARRAY | elf::SHT_FINI_ARRAY
        );
        let is_loaded = section.sh_flags(LE).contains(elf::SHF_ALLOC);
        if !is_code_or_data || !is_loaded || name == ".relro_padding" {
            continue;
        }
        let start = section.sh_addr(LE) as usize;
        let range = start..start + section.sh_size(LE) as usize;
        let got = got.get(range.clone()).ok_or_else(|| format!("{name} is not loaded"))?;
        let words = want[range].chunks(8).zip(got.chunks(8));
        if let Some((index, (want, got))) = words.enumerate().find(|(_, (a, b))| a != b) {
            return Err(format!("{name}+{:#x}: want {want:02x?}, got {got:02x?}", index * 8));
        }
    }
    Ok(())
}
