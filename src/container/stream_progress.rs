//! The progress through a compressed stream, whose members are not known before it has been read.

use std::sync::atomic::{AtomicU64, Ordering};

use super::found::share;
use crate::bytes::context::Watcher;

/// Turns the bytes of a stream that its decoder has consumed into bytes of the file around it.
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
