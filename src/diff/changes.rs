//! How two builds differ, before any gate has judged that.

use crate::report::{Change, FileChange, HandleChange, TargetChange};

/// The first four fields are those of `Difference`.
#[derive(Clone, Default)]
pub(crate) struct Changes {
    pub targets: TargetChange,
    pub files: Vec<FileChange>,
    pub kernels: Vec<Change>,
    pub handles: Vec<HandleChange>,
    pub compared: Compared,
}

/// How much a difference rests on. A gate passes only if it has compared something.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Compared {
    /// The old build has code for some selected GPU.
    pub has_old_target: bool,
    /// The old build has a selected kernel.
    pub has_old_kernel: bool,
    /// Both builds have one and the same selected kernel.
    pub has_common_kernel: bool,
}
