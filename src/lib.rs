//! Binds and verifies the runtime handles of AMDGPU HSA code objects.
//!
//! The functions take the bytes of a code object, or of a bundle, library, archive or package
//! that holds code objects. They touch no file, and may be called from any thread. The threads that
//! they start for a large input take no signals, and end before the call returns.
//!
//! The default features `cli` and `capi` add the program and the C interface. A Rust program needs
//! neither.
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
mod bytes;

mod abi;

mod diagnostic;

mod code_object;

mod container;
mod isa;

mod loader;

mod analysis;

mod report;

mod diff;
mod inspect;
mod patch;
mod verify;

#[cfg(any(feature = "cli", feature = "capi"))]
mod flags;
#[cfg(any(feature = "cli", feature = "capi"))]
mod render;

#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "capi")]
mod ffi;

#[cfg(all(fuzzing, feature = "cli"))]
pub mod fuzzing;

pub use analysis::source_lines::Source;
/// The `kdbind` program. It is here for `main.rs`, and is no part of the library's interface.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main as __main;
pub use diagnostic::{Error, ErrorKind, Severity};
pub use diff::DiffOptions;
pub use inspect::InspectOptions;
pub use patch::{Hide, PatchOptions};
pub use report::{
    Change, ChangeKind, Difference, FieldChange, FileChange, Finding, Handle, HandleState, Kernel,
    Object, Report, TargetChange,
};
pub use verify::VerifyOptions;

use analysis::selection::Selection;
use bytes::context::Context;
use bytes::pieces::Pieces;
use container::Input;

use patch::Strictness;
use report::Fingerprints;
use verify::Verifier;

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
    let context = Context::new(options.max_inflated);
    let (report, pieces) =
        patch::file(Input::in_memory(bytes), options, Strictness::MustHave, &context)?;
    Ok(Patched {
        bytes: pieces.map(Pieces::into_vec).transpose()?,
        report: Fingerprints::of(report),
    })
}

/// Finds what would keep a file from loading, or make it launch the wrong kernel.
///
/// # Errors
///
/// Only if an option or the original is invalid, or there is no code object. A fault of the file,
/// damage too, is a finding: see [`Report::has_errors`].
pub fn verify(bytes: &[u8], options: &VerifyOptions) -> Result<Report, Error> {
    let (input, original) = (Input::in_memory(bytes), options.against.map(Input::in_memory));
    Verifier::new(options)?
        .alone(input, original, &Context::new(options.max_inflated))
        .map(Fingerprints::of)
}

/// Describes the target, the kernels and the handles of each code object, and who enqueues whom.
///
/// # Errors
///
/// If there is no code object, or one is too damaged to be read.
pub fn inspect(bytes: &[u8], options: &InspectOptions) -> Result<Report, Error> {
    let (selection, context) =
        (Selection::new(&options.targets, &options.kernels)?, Context::new(options.max_inflated));
    inspect::whole_file(Input::in_memory(bytes), &selection, &context).map(Fingerprints::of)
}

/// Finds the GPUs and kernels that came or went, and the kernels whose needs have changed.
///
/// # Errors
///
/// As for [`inspect`], for either of the two.
pub fn diff(old: &[u8], new: &[u8], options: &DiffOptions) -> Result<Difference, Error> {
    let (selection, context) =
        (Selection::new(&options.targets, &options.kernels)?, Context::new(options.max_inflated));
    let build = |bytes| -> Result<_, Error> {
        let mut build = diff::Build::default();
        build.add("", true, diff::read(Input::in_memory(bytes), &selection, &context)?);
        Ok(build)
    };
    Ok(diff::compare(&build(old)?, &build(new)?))
}
