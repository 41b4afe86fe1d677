//! The library's one error type.

use std::collections::TryReserveError;
use std::fmt;

use super::catalog::Rule;
use super::fault::Fault;
use super::rule::Blocks;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call could not do its job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The bytes neither are nor contain an AMDGPU HSA code object.
    NoCodeObject,
    /// An option has a value that means nothing, or two options exclude each other.
    InvalidOption,
    /// The input is truncated or contradicts itself.
    Damaged,
    /// The input is readable, but a patch would be a guess or would not load.
    Refused,
    /// The input is past one of the limits on size, count and nesting.
    LimitExceeded,
    /// There was no memory for a copy of the input, or for the result.
    OutOfMemory,
    /// A package or container cannot be read: it is cut short, encrypted, or of an unknown version.
    Unreadable,
}

/// A failure. Its text gives the cause, and then what to do about it.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    /// The place within the file of the object that it is about, as in `Object::path`.
    pub(crate) place: String,
    pub(crate) text: String,
    /// What a file without a code object is.
    pub(crate) instead: String,
}

impl Error {
    /// The class of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: ErrorKind, text: impl Into<String>) -> Self {
        Self { kind, place: String::new(), text: text.into(), instead: String::new() }
    }

    pub(crate) fn refused(cause: impl fmt::Display, cure: &str) -> Self {
        Self::new(ErrorKind::Refused, format!("{cause}. {cure}"))
    }

    /// `instead` completes "it is ...".
    pub(crate) fn no_code_object(instead: impl Into<String>) -> Self {
        let instead = instead.into();
        let text = format!(
            "no AMDGPU HSA code object found: it is {instead}. Name a linked code object, or a \
             library, bundle, archive or package that holds one."
        );
        Self { instead, ..Self::new(ErrorKind::NoCodeObject, text) }
    }

    pub(crate) fn at(self, place: impl fmt::Display) -> Self {
        Self { place: place.to_string(), ..self }
    }

    /// The exit code of the command line, which is also the status in the C interface.
    pub(crate) fn status(&self) -> u8 {
        match self.kind {
            ErrorKind::NoCodeObject | ErrorKind::InvalidOption | ErrorKind::OutOfMemory => 2,
            ErrorKind::Damaged
            | ErrorKind::Refused
            | ErrorKind::LimitExceeded
            | ErrorKind::Unreadable => 1,
        }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let kind = match fault.rule.text().blocks {
            _ if fault.rule == Rule::LimitExceeded => ErrorKind::LimitExceeded,
            _ if fault.rule == Rule::CodeUnread => ErrorKind::Unreadable,
            Blocks::Trusting | Blocks::Listing => ErrorKind::Damaged,
            Blocks::Nothing | Blocks::Binding => ErrorKind::Refused,
        };
        Self::new(kind, format!("{}. {}", fault.message, fault.rule.text().cure))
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
        if !self.place.is_empty() {
            write!(f, "{}: ", self.place.trim_start_matches(':'))?;
        }
        f.write_str(&self.text)
    }
}

impl std::error::Error for Error {}
