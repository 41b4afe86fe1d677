//! What has become of each file.

use std::collections::BTreeSet;

use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Action {
    Slimmed,
    Removed,
    /// There was nothing to do.
    Unchanged,
    /// It cannot be slimmed.
    Left,
}

/// A file on the disk, or a member of a wheel.
#[derive(Serialize)]
pub(crate) struct FileOutcome {
    pub path: String,
    pub action: Action,
    /// The sizes of a member are those that it is unpacked to.
    pub size_before: u64,
    pub size_after: u64,
    #[serde(flatten)]
    pub gpus: Gpus,
    /// These say why not all that was asked for was done.
    pub reasons: BTreeSet<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<FileOutcome>,
}

impl FileOutcome {
    /// For a file that keeps its size.
    pub fn new(path: String, action: Action, size: u64) -> Self {
        Self {
            path,
            action,
            size_before: size,
            size_after: if action == Action::Removed { 0 } else { size },
            gpus: Gpus::default(),
            reasons: BTreeSet::new(),
            members: Vec::new(),
        }
    }
}

/// The ids of the code that some file has had.
#[derive(Clone, Default, Serialize)]
pub(crate) struct Gpus {
    pub kept: BTreeSet<String>,
    pub dropped: BTreeSet<String>,
}

impl Gpus {
    pub fn add(&mut self, other: &Self) {
        self.kept.extend(other.kept.iter().cloned());
        self.dropped.extend(other.dropped.iter().cloned());
    }
}
