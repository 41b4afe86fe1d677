//! What a fault is about, so that nothing needs to parse its message.

use crate::abi::{Feature, Target};
use crate::text::name::printable;

/// Names are as the file has them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Subject {
    /// The code object or container as a whole.
    Whole,
    Kernel(Box<[u8]>),
    /// Local handles may share a name, but not also an address.
    Handle(Box<[u8]>, u64),
    Symbol(Box<[u8]>),

    /// A GPU that has no code, or no index.
    Gap {
        gpu: Target,
        /// Some of the bundles do have code for it.
        is_partial: bool,
        other_mode: Option<OtherMode>,
    },
    /// Something that a release cannot run.
    Feature(Feature<'static>),
    /// A file that an index needs, and the GPU that its name has.
    IndexedFile {
        name: Box<str>,
        gpu: Option<u8>,
    },
    /// Anything else that has a name, such as a library.
    Name(String),
}

/// The setting that alone keeps a GPU from running the code that is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum OtherMode {
    Xnack,
    Ecc,
}

impl Subject {
    /// The name of the kernel, handle or symbol, if it is one of those.
    pub fn name(&self) -> Option<&[u8]> {
        match self {
            Self::Kernel(name) | Self::Handle(name, _) | Self::Symbol(name) => Some(name),
            Self::Whole
            | Self::Gap { .. }
            | Self::Feature(_)
            | Self::IndexedFile { .. }
            | Self::Name(_) => None,
        }
    }

    /// Fingerprints are made of this, so it must never change.
    pub fn text(&self) -> String {
        match self {
            Self::Whole => String::new(),
            Self::Kernel(name) | Self::Handle(name, _) | Self::Symbol(name) => printable(name),
            // A baseline with a gap in part must not hide a whole loss.
            Self::Gap { gpu, is_partial: true, .. } => format!("{gpu} in part"),
            Self::Gap { gpu, .. } => gpu.to_string(),
            Self::Feature(feature) => feature.to_string(),
            Self::IndexedFile { name, .. } => name.to_string(),
            Self::Name(name) => name.clone(),
        }
    }
}
