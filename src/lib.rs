//! Binds and verifies the runtime handles of AMDGPU HSA code objects.
//!
//! The three functions take the bytes of a code object, or of a bundle, fat binary or archive that
//! holds code objects. They touch no file, and may be called from any thread. The threads that
//! they start for a large input take no signals, and end before the call returns.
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

mod abi;
mod cli;
mod code_object;
mod compression;
mod container;
mod error;
mod ffi;
mod flags;
#[cfg(fuzzing)]
pub mod fuzzing;
mod inspect;
mod isa;
mod limits;
mod loader;
mod name;
mod parallel;
mod patch;
mod pieces;
mod report;
mod rules;
mod verify;

/// The `kdbind` program. It is here for `main.rs`, and is no part of the library's interface.
#[doc(hidden)]
pub use cli::main as __main;
pub use error::{Error, ErrorKind};
pub use inspect::InspectOptions;
pub use patch::{Hide, PatchOptions};
pub use report::{Finding, Handle, HandleState, Kernel, Object, Report, Severity, Source};
pub use verify::VerifyOptions;

use container::Input;
use parallel::Threads;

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
    let (report, pieces) =
        patch::file(Input::unwatched(bytes, &Threads::default()), options, true)?;
    Ok(Patched { bytes: pieces.map(pieces::Pieces::into_vec).transpose()?, report })
}

/// Finds what would keep a file from loading, or make it launch the wrong kernel.
///
/// # Errors
///
/// Only if an option or the original is invalid, or there is no code object. A fault of the file,
/// damage too, is a finding: see [`Report::has_errors`].
pub fn verify(bytes: &[u8], options: &VerifyOptions) -> Result<Report, Error> {
    let threads = Threads::default();
    let input = |bytes| Input::unwatched(bytes, &threads);
    verify::Verifier::new(options)?.file(input(bytes), options.against.map(input))
}

/// Describes the target, the kernels and the handles of each code object, and who enqueues whom.
///
/// # Errors
///
/// If there is no code object, or one is too damaged to be read.
pub fn inspect(bytes: &[u8], options: &InspectOptions) -> Result<Report, Error> {
    inspect::file(Input::unwatched(bytes, &Threads::default()), options)
}
