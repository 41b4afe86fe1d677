//! Binds and verifies the runtime handles of AMDGPU HSA code objects.
//!
//! Most functions take the bytes of a code object, or of a bundle, library, archive or package
//! that holds code objects, and touch no file. Those whose names end in `_paths` take files and
//! directories, as the commands do. All may be called from any thread. The threads that they start
//! for a large input take no signals, and end before the call returns.
//!
//! The default feature `files` adds the functions that take paths. The default features `cli` and
//! `capi` add the program and the C interface, and a Rust program needs neither of those.
//!
//! ```
//! # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/testdata/enqueue.hsaco");
//! let original = std::fs::read(path)?;
//! assert!(kdbind::verify(&original, &Default::default())?.has_errors());
//!
//! let patched = kdbind::patch(&original, &Default::default())?;
//! let bound = patched.bytes.expect("the sample has handles to bind");
//!
//! let mut options = kdbind::VerifyOptions::default();
//! options.against = Some(&original);
//! assert!(!kdbind::verify(&bound, &options)?.has_errors());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![cfg_attr(
    not(feature = "cli"),
    allow(dead_code, unused_imports, reason = "the layers have parts that only the program uses")
)]

// From the bottom up. `tests/product/layers.rs` holds each to the ones before it.
mod text;

mod bytes;

mod resources;

mod abi;

mod diagnostic;

mod code_object;

mod container;
mod isa;

mod loader;

mod report;

mod analysis;

mod tree;

mod diff;
mod inspect;
mod patch;
mod verify;

#[cfg(feature = "files")]
mod files;
mod policy;

mod run;

#[cfg(any(feature = "cli", feature = "capi"))]
mod flags;
#[cfg(any(feature = "cli", feature = "capi"))]
mod render;

#[cfg(feature = "cli")]
mod doctor;
#[cfg(feature = "cli")]
mod link;
#[cfg(feature = "cli")]
mod slim;

#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "capi")]
mod ffi;

#[cfg(all(fuzzing, feature = "cli"))]
pub mod fuzzing;

/// The `kdbind` program. It is here for `main.rs`, and is no part of the library's interface.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main as __main;
pub use diagnostic::{Error, ErrorKind, Severity, Source};
pub use patch::{Hide, PatchOptions};
pub use report::{
    Argument, Change, ChangeKind, Difference, Failure, FieldChange, FileChange, Finding, Handle,
    HandleChange, HandleState, Kernel, Object, Report, TargetChange,
};
pub use run::{DiffOptions, InspectOptions, VerifyOptions};

#[cfg(feature = "files")]
use std::path::Path;

use bytes::pieces::Pieces;
use container::Input;
use patch::Strictness;

/// The result of [`patch`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Patched {
    /// The new file, or `None` if there was nothing to do.
    pub bytes: Option<Vec<u8>>,
    /// The handles of each code object, and the warnings.
    pub report: Report,
}

/// Binds each handle to its kernel, so that the loader alone makes it right.
///
/// Each result is loaded in a model of the runtime and compared with the original first.
///
/// # Errors
///
/// If any code object in the file is damaged or would need a guess, nothing is patched.
pub fn patch(bytes: &[u8], options: &PatchOptions) -> Result<Patched, Error> {
    let patched = run::patch::bytes("", Input::in_memory(bytes), options, Strictness::MustHave)?;
    let bytes = patched.new_bytes.map(Pieces::into_vec).transpose()?;
    Ok(Patched { bytes, report: patched.run.into_report() })
}

/// Finds what would keep a file from loading, or make it launch the wrong kernel.
///
/// # Errors
///
/// If an option or the original is invalid, memory runs out, or no code object could be checked and
/// no finding fails for that. A fault of the file, damage too, is a finding: see
/// [`Report::has_errors`].
pub fn verify(bytes: &[u8], options: &VerifyOptions) -> Result<Report, Error> {
    if options.against_path.is_some() || options.baseline.is_some() || options.config.is_some() {
        let text =
            "`against_path`, `baseline` and `config` name files. Use `verify_paths` for them.";
        return Err(Error::invalid_option(text));
    }
    Ok(run::verify::bytes("", bytes, options.against, options.settings()?)?.into_report())
}

/// Does what `kdbind verify` does with these files and directories, and gives the same findings and
/// fingerprints. The run passes if [`Report::has_errors`] is false.
///
/// Large files are mapped into memory, and so are the large members of packages, which go through
/// temporary files without a name. If another program cuts a file short during the call, the
/// process gets `SIGBUS`, for which only the `kdbind` program has a handler.
///
/// # Errors
///
/// If an option, the configuration or the baseline is invalid. What goes wrong with one of the paths
/// is among [`Report::failures`].
#[cfg(feature = "files")]
pub fn verify_paths(paths: &[impl AsRef<Path>], options: &VerifyOptions) -> Result<Report, Error> {
    if options.against.is_some() {
        return Err(Error::invalid_option("`verify_paths` takes its original as `against_path`."));
    }
    let mut settings = options.settings()?;
    if let Some(file) = &options.config {
        run::configuration::apply(&mut settings, file)?;
    }
    Ok(run::verify_paths::run(&owned_paths(paths)?, settings, &())?.into_report())
}

/// Describes the target, the kernels and the handles of each code object, and who enqueues whom.
///
/// # Errors
///
/// If there is no code object, or one is too damaged to be read.
pub fn inspect(bytes: &[u8], options: &InspectOptions) -> Result<Report, Error> {
    Ok(run::inspect::bytes("", bytes, options)?.into_report())
}

/// Does what `kdbind inspect` does with these files and directories. It maps them as
/// [`verify_paths`] does.
///
/// # Errors
///
/// If an option is invalid. A file or part that cannot be read is among [`Report::failures`].
#[cfg(feature = "files")]
pub fn inspect_paths(
    paths: &[impl AsRef<Path>],
    options: &InspectOptions,
) -> Result<Report, Error> {
    Ok(run::inspect_paths::describe(&owned_paths(paths)?, options, &())?.into_report())
}

/// Finds the GPUs and kernels that came or went, and the kernels whose needs, instructions or
/// arguments have changed.
///
/// # Errors
///
/// As for [`inspect`], for either of the two.
pub fn diff(old: &[u8], new: &[u8], options: &DiffOptions) -> Result<Difference, Error> {
    run::diff::bytes(old, new, options)
}

/// Does what `kdbind diff` does with two files or directories. It maps them as [`verify_paths`] does.
///
/// # Errors
///
/// If an option is invalid or a file cannot be read, since its kernels would show as gone.
#[cfg(feature = "files")]
pub fn diff_paths(
    old: impl AsRef<Path>,
    new: impl AsRef<Path>,
    options: &DiffOptions,
) -> Result<Difference, Error> {
    run::diff::paths(old.as_ref(), new.as_ref(), options, &())?.into_difference()
}

/// A run over no path would pass without having checked anything, so that is an error.
#[cfg(feature = "files")]
fn owned_paths(paths: &[impl AsRef<Path>]) -> Result<Vec<std::path::PathBuf>, Error> {
    if paths.is_empty() {
        return Err(Error::invalid_option("no path was given. Name a file or a directory."));
    }
    Ok(paths.iter().map(|path| path.as_ref().to_owned()).collect())
}
