//! What one call or command shares among all its work.

use super::budget::Budget;
use super::threads::Threads;

pub(crate) struct Context {
    pub budget: Budget,
    pub threads: Threads,
}

impl Context {
    pub fn new(max_inflated: u64) -> Self {
        Self { budget: Budget::new(max_inflated), threads: Threads::default() }
    }
}

/// Told how the work on a file advances, so that it can show progress and give back mapped memory.
pub(crate) trait Watcher: Sync {
    /// That many bytes of the input have been looked at or stepped over.
    fn passed(&self, _bytes: usize) {}
    /// The work that this many bytes of the file stand for is done. The counts add up to its size.
    fn finished_bytes(&self, _count: u64) {}
    fn finished_object(&self) {}
}

impl Watcher for () {}

/// Told how a run over many files advances, so that it can show progress.
pub(crate) trait Observer: Sync {
    /// That many more files are about to be read.
    fn found_files(&self, _count: usize) {}

    /// Those files have that many bytes.
    fn found_bytes(&self, _count: u64) {}

    fn finished_bytes(&self, _count: u64) {}

    fn finished_file(&self) {}

    fn finished_object(&self) {}

    /// The work goes on, although nothing has been finished.
    fn is_busy(&self) {}
}

impl Observer for () {}
