//! One case of a rule. `verify` reports it, and `patch` refuses with the same words.

use super::catalog::Rule;
use super::rule::Blocks;
use super::source::Source;
use super::subject::Subject;
use crate::resources::compression::InflateError;

/// What may be in the bytes that a fault has kept from being read. The container's format says which.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unread {
    /// They are in a format for device code, such as a bundle or a kpack archive.
    DeviceCode,
    /// They are a package, which may hold device code or anything else.
    Package,
    /// They are a package or a kernel cache in a format that kdbind knows only by name.
    ForeignPackage,
    /// They are an index, which names code and holds none.
    Index,
}

#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub rule: Rule,
    pub subject: Subject,
    pub message: String,
    /// That of its rule, unless this case has a better one.
    pub cure: &'static str,
    pub source: Option<Box<Source>>,
    /// What its rule blocks, unless this case is a milder one.
    pub blocks: Blocks,
    /// The address of the instruction that it is about.
    pub instruction: Option<u64>,
    /// The basis of its rule does not apply to this case, so it counts as a warning.
    pub is_unproven: bool,
    /// It is set if the fault has kept a part of a container from being read.
    pub unread: Option<Unread>,
}

/// `fault!(Rule, "format", ...)`.
macro_rules! fault {
    ($rule:ident, $($message:tt)+) => {
        $crate::diagnostic::Fault::new($crate::diagnostic::Rule::$rule, format!($($message)+))
    };
}
pub(crate) use fault;

impl Fault {
    pub fn new(rule: Rule, message: String) -> Self {
        Self {
            rule,
            subject: Subject::Whole,
            message,
            cure: rule.text().cure,
            source: None,
            blocks: rule.text().blocks,
            instruction: None,
            is_unproven: false,
            unread: None,
        }
    }

    pub fn about(self, subject: impl Into<Subject>) -> Self {
        Self { subject: subject.into(), ..self }
    }

    /// Marks a case that only looks wrong, or that is known to ship and work.
    pub fn unproven(self) -> Self {
        Self { is_unproven: true, ..self }
    }

    /// Marks a `code-unread` whose cause is no damage, but a format that kdbind does not read.
    pub fn of_unread_format(self) -> Self {
        self.unproven().with_cure("Unpack it and name the folder, or update kdbind.")
    }

    pub fn with_cure(self, cure: &'static str) -> Self {
        Self { cure, ..self }
    }

    /// Says what the fault has kept from being read, unless that is known better already.
    pub fn leaving_unread(self, what: Unread) -> Self {
        Self { unread: self.unread.or(Some(what)), ..self }
    }

    pub fn blocking_at_most(self, blocks: Blocks) -> Self {
        Self { blocks: self.blocks.min(blocks), ..self }
    }
}

impl From<InflateError> for Fault {
    fn from(error: InflateError) -> Self {
        let rule = match error {
            // A lack of memory only ends the work on a part in this way. It is never reported as a
            // fault, because `container::rewrite` then fails for the whole file.
            InflateError::PastLimit { .. }
            | InflateError::TooMuchWork { .. }
            | InflateError::NoMemory { .. } => Rule::LimitExceeded,
            InflateError::WrongSize { .. } | InflateError::Corrupt => Rule::BundleSize,
        };
        Self::new(rule, error.to_string())
    }
}
