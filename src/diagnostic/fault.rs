//! One case of a rule. `verify` reports it, and `patch` refuses with the same words.

use super::catalog::Rule;
use super::rule::Blocks;
use crate::resources::compression::InflateError;

/// What a fault is about, so that nothing needs to parse its message. Names are as the file has them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Subject {
    /// The code object or container as a whole.
    Whole,
    Kernel(Box<[u8]>),
    /// Local handles may share a name, but not also an address.
    Handle(Box<[u8]>, u64),
    Symbol(Box<[u8]>),

    /// A GPU that has no code.
    Target(String),
    /// Anything else that has a name, such as what a release cannot run.
    Feature(String),
}

impl Subject {
    /// The name of the kernel, handle or symbol, if it is one of those.
    pub fn name(&self) -> Option<&[u8]> {
        match self {
            Self::Kernel(name) | Self::Handle(name, _) | Self::Symbol(name) => Some(name),
            Self::Whole | Self::Target(_) | Self::Feature(_) => None,
        }
    }
}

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
