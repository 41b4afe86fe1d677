//! Tells files apart, and the versions of one file.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// The same for all names of one file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Inode {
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

/// It is equal only for one version of one file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Version {
    inode: Inode,
    size: u64,
    /// When the contents and the inode were last changed, each in seconds and nanoseconds.
    times: [i64; 4],
}

impl Version {
    pub fn of(file: &Metadata) -> Self {
        let times = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()];
        Self { inode: Inode::of(file), size: file.size(), times }
    }
}
