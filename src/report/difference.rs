//! What `diff` finds. It serializes with the fields of `docs/diff.schema.json`.

use std::collections::BTreeMap;

use serde::Serialize;

use super::model::HandleState;
use crate::diagnostic::Error;

/// How two builds differ.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// The targets that only one of them has code for.
    pub targets: TargetChange,
    /// The files that came, went, or have code for other targets.
    pub files: Vec<FileChange>,
    /// The kernels that came, went or changed, from the worst.
    pub changes: Vec<Change>,
    /// The handles whose state has changed, from those that are now unbound.
    pub handles: Vec<HandleChange>,
    #[serde(skip)]
    pub(crate) gate_failure: Option<Error>,
    #[serde(skip)]
    pub(crate) failed_gates: Vec<FailedGate>,
}

/// A gate that has found something worse.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct FailedGate {
    pub name: &'static str,
    /// The positions of the changes that fail it, in ascending order.
    pub changes: Vec<usize>,
}

impl Difference {
    /// Why the gates of [`DiffOptions::fail_on`](crate::DiffOptions::fail_on) do not pass, if they do not.
    pub fn gate_failure(&self) -> Option<&Error> {
        self.gate_failure.as_ref()
    }
}

/// Target ids.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct TargetChange {
    /// Only in the new build.
    pub added: Vec<String>,
    /// Only in the old build.
    pub removed: Vec<String>,
}

/// What has become of a file or a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ChangeKind {
    /// Only the new build has it.
    Added,
    /// Only the old build has it.
    Removed,
    /// Both have it.
    Changed,
}

/// A file whose targets are not the same in both builds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FileChange {
    /// As in [`Change::path`].
    pub path: String,
    /// What has become of it.
    pub change: ChangeKind,
    /// Those that it has gained and lost.
    pub targets: TargetChange,
}

/// One kernel, for one target in one file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The file's path in its folder or package, in the new build if that has it.
    pub path: String,
    /// The target id.
    pub target: String,
    /// As in [`Kernel::name`](crate::Kernel::name).
    pub kernel: String,
    /// What has become of it.
    pub change: ChangeKind,
    /// What has changed, by the names of the fields of [`Kernel`](crate::Kernel).
    pub fields: BTreeMap<&'static str, FieldChange>,
    /// Its instructions differ, or those of a function that it calls. Moving changes neither.
    pub code_changed: bool,
    /// Its arguments differ in number, offset, size or kind.
    pub arguments_changed: bool,
}

/// A handle that both builds have, for one target in one file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct HandleChange {
    /// As in [`Change::path`].
    pub path: String,
    /// The target id.
    pub target: String,
    /// The name of its symbol.
    pub symbol: String,
    /// Who gives it its contents in the old build.
    pub old: HandleState,
    /// Who does so in the new build.
    pub new: HandleState,
}

/// A number of a kernel. It is `None` where the file does not give it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub struct FieldChange {
    /// In the old build.
    pub old: Option<u32>,
    /// In the new build.
    pub new: Option<u32>,
}
