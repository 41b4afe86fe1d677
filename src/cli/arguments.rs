//! The command line. The help, the man page and the completions all come from here.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{ArgGroup, Args, Parser, Subcommand, ValueEnum};

use super::json_copy::JsonCopy;
use crate::abi::Release;
use crate::flags::{BindingFlags, DiffFlags, LimitFlags, SelectionFlags, VerifyFlags};
use crate::inspect::SortKey;
use crate::policy::ReportFormat;

const PATHS: &str =
    "Code objects, bundles, libraries, packages or directories; - is standard input";

/// Checks, shrinks and patches finished AMD GPU code, and tells whether your GPU will run it
#[derive(Parser)]
#[command(
    name = "kdbind",
    version,
    after_help = "\
Examples:
  kdbind patch k.hsaco            bind the handles of OpenCL device enqueue
  kdbind verify dist/             check a release
  kdbind slim x.whl --compress -o y.whl
                                  make a wheel or a library smaller
  kdbind doctor                   ask whether this machine's GPU runs the installed packages
  kdbind diff old.whl new.whl     compare two builds

Exit status:
  0  done, perhaps with warnings
  1  a file is at fault: an error finding, a refusal, or damage
  2  the job could not be done: usage, I/O, no memory, or no code object checked"
)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub(super) enum Command {
    /// Bind each handle to its kernel, so that the loader alone makes it right
    #[command(
        after_help = "Examples:\n  kdbind patch k.hsaco\n  kdbind patch libfoo.so -o libfoo.bound.so --hide handles"
    )]
    Patch(Patch),

    /// Find what would keep a code object from loading, or launch the wrong kernel
    #[command(
        after_help = "Examples:\n  kdbind verify build/ --expect-target gfx90a,gfx1100\n  kdbind verify bound.hsaco --against k.hsaco"
    )]
    Verify(Verify),

    /// Shrink libraries and wheels: drop the code of other GPUs, and compress
    #[command(
        after_help = "Examples:\n  kdbind slim libfoo.so --compress -o small/libfoo.so\n  kdbind slim x.whl --target gfx1100 --compress --dry-run"
    )]
    Slim(Slim),

    /// Say which installed packages will run on this machine's GPUs
    #[command(
        after_help = "Examples:\n  kdbind doctor\n  kdbind doctor ~/venv --gpu 'RX 6700 XT' --rocm 7.2"
    )]
    Doctor(Doctor),

    /// Show the GPUs, the kernels and what they need, the handles, and who enqueues whom
    #[command(
        after_help = "Examples:\n  kdbind inspect x.whl --summary\n  kdbind inspect libfoo.so --target gfx942 --sort spills --top 10\n  kdbind inspect k.hsaco --format dot | dot -Tsvg -o k.svg"
    )]
    Inspect(Inspect),
    /// Compare two builds: GPUs and kernels that came or went, and what got worse
    #[command(after_help = "Example:\n  kdbind diff x-1.0.whl x-1.1.whl --fail-on spills,targets")]
    Diff(Diff),

    /// Write each code object of a container to a file of its own
    #[command(after_help = "Example:\n  kdbind extract libfoo.so -o objects/")]
    Extract(Extract),

    /// Run lld, and bind its output if that is a code object
    #[command(
        after_help = "Example:\n  kdbind link --linker ld.lld -- -shared k.o -o k.hsaco\n\nWith KDBIND_LOG=FILE, each link appends one line to FILE."
    )]
    Link(Link),

    /// Make a directory for COMPILER_PATH, whose ld.lld and lld bind what they link
    #[command(
        after_help = "Example:\n  eval \"$(kdbind shim build/shim --linker ld.lld)\" && make"
    )]
    Shim(Shim),

    /// Say what a rule or a runtime's error means, and what to do about it
    #[command(
        after_help = "Examples:\n  kdbind explain handle-unbound\n  kdbind explain hipErrorNoBinaryForGpu"
    )]
    Explain {
        /// A rule's name or a runtime's error; without one, the rules are listed
        #[arg(value_name = "RULE|ERROR")]
        words: Vec<String>,
    },

    /// Print completions for a shell
    #[command(
        after_help = "Example:\n  kdbind completions bash > ~/.local/share/bash-completion/completions/kdbind"
    )]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },

    /// Print the man page
    #[command(after_help = "Example:\n  kdbind man | man -l -")]
    Man,
}

#[derive(Args)]
pub(super) struct Patch {
    #[arg(value_name = "PATH", required = true, help = PATHS)]
    pub paths: Vec<PathBuf>,

    /// Write here, even if there is nothing to bind, and leave the one input as it is; - is standard output
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,

    /// Do everything but write
    #[arg(long)]
    pub dry_run: bool,

    /// The form of the report
    #[arg(long, default_value = "text", ignore_case = true)]
    pub format: TextOrJson,

    #[command(flatten)]
    pub limits: LimitFlags,

    #[command(flatten)]
    pub json_copy: JsonCopy,

    #[command(flatten)]
    pub binding: BindingFlags,
}

#[derive(Args)]
pub(super) struct Verify {
    #[arg(value_name = "PATH", required = true, help = PATHS)]
    pub paths: Vec<PathBuf>,

    /// Also prove that PATH is a faithful patch of this file, or of its twin in this directory
    #[arg(long, value_name = "ORIGINAL")]
    pub against: Option<PathBuf>,

    #[command(flatten)]
    pub checks: VerifyFlags,

    /// Fail only on findings that this output of `--format baseline` or `--format json` lacks
    #[arg(long, value_name = "REPORT")]
    pub baseline: Option<PathBuf>,
    /// Take settings and exceptions from this file [default: the nearest kdbind.toml or pyproject.toml with [tool.kdbind]]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Also fail on all that `kdbind doctor` fails on this machine, or on one with these GPUs
    #[arg(long, value_name = "GFX,...", num_args = 0..=1, require_equals = true)]
    pub doctor: Option<Vec<String>>,
    /// As for `kdbind doctor`
    #[arg(long, value_name = "DIR", requires = "doctor")]
    pub topology: Option<PathBuf>,
    /// The form of the report [default: text]
    #[arg(long, ignore_case = true)]
    pub format: Option<ReportFormat>,

    /// List each file and part that has no code object, and what it is
    #[arg(short, long)]
    pub verbose: bool,

    #[command(flatten)]
    pub limits: LimitFlags,

    #[command(flatten)]
    pub json_copy: JsonCopy,
}

#[derive(Args)]
#[command(
    group = ArgGroup::new("gain").args(["target", "compress"]).required(true).multiple(true),
    group = ArgGroup::new("destination").args(["output", "in_place", "dry_run"]).required(true)
)]
pub(super) struct Slim {
    /// Bundles, libraries, programs, wheels or directories
    #[arg(value_name = "PATH", required = true)]
    pub paths: Vec<PathBuf>,

    /// Keep only the code that these GPUs would pick
    #[arg(long, value_name = "GFX,...")]
    pub target: Vec<String>,

    /// Compress the bundles, which needs ROCm 6.2 or later
    #[arg(long)]
    pub compress: bool,

    /// Write only what this ROCm release can read
    #[arg(long, value_name = "X.Y")]
    pub rocm: Option<Release>,

    /// Write this file or directory, and leave the one input as it is; - is standard output
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,

    /// Replace and remove the input's own files
    #[arg(long)]
    pub in_place: bool,

    /// Do everything but write
    #[arg(long)]
    pub dry_run: bool,

    /// The form of the report
    #[arg(long, default_value = "text", ignore_case = true)]
    pub format: TextOrJson,

    #[command(flatten)]
    pub limits: LimitFlags,

    #[command(flatten)]
    pub json_copy: JsonCopy,
}

#[derive(Args)]
pub(super) struct Doctor {
    /// Environments, folders, wheels or libraries [default: Python's packages, and ROCm]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,

    /// Judge for these GPUs and not for this machine's, such as gfx1100 or 'RX 7900 XTX'
    #[arg(long, value_name = "GFX,...")]
    pub gpu: Vec<String>,

    /// List the names that --gpu takes
    #[arg(long, exclusive = true)]
    pub list_gpus: bool,

    /// Read the GPUs from this folder [default: /sys/class/kfd/kfd/topology]
    #[arg(long, value_name = "DIR")]
    pub topology: Option<PathBuf>,

    /// Judge for this ROCm release and not for the one that is found
    #[arg(long, value_name = "X.Y")]
    pub rocm: Option<Release>,

    /// The form of the report
    #[arg(long, default_value = "text", ignore_case = true)]
    pub format: TextOrJson,

    /// Name the files that keep each package from running
    #[arg(short, long)]
    pub verbose: bool,

    #[command(flatten)]
    pub limits: LimitFlags,

    #[command(flatten)]
    pub json_copy: JsonCopy,
}

#[derive(Args)]
pub(super) struct Inspect {
    #[arg(value_name = "PATH", required = true, help = PATHS)]
    pub paths: Vec<PathBuf>,

    /// The form of the report
    #[arg(long, default_value = "text", ignore_case = true)]
    pub format: InspectFormat,
    /// Show only which files have code for which GPUs, on one screen
    #[arg(long, conflicts_with_all = ["sort", "top"])]
    pub summary: bool,
    #[command(flatten)]
    pub selection: SelectionFlags,
    /// List the kernels of all objects in one table, from the worst
    #[arg(long, value_name = "COLUMN", value_parser = sort_parser(), ignore_case = true)]
    pub sort: Option<SortKey>,
    /// Only the first N of that table; without --sort, the largest
    #[arg(long, value_name = "N")]
    pub top: Option<usize>,
    /// Print the instructions of the kernels that --kernel chooses, with an installed llvm-objdump
    #[arg(long, requires = "kernel", conflicts_with_all = ["summary", "sort", "top", "format"])]
    pub disassemble: bool,
    /// Show each kernel's inputs, with --kernel also its arguments and addresses, and what was skipped
    #[arg(short, long)]
    pub verbose: bool,

    #[command(flatten)]
    pub limits: LimitFlags,

    #[command(flatten)]
    pub json_copy: JsonCopy,
}

#[derive(Args)]
pub(super) struct Diff {
    /// A code object, bundle, library, package or directory
    pub old: PathBuf,
    /// The same, of the later build
    pub new: PathBuf,
    #[command(flatten)]
    pub comparison: DiffFlags,
    /// Without --fail-on, take the gates from this file [default: the nearest kdbind.toml or pyproject.toml with [tool.kdbind]]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The form of the report
    #[arg(long, default_value = "text", ignore_case = true)]
    pub format: DiffFormat,
    /// On a terminal, list every change and not only the worst
    #[arg(short, long)]
    pub verbose: bool,
    #[command(flatten)]
    pub limits: LimitFlags,

    #[command(flatten)]
    pub json_copy: JsonCopy,
}

#[derive(Args)]
pub(super) struct Extract {
    #[arg(help = PATHS)]
    pub path: PathBuf,

    /// The directory to write into; no file in it is overwritten
    #[arg(short, long, value_name = "DIR")]
    pub output: PathBuf,

    /// Write only the objects that run on one of these GPUs
    #[arg(long, value_name = "GFX,...")]
    pub target: Vec<String>,

    /// Write only the objects that have a kernel whose mangled or demangled name matches (repeatable)
    #[arg(long, value_name = "GLOB")]
    pub kernel: Vec<String>,

    #[command(flatten)]
    pub limits: LimitFlags,
}

#[derive(Args)]
pub(super) struct Link {
    /// The real linker
    #[arg(long, value_name = "LLD")]
    pub linker: PathBuf,

    /// The linker's arguments
    #[arg(value_name = "ARGS", last = true)]
    pub arguments: Vec<OsString>,

    #[command(flatten)]
    pub binding: BindingFlags,
}

#[derive(Args)]
pub(super) struct Shim {
    /// The directory to make
    #[arg(value_name = "DIR")]
    pub directory: PathBuf,

    /// The real linker, which is looked up now and pinned
    #[arg(long, value_name = "LLD")]
    pub linker: PathBuf,

    #[command(flatten)]
    pub binding: BindingFlags,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum TextOrJson {
    Text,
    Json,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum InspectFormat {
    Text,
    Json,
    Dot,
    Markdown,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum DiffFormat {
    Text,
    Json,
    Markdown,
}

fn sort_parser() -> impl TypedValueParser<Value = SortKey> {
    let value = |key: SortKey| PossibleValue::new(key.names[0]).aliases(&key.names[1..]);
    let key_named = |word: String| {
        let is_named =
            |key: &SortKey| key.names.iter().any(|name| name.eq_ignore_ascii_case(&word));
        SortKey::all().into_iter().find(is_named).expect("the parser takes only these names")
    };
    PossibleValuesParser::new(SortKey::all().into_iter().map(value)).map(key_named)
}
