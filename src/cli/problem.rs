//! What went wrong, and the exit code that it earns.

use std::fmt;
use std::io;
use std::path::Path;

use crate::bytes::name::printable_path;
use crate::diagnostic::Error;
use crate::render::summary::Failure;

/// An exit code. The highest wins.
pub(super) type Status = u8;

/// A file is at fault.
pub(super) const FAULT: Status = 1;
/// The job could not be done.
pub(super) const CANNOT: Status = 2;

pub(super) struct Problem {
    pub status: Status,
    /// Its path is empty if it is about no file.
    pub failure: Failure,
}

impl Problem {
    pub fn usage(message: impl Into<String>) -> Self {
        Self::about(Path::new(""), message)
    }

    pub fn about(path: &Path, message: impl Into<String>) -> Self {
        Self {
            status: CANNOT,
            failure: Failure { path: printable_path(path), message: message.into() },
        }
    }

    /// `action` completes "cannot ...".
    pub fn io(path: &Path, action: &str, error: &io::Error) -> Self {
        Self::about(path, format!("cannot {action}: {error}"))
    }

    pub fn in_file(path: &Path, error: Error) -> Self {
        let status = error.status();
        Self {
            status,
            failure: Failure { path: printable_path(path) + &error.place, message: error.text },
        }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self::in_file(Path::new(""), error)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.failure.path.is_empty() {
            f.write_str(&self.failure.message)
        } else {
            self.failure.fmt(f)
        }
    }
}
