//! Tells files apart, and the versions of one file.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// The same for all names of one file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Inode {
    device: u64,
    number: u64,
}

impl Inode {
    pub fn of(file: &Metadata) -> Self {
        Self { device: file.dev(), number: file.ino() }
    }

    pub fn at(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().map(|file| Self::of(&file))
    }
}

/// Equal only for one version of one file.
pub(super) fn version(file: &Metadata) -> (Inode, u64, [i64; 4]) {
    (
        Inode::of(file),
        file.size(),
        [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()],
    )
}
