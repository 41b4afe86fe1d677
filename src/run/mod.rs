//! One job over many files, to one report. Nothing here prints; progress goes to an `Observer`.
//!
//! Every job has the same stages:
//!
//! 1. `files/` finds the files, and leaves out what is excluded.
//! 2. `scan` reads each of them, and has `patch/`, `verify/`, `inspect/` or `diff/` turn its bytes into facts.
//! 3. `tree/` puts those into one tree. For `verify`, `across_files` adds the faults between files.
//! 4. `policy/` turns the facts into a report.
//!
//! The functions that take bytes start at the second stage, with one file.

pub(crate) mod diff;
pub(crate) mod inspect;
mod options;
pub(crate) mod patch;
pub(crate) mod verify;

#[cfg(feature = "files")]
pub(crate) mod configuration;
#[cfg(feature = "cli")]
pub(crate) mod disassemble;
#[cfg(feature = "cli")]
pub(crate) mod extract;
#[cfg(feature = "files")]
pub(crate) mod inspect_paths;
#[cfg(feature = "cli")]
pub(crate) mod patch_files;
#[cfg(feature = "files")]
pub(crate) mod scan;
#[cfg(feature = "files")]
pub(crate) mod verify_paths;

pub use options::{DiffOptions, InspectOptions, VerifyOptions};
