//! Where in the source code a fault or a handle is.

use serde::Serialize;

/// A line of source code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Source {
    /// The path is as the compiler recorded it, so it may be relative to where the compiler ran.
    pub file: String,
    /// Lines are counted from 1.
    pub line: u64,
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}
