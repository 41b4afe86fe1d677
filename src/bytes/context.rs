//! What one call or command shares among all its work.

use super::threads::Threads;

pub(crate) struct Context {
    /// The most bytes that one compressed bundle or debug section may inflate to.
    pub max_inflated: u64,
    pub threads: Threads,
}

impl Context {
    pub fn new(max_inflated: u64) -> Self {
        Self { max_inflated, threads: Threads::default() }
    }
}

/// Told how the work on a file advances, so that it can show progress and give back mapped memory.
pub(crate) trait Watcher: Sync {
    /// That many bytes of the input have been looked at or stepped over.
    fn passed(&self, _bytes: usize) {}
    fn finished_object(&self) {}
}

impl Watcher for () {}

#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub bytes: &'a [u8],
    pub watcher: &'a dyn Watcher,
}

impl<'a> Input<'a> {
    pub fn unwatched(bytes: &'a [u8]) -> Self {
        Self { bytes, watcher: &() }
    }
}
