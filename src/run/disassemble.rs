//! `inspect --disassemble`: hands the chosen kernels to an installed `llvm-objdump`.

use std::cmp::Reverse;
use std::env;
use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::inspect_paths;
use super::options::InspectOptions;
use crate::analysis::kernel_list;
use crate::analysis::selection::Selection;
use crate::container;
use crate::diagnostic::{Blocks, Error, ErrorKind, Result};
use crate::report::{Description, Disassembly, Kernel, Run};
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
    /// The text of each kernel, if it has instructions.
    instructions: Vec<Option<String>>,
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
    let job = Disassembler {
        programs: find_programs()?,
        selection: &selection,
        count: AtomicUsize::new(0),
    };
    let facts = inspect_paths::scan(paths, options, observer, |input, context| {
        let found =
            container::read(input.without_hashes(), context, |bytes, _, _| job.object(bytes));
        Ok(FileFacts::new(found?))
    })?;
    let count = job.count.into_inner();
    if count > MOST_KERNELS {
        let text = format!(
            "{count} kernels match, past the limit of {MOST_KERNELS}. Choose fewer with --kernel and --target."
        );
        return Err(Error::invalid_option(text));
    }
    let mut kernels = Vec::new();
    for (object, listing) in facts.tree.objects.iter().zip(&facts.results) {
        for (kernel, instructions) in listing.kernels.iter().zip(&listing.instructions) {
            kernels.push(Disassembly {
                object: facts.tree.shown_path(object),
                kernel: kernel.name.clone(),
                instructions: instructions.clone(),
            });
        }
    }
    let mut run = policy::judge_without_rules(facts);
    if kernels.is_empty() && !run.files.is_empty() {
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

struct Disassembler<'d> {
    /// There is at least one.
    programs: Vec<PathBuf>,
    selection: &'d Selection,
    /// How many kernels have been chosen so far.
    count: AtomicUsize,
}

impl Disassembler<'_> {
    fn object(&self, bytes: &[u8]) -> Result<Option<ObjectFacts<Listing>>> {
        let loaded = loader::load(bytes)?;
        loaded.allows(Blocks::Listing)?;
        if !self.selection.has_target(loaded.object.target) {
            return Ok(None);
        }
        let kernels = Vec::from_iter(
            kernel_list::kernels(&loaded, self.selection).into_iter().map(|it| it.kernel),
        );
        let before = self.count.fetch_add(kernels.len(), Ordering::Relaxed);
        if kernels.is_empty() || before + kernels.len() > MOST_KERNELS {
            return Ok(None);
        }
        let cannot_write =
            |error| Error::io(&env::temp_dir(), "write a file for llvm-objdump", &error);
        let mut file = tempfile::NamedTempFile::new().map_err(cannot_write)?;
        file.write_all(bytes).map_err(cannot_write)?;
        let gpu = loaded.object.target.gpu().map(|gpu| gpu.name);
        let mut instructions = Vec::new();
        for kernel in &kernels {
            let range = kernel.address_range.as_ref().filter(|range| !range.is_empty());
            let text = range.map(|range| self.disassemble(file.path(), gpu, range));
            instructions.push(text.transpose()?);
        }
        Ok(Some(ObjectFacts::new(&loaded.object, Listing { kernels, instructions })))
    }

    /// A distribution's default LLVM is often older than the GPU, so each program gets its turn.
    fn disassemble(&self, file: &Path, gpu: Option<&str>, range: &Range<u64>) -> Result<String> {
        Self::run(&self.programs[0], file, gpu, range).or_else(|first_error| {
            let mut others = self.programs[1..].iter();
            others.find_map(|program| Self::run(program, file, gpu, range).ok()).ok_or(first_error)
        })
    }

    /// The kernel is chosen by its addresses, so that no name from a file is part of a command.
    fn run(program: &Path, file: &Path, gpu: Option<&str>, range: &Range<u64>) -> Result<String> {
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
        let output = command
            .arg(file)
            .stdin(Stdio::null())
            .output()
            .map_err(|error| failure(error.to_string()))?;
        // For a GPU that it does not know it only complains, and then prints nonsense.
        let is_unknown_gpu =
            memchr::memmem::find(&output.stderr, b"not a recognized processor").is_some();
        if !output.status.success() || is_unknown_gpu {
            let first_line = output.stderr.split(|&byte| byte == b'\n').next().unwrap_or_default();
            return Err(failure(printable(first_line)));
        }
        Ok(instructions_in(&output.stdout, file.as_os_str()))
    }
}

/// Drops the lines about the file, and makes the others safe to print.
fn instructions_in(output: &[u8], file: &OsStr) -> String {
    let mut text = String::new();
    for line in output.split(|&byte| byte == b'\n') {
        if !line.is_empty()
            && !line.starts_with(file.as_encoded_bytes())
            && !line.starts_with(b"Disassembly of")
        {
            text += &Vec::from_iter(line.split(|&byte| byte == b'\t').map(printable)).join("\t");
            text.push('\n');
        }
    }
    text
}
