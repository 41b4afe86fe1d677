//! The library's one error type.

use std::collections::TryReserveError;
use std::path::Path;
use std::{fmt, io};

use super::catalog::Rule;
use super::fault::Fault;
use super::rule::Blocks;
use crate::text::name::printable_path;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call could not do its job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input neither is nor contains an AMDGPU HSA code object that could be checked.
    NoCodeObject,
    /// An option has a value that means nothing, or two options exclude each other.
    InvalidOption,
    /// The input is truncated or contradicts itself.
    Damaged,
    /// The input is readable, but a patch would be a guess or would not load.
    Refused,
    /// The input is past one of the limits on size, count and nesting.
    LimitExceeded,
    /// There was no memory for a copy of the input, for what it inflates to, or for the result.
    OutOfMemory,
    /// A package or container cannot be read: it is cut short, encrypted, or of an unknown version.
    Unreadable,
    /// A file could not be opened, read or written.
    Io,
    /// A gate of `diff` has failed.
    GateFailed,
}

/// A failure. Its text gives the cause, and then what to do about it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    /// The file that it is about, followed by the place in that file, as in `Object::path`.
    pub(crate) path: Option<String>,
    /// The path starts with a file, so that nothing more belongs before it.
    has_file: bool,
    pub(crate) text: String,
    pub(crate) found_instead: Option<NoCode>,
}

/// What a file without a code object is. Its text completes "it is ...".
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct NoCode {
    /// The noun for its format.
    pub kind: &'static str,
    /// What it holds instead, if it is a container.
    pub holds: Option<Box<str>>,
    pub is_package: bool,
}

impl NoCode {
    pub const EMPTY_FOLDER: Self = Self { kind: "an empty folder", holds: None, is_package: false };
}

impl From<&'static str> for NoCode {
    fn from(kind: &'static str) -> Self {
        Self { kind, holds: None, is_package: false }
    }
}

impl fmt::Display for NoCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind)?;
        self.holds.as_ref().map_or(Ok(()), |held| write!(f, ", and holds only {held}"))
    }
}

impl Error {
    /// The class of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: ErrorKind, text: impl Into<String>) -> Self {
        Self { kind, path: None, has_file: false, text: text.into(), found_instead: None }
    }

    pub(crate) fn invalid_option(text: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidOption, text)
    }

    pub(crate) fn refused(cause: impl fmt::Display, cure: &str) -> Self {
        Self::new(ErrorKind::Refused, format!("{cause}. {cure}"))
    }

    /// A path that was given cannot be used for what it was given for.
    pub(crate) fn unusable(path: &Path, text: impl Into<String>) -> Self {
        Self::invalid_option(text).in_file(path)
    }

    /// `action` completes "cannot ...".
    pub(crate) fn io(path: &Path, action: &str, error: &io::Error) -> Self {
        let is_memory = error.kind() == io::ErrorKind::OutOfMemory;
        let kind = if is_memory { ErrorKind::OutOfMemory } else { ErrorKind::Io };
        Self::new(kind, format!("cannot {action}: {error}")).in_file(path)
    }

    pub(crate) fn no_code_object(instead: impl Into<NoCode>) -> Self {
        let instead = instead.into();
        let text = format!(
            "no AMDGPU HSA code object found: it is {instead}. Name a linked code object, or a \
             library, bundle, archive or package that holds one."
        );
        Self { found_instead: Some(instead), ..Self::new(ErrorKind::NoCodeObject, text) }
    }

    /// Puts a place, or the name of a file, before the path that it has so far. An error about another
    /// file, such as a temporary one, keeps its path.
    pub(crate) fn at(self, place: impl fmt::Display) -> Self {
        if self.has_file {
            return self;
        }
        let path = format!("{place}{}", self.path.as_deref().unwrap_or_default());
        Self { path: (!path.is_empty()).then_some(path), ..self }
    }

    pub(crate) fn in_file(self, path: &Path) -> Self {
        Self { has_file: true, ..self.at(printable_path(path)) }
    }

    pub(crate) fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let kind = if fault.rule == Rule::LimitExceeded {
            ErrorKind::LimitExceeded
        } else if fault.rule == Rule::CodeUnread {
            ErrorKind::Unreadable
        } else if fault.rule.text().blocks >= Blocks::Trusting {
            ErrorKind::Damaged
        } else {
            ErrorKind::Refused
        };
        Self::new(kind, format!("{}. {}", fault.message, fault.cure))
    }
}

impl From<TryReserveError> for Error {
    fn from(_: TryReserveError) -> Self {
        Self::new(
            ErrorKind::OutOfMemory,
            "out of memory. A patch needs room for a copy of the file.",
        )
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(path) = &self.path {
            // A place starts with a colon, which is left out where no file comes before it.
            write!(f, "{}: ", path.strip_prefix(':').unwrap_or(path))?;
        }
        f.write_str(&self.text)
    }
}

impl std::error::Error for Error {}
