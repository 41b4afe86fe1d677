//! Folders and paths that need not exist.

use std::path::{Component, Path, PathBuf};

/// The paths in it whose last names start so, sorted. There are none if it cannot be read.
pub(crate) fn names_starting(folder: &Path, start: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let fitting =
        entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(start.as_bytes()));
    let mut paths = Vec::from_iter(fitting.map(|entry| entry.path()));
    paths.sort();
    paths
}

/// The path from the top of the disk, without `.` and `..`. Links stay as they are.
pub(crate) fn absolute(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in std::path::absolute(path).unwrap_or_default().components() {
        match component {
            Component::ParentDir => _ = plain.pop(),
            other => plain.push(other),
        }
    }
    plain
}
