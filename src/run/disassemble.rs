//! `inspect --disassemble`: hands the chosen kernels to an installed `llvm-objdump`.

use std::cmp::Reverse;
use std::env;
use std::fs::{self, File};
use std::io::{Seek, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::inspect_paths;
use super::options::InspectOptions;
use crate::abi::Target;
use crate::analysis::kernel_list;
use crate::analysis::selection::Selection;
use crate::container;
use crate::diagnostic::{Blocks, Error, ErrorKind, Result};
use crate::report::{Description, Disassembly, Kernel, Run};
use crate::resources::allowance::Allowance;
use crate::resources::context::Observer;
use crate::text::name::{printable, printable_path};
use crate::tree::{FileFacts, ObjectFacts};
use crate::{loader, policy};

const PROGRAM: &str = "llvm-objdump";
/// Each kernel takes a process, and its text stays in memory.
const MOST_KERNELS: usize = 256;

pub(crate) struct Disassembled {
    pub run: Run,
    pub kernels: Vec<Disassembly>,
}

/// The chosen kernels of one object.
#[derive(Clone)]
struct Listing {
    kernels: Vec<Kernel>,
    /// The object, in a temporary file without a name. So nothing is left behind after a signal.
    copy: Arc<File>,
}

impl From<Listing> for Description {
    fn from(listing: Listing) -> Self {
        Self { kernels: listing.kernels, ..Self::default() }
    }
}

pub(crate) fn paths(
    paths: &[PathBuf],
    options: &InspectOptions,
    observer: &dyn Observer,
) -> Result<Disassembled> {
    let selection = Selection::new(&options.targets, &options.kernels)?;
    let programs = find_programs()?;
    let count = AtomicUsize::new(0);
    let mut facts = inspect_paths::scan(paths, options, observer, |input, context| {
        let job = |bytes: &[u8], _: &_, _: &mut Allowance| list(bytes, &selection, &count);
        Ok(FileFacts::new(container::read(input.without_hashes(), context, job)?))
    })?;
    // The hard links of a file are listed once, and disassembled under each name.
    let listed = facts.results.iter().map(|listing| listing.kernels.len()).sum();
    let count = count.into_inner().max(listed);
    if count > MOST_KERNELS {
        let text = format!(
            "{count} kernels match, past the limit of {MOST_KERNELS}. Choose fewer with --kernel and --target."
        );
        return Err(Error::invalid_option(text));
    }

    let mut kernels = Vec::new();
    for (object, listing) in facts.tree.objects.iter().zip(&facts.results) {
        let path = facts.tree.shown_path(object);
        let gpu = object.target.and_then(Target::gpu).map(|gpu| gpu.name);
        match disassemble_object(&programs, listing, gpu, &path) {
            Ok(done) => kernels.extend(done),
            Err(error) => facts.errors.push(error.at(&path)),
        }
    }
    let mut run = policy::judge_without_rules(facts);
    if count == 0 && !run.files.is_empty() {
        run.failures.extend(selection.no_match());
    }
    Ok(Disassembled { run, kernels })
}

/// Lists the program in `PATH`, that of ROCm, and those with a version in their name, from the newest.
fn find_programs() -> Result<Vec<PathBuf>> {
    let mut folders = Vec::from_iter(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    folders.retain(|folder| !folder.as_os_str().is_empty());
    let rocm =
        PathBuf::from(env::var_os("ROCM_PATH").unwrap_or("/opt/rocm".into())).join("llvm/bin");
    let plain = folders.iter().chain([&rocm]).map(|folder| folder.join(PROGRAM));
    let mut programs = Vec::from_iter(plain.filter(|path| path.is_file()));

    let entries = folders.iter().flat_map(fs::read_dir).flatten().flatten();
    let mut versioned = Vec::from_iter(entries.map(|entry| entry.path()));
    versioned.retain(|path| version_in(path).is_some());
    versioned.sort_by_key(|path| Reverse(version_in(path)));
    versioned.dedup_by_key(|path| version_in(path));
    programs.extend(versioned);
    if programs.is_empty() {
        let text = "--disassemble needs llvm-objdump, and there is none in PATH or in ROCm's llvm/bin. Install \
                    LLVM, or write the kernel's object with `kdbind extract --kernel`.";
        return Err(Error::new(ErrorKind::Io, text));
    }
    Ok(programs)
}

/// Reads the number in a name such as `llvm-objdump-22`.
fn version_in(path: &Path) -> Option<u32> {
    path.file_name()?.to_str()?.strip_prefix(PROGRAM)?.strip_prefix('-')?.parse().ok()
}

/// `count` has the number of kernels that have been chosen so far.
fn list(
    bytes: &[u8],
    selection: &Selection,
    count: &AtomicUsize,
) -> Result<Option<ObjectFacts<Listing>>> {
    let loaded = loader::load(bytes)?;
    loaded.allows(Blocks::Listing)?;
    if !selection.has_target(loaded.object.target) {
        return Ok(None);
    }
    let described = kernel_list::kernels(&loaded, selection);
    let kernels = Vec::from_iter(described.into_iter().map(|it| it.kernel));
    let before = count.fetch_add(kernels.len(), Ordering::Relaxed);
    if kernels.is_empty() || before + kernels.len() > MOST_KERNELS {
        return Ok(None);
    }
    let copy = tempfile::tempfile().and_then(|mut file| file.write_all(bytes).map(|()| file));
    let copy =
        copy.map_err(|error| Error::io(&env::temp_dir(), "write a file for llvm-objdump", &error))?;
    Ok(Some(ObjectFacts::new(&loaded.object, Listing { kernels, copy: Arc::new(copy) })))
}

/// `path` is that of the object in the report.
fn disassemble_object(
    programs: &[PathBuf],
    listing: &Listing,
    gpu: Option<&str>,
    path: &str,
) -> Result<Vec<Disassembly>> {
    let mut done = Vec::new();
    for kernel in &listing.kernels {
        let range = kernel.address_range.as_ref().filter(|range| !range.is_empty());
        let instructions =
            range.map(|range| disassemble(programs, &listing.copy, gpu, range)).transpose()?;
        done.push(Disassembly {
            object: path.to_owned(),
            kernel: kernel.name.clone(),
            instructions,
        });
    }
    Ok(done)
}

/// A distribution's default LLVM is often older than the GPU, so each program gets its turn. There is
/// at least one.
fn disassemble(
    programs: &[PathBuf],
    object: &File,
    gpu: Option<&str>,
    range: &Range<u64>,
) -> Result<String> {
    run(&programs[0], object, gpu, range).or_else(|first_error| {
        let mut others = programs[1..].iter();
        others.find_map(|program| run(program, object, gpu, range).ok()).ok_or(first_error)
    })
}

/// The kernel is chosen by its addresses, so that no name from a file is part of a command.
fn run(program: &Path, mut object: &File, gpu: Option<&str>, range: &Range<u64>) -> Result<String> {
    let mut command = Command::new(program);
    command.arg("-d").args(gpu.map(|gpu| format!("--mcpu={gpu}")));
    command.args([
        format!("--start-address={:#x}", range.start),
        format!("--stop-address={:#x}", range.end),
    ]);
    let program = printable_path(program);
    let failure = |why: String| {
        Error::new(
            ErrorKind::Io,
            format!("{program} has failed, and may be too old for this GPU: {why}"),
        )
    };
    let input = object.rewind().and_then(|()| object.try_clone());
    let output = input
        .and_then(|input| command.arg("-").stdin(input).output())
        .map_err(|error| failure(error.to_string()))?;
    // For a GPU that it does not know it only complains, and then prints nonsense.
    let is_unknown_gpu =
        memchr::memmem::find(&output.stderr, b"not a recognized processor").is_some();
    if !output.status.success() || is_unknown_gpu {
        let first_line = output.stderr.split(|&byte| byte == b'\n').next().unwrap_or_default();
        return Err(failure(printable(first_line)));
    }
    Ok(instructions_in(&output.stdout))
}

/// Drops the lines about the file, and makes the others safe to print.
fn instructions_in(output: &[u8]) -> String {
    let mut text = String::new();
    for line in output.split(|&byte| byte == b'\n') {
        if !line.is_empty() && !line.starts_with(b"<stdin>") && !line.starts_with(b"Disassembly of")
        {
            text += &Vec::from_iter(line.split(|&byte| byte == b'\t').map(printable)).join("\t");
            text.push('\n');
        }
    }
    text
}
