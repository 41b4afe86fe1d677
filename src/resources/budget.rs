//! One budget for all that is inflated.
//!
//! Decoded things lie inside each other, as a bundle in a library in a wheel. What one such chain
//! holds at once may not pass the limit, and that alone decides whether a file is refused, so the
//! verdict does not depend on the threads. Chains run side by side within a further quarter of the
//! limit. A chain that needs more waits for the lane, a lock that only one chain has at a time.
//!
//! What outlives a chain's hold comes out of that quarter too: the bundles that wait for their hash,
//! the members that wait for a thread, and the buffers of xz's threads. Where the quarter is used up,
//! that work is done on the spot.
//!
//! A bomb can also be many small things. So each file has a bound on the work that it causes.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};

use super::compression::InflateError;
use super::hash_queue::HashQueue;
use super::inflater::Inflaters;
use super::limits::{DEFAULT_MAX_INFLATED, MAX_EXPANSION, MAX_IN_TEMPORARY_FILE, PART_WORK};
use super::temporary::TemporaryFiles;

/// This fills the lanes with bundles of about 80 MB, as the largest libraries have them.
const LARGEST_HASH_QUEUE: u64 = 384 << 20;

pub(crate) struct Budget {
    limit: u64,
    /// What is left of the quarter, without the part that the hash queue has for itself.
    spare: AtomicU64,
    pub(super) lane: Mutex<()>,
    inflaters: Inflaters,
    pub hash_queue: HashQueue,
}

/// What all the threads that work on one file have in common.
pub(super) struct FileAccount {
    work: AtomicU64,
    most_work: u64,
    /// The first allocation that has failed.
    lack_of_memory: OnceLock<InflateError>,
    /// Why a member that memory cannot hold is not in a temporary file either.
    lack_of_space: OnceLock<String>,
    temporary_files: Option<&'static dyn TemporaryFiles>,
}

impl Budget {
    pub fn new(limit: u64) -> Self {
        let for_hashes = LARGEST_HASH_QUEUE.min(limit / 8);
        Self {
            limit,
            spare: AtomicU64::new(limit / 4 - for_hashes),
            hash_queue: HashQueue::new(for_hashes),
            lane: Mutex::new(()),
            inflaters: Inflaters::default(),
        }
    }

    /// Starts the account of a file of `size` bytes.
    pub(super) fn account(
        &self,
        size: usize,
        temporary_files: Option<&'static dyn TemporaryFiles>,
    ) -> FileAccount {
        let base = self.limit.max(DEFAULT_MAX_INFLATED);
        FileAccount {
            work: AtomicU64::new(0),
            most_work: base.saturating_add(size as u64 * MAX_EXPANSION),
            lack_of_memory: OnceLock::new(),
            lack_of_space: OnceLock::new(),
            temporary_files,
        }
    }

    pub(super) fn take_spare(&self, size: u64) -> bool {
        self.spare.fetch_update(Relaxed, Relaxed, |spare| spare.checked_sub(size)).is_ok()
    }
}

/// A part of the quarter, which is given back when this is dropped.
pub(crate) struct Reserved<'a> {
    pub(super) budget: &'a Budget,
    pub(super) size: u64,
}

impl Reserved<'_> {
    pub fn size(&self) -> u64 {
        self.size
    }
}

impl Drop for Reserved<'_> {
    fn drop(&mut self) {
        self.budget.spare.fetch_add(self.size, Relaxed);
    }
}

/// Checks sizes against the budget and counts work. It holds no memory, and so never waits.
#[derive(Clone, Copy)]
pub(crate) struct Meter<'a> {
    pub(super) budget: &'a Budget,
    pub(super) account: &'a FileAccount,
    /// The inflated bytes that this chain holds already.
    pub(super) held: u64,
}

impl<'a> Meter<'a> {
    pub fn inflaters(self) -> &'a Inflaters {
        &self.budget.inflaters
    }

    pub fn hash_queue(self) -> &'a HashQueue {
        &self.budget.hash_queue
    }

    pub fn limit(self) -> u64 {
        self.budget.limit
    }

    pub fn left(self) -> u64 {
        self.limit() - self.held
    }

    pub fn temporary_files(self) -> Option<&'static dyn TemporaryFiles> {
        self.account.temporary_files
    }

    /// Whether bytes in temporary files count as held. Who lowers the limit wants large members
    /// refused, wherever they would go.
    pub fn counts_files(self) -> bool {
        self.limit() < DEFAULT_MAX_INFLATED
    }

    /// The size of the largest member that may go into a temporary file.
    pub fn left_in_file(self) -> u64 {
        if self.counts_files() {
            return self.left();
        }
        self.account.most_work.min(self.limit().max(MAX_IN_TEMPORARY_FILE))
    }

    /// Refuses a size from a file before anything is allocated for it.
    pub fn check(self, size: u64) -> Result<usize, InflateError> {
        match usize::try_from(size) {
            Ok(len) if size <= self.left() => Ok(len),
            _ => Err(self.past_limit(Some(size))),
        }
    }

    pub fn past_limit(self, size: Option<u64>) -> InflateError {
        InflateError::PastLimit { size, held: self.held, limit: self.limit() }
    }

    /// Takes memory from the quarter, if that has so much left.
    pub fn reserve(self, size: u64) -> Option<Reserved<'a>> {
        self.budget.take_spare(size).then(|| Reserved { budget: self.budget, size })
    }

    /// Counts inflated bytes. Once it has failed, it fails for all further work on the file.
    pub fn spend(self, bytes: u64) -> Result<(), InflateError> {
        let FileAccount { work, most_work, .. } = self.account;
        let _ = work.fetch_update(Relaxed, Relaxed, |work| Some(work.saturating_add(bytes)));
        if work.load(Relaxed) > *most_work {
            return Err(InflateError::TooMuchWork { limit: *most_work });
        }
        Ok(())
    }

    /// Fails if the file has had all the work that it may have.
    pub fn ensure_work_left(self) -> Result<(), InflateError> {
        self.spend(0)
    }

    pub fn spend_on_parts(self, count: usize) -> Result<(), InflateError> {
        self.spend(count as u64 * PART_WORK)
    }

    /// Remembers an error if it is the machine's and not the file's. The work may go on, but
    /// whoever started it must ask `lack_of_memory` and then throw its results away.
    pub fn record(self, error: InflateError) {
        if matches!(error, InflateError::NoMemory { .. }) {
            let _ = self.account.lack_of_memory.set(error);
        }
    }

    pub fn lack_of_memory(self) -> Option<InflateError> {
        self.account.lack_of_memory.get().copied()
    }

    /// Does for a failure of the temporary folder what `record` does for one of memory.
    pub fn record_lack_of_space(self, cause: String) {
        let _ = self.account.lack_of_space.set(cause);
    }

    pub fn lack_of_space(self) -> Option<&'a str> {
        self.account.lack_of_space.get().map(String::as_str)
    }
}
