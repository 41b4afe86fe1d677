//! Watchers for what lies inside a file. Each passes on what it is told to the watcher of that file.

use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering};

use super::found::share;
use crate::resources::context::Watcher;
use crate::resources::temporary::MappedFile;

/// Turns the bytes of a stream that its decoder has consumed into bytes of the file around it.
/// That gives the progress through a compressed archive, whose members are not known beforehand.
pub(super) struct StreamProgress<'w> {
    watcher: &'w dyn Watcher,
    /// How many bytes of the file the stream stands for.
    weight: u64,
    size: u64,
    consumed: AtomicU64,
}

impl<'w> StreamProgress<'w> {
    pub fn new(watcher: &'w dyn Watcher, weight: u64, size: u64) -> Self {
        Self { watcher, weight, size, consumed: AtomicU64::new(0) }
    }

    /// Counts what the decoder has left unread as done too.
    pub fn finish(self) {
        self.finished_bytes(self.size);
    }
}

impl Watcher for StreamProgress<'_> {
    fn passed(&self, bytes: usize) {
        self.watcher.passed(bytes);
    }

    fn finished_bytes(&self, count: u64) {
        let in_file = |consumed: u64| share(self.weight, consumed.min(self.size), self.size);
        let before = self.consumed.fetch_add(count, Ordering::Relaxed);
        self.watcher.finished_bytes(in_file(before + count) - in_file(before));
    }
}

/// Has a temporary file give back its pages as the walk passes them.
pub(super) struct InTemporaryFile<'w> {
    pub outer: &'w dyn Watcher,
    pub file: &'w dyn MappedFile,
}

impl Watcher for InTemporaryFile<'_> {
    fn passed(&self, bytes: usize) {
        self.file.passed(bytes);
        self.outer.passed(bytes);
    }

    fn finished_bytes(&self, count: u64) {
        self.outer.finished_bytes(count);
    }

    fn finished_object(&self) {
        self.outer.finished_object();
    }
}

/// Reads some bytes of a file, and lets the file give back their pages.
pub(super) struct Watched<'w> {
    /// These have not been read yet.
    pub bytes: &'w [u8],
    pub watcher: &'w dyn Watcher,
}

impl Read for Watched<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // One call could otherwise touch all of a large member.
        const LONGEST_READ: usize = 1 << 20;
        let len = buffer.len().min(LONGEST_READ);
        let read = self.bytes.read(&mut buffer[..len])?;
        self.watcher.passed(read);
        Ok(read)
    }
}
