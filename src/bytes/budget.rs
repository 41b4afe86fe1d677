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

use std::io::{self, Read};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock, PoisonError};

use super::compression::{InflateError, Method};
use super::hash_queue::HashQueue;
use super::inflater::Inflaters;
use super::limits::{DEFAULT_MAX_INFLATED, MAX_EXPANSION, MAX_IN_TEMPORARY_FILE, PART_WORK};
use super::temporary::TemporaryFiles;
use super::threads::Threads;

/// This fills the lanes with bundles of about 80 MB, as the largest libraries have them.
const LARGEST_HASH_QUEUE: u64 = 384 << 20;

pub(crate) struct Budget {
    limit: u64,
    /// What is left of the quarter, without the part that the hash queue has for itself.
    spare: AtomicU64,
    lane: Mutex<()>,
    inflaters: Inflaters,
    pub hash_queue: HashQueue,
}

/// What all the threads that work on one file have in common.
struct FileAccount {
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

    /// Does the work on a file of `size` bytes.
    pub fn for_file<R>(
        &self,
        size: usize,
        temporary_files: Option<&'static dyn TemporaryFiles>,
        work: impl FnOnce(&mut Allowance) -> R,
    ) -> R {
        let base = self.limit.max(DEFAULT_MAX_INFLATED);
        let account = FileAccount {
            work: AtomicU64::new(0),
            most_work: base.saturating_add(size as u64 * MAX_EXPANSION),
            lack_of_memory: OnceLock::new(),
            lack_of_space: OnceLock::new(),
            temporary_files,
        };
        let meter = Meter { budget: self, account: &account, held: 0 };
        work(&mut Allowance { meter, lane: &self.lane })
    }

    fn take_spare(&self, size: u64) -> bool {
        self.spare.fetch_update(Relaxed, Relaxed, |spare| spare.checked_sub(size)).is_ok()
    }
}

/// A part of the quarter, which is given back when this is dropped.
pub(crate) struct Reserved<'a> {
    budget: &'a Budget,
    size: u64,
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

/// The right to keep some bytes after their hold has ended. Only `Allowance::pipeline` gives it back.
#[must_use]
pub(crate) struct Lease {
    size: u64,
    /// What the chain holds, with these bytes.
    held: u64,
}

/// Checks sizes against the budget and counts work. It holds no memory, and so never waits.
#[derive(Clone, Copy)]
pub(crate) struct Meter<'a> {
    budget: &'a Budget,
    account: &'a FileAccount,
    /// The inflated bytes that this chain holds already.
    held: u64,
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

/// The right of one chain to hold inflated bytes.
///
/// Nested work must use the allowance that it is given. With the outer one it would wait for the lane
/// that its own chain has, for ever. So an allowance cannot be copied, and the outer one stays
/// mutably borrowed while nested work runs: that mistake does not compile.
pub(crate) struct Allowance<'a> {
    meter: Meter<'a>,
    lane: &'a Mutex<()>,
}

impl<'a> Allowance<'a> {
    pub fn meter(&self) -> Meter<'a> {
        self.meter
    }

    /// Maps items on several threads, as `Threads::map` does. Each item starts a chain of its own.
    pub fn map<'i, T: Sync, R: Send>(
        &mut self,
        threads: &Threads,
        items: &'i [T],
        bytes: u64,
        work: impl Fn(&'i T, &mut Allowance) -> R + Sync,
    ) -> Vec<R> {
        let Self { meter, lane } = *self;
        threads.map(items, bytes, |item| work(item, &mut Allowance { meter, lane }))
    }

    /// Runs a pipeline, as `Threads::pipeline` does. Each item goes on with the chain that leased it.
    /// It must be handed over outside of any hold that `produce` starts, which may have the lane.
    pub fn pipeline<T: Send, R: Send>(
        &mut self,
        threads: &Threads,
        work: impl Fn(T, &mut Allowance) -> R + Sync,
        produce: impl FnOnce(&mut Allowance, &mut dyn FnMut(T, Lease)),
    ) -> Vec<R> {
        let Self { meter, lane } = *self;
        let work = |(item, Lease { size, held })| {
            let _reserved = Reserved { budget: meter.budget, size };
            work(item, &mut Allowance { meter: Meter { held, ..meter }, lane })
        };
        threads.pipeline(work, |hand_over| {
            produce(self, &mut |item, lease| {
                let size = lease.size;
                hand_over((item, lease), size);
            });
        })
    }

    /// Lets the last `size` bytes that this chain holds outlive their hold, if the quarter has room.
    pub fn lease(&self, size: u64) -> Option<Lease> {
        self.meter.budget.take_spare(size).then_some(Lease { size, held: self.meter.held })
    }

    /// Does work that holds `size` more inflated bytes.
    pub fn hold<R>(
        &mut self,
        size: u64,
        work: impl FnOnce(usize, &mut Allowance) -> Result<R, InflateError>,
    ) -> Result<R, InflateError> {
        let len = self.meter.check(size)?;
        let meter = Meter { held: self.meter.held + size, ..self.meter };
        let result = if let Some(_reserved) = meter.reserve(size) {
            work(len, &mut Allowance { meter, lane: self.lane })
        } else {
            let _guard = self.lane.lock().unwrap_or_else(PoisonError::into_inner);
            // The chains that branch off inside this one share a lane of their own.
            work(len, &mut Allowance { meter, lane: &Mutex::new(()) })
        };
        result.inspect_err(|&error| meter.record(error))
    }

    /// Does work on what `data` inflates to, which must be `size` bytes.
    pub fn inflate<R>(
        &mut self,
        method: Method,
        data: &[u8],
        size: u64,
        work: impl FnOnce(Vec<u8>, &mut Allowance) -> R,
    ) -> Result<R, InflateError> {
        self.hold(size, |len, inner| {
            inner.meter.spend(size)?;
            let plain = method.inflate(data, len, inner.meter.inflaters())?;
            Ok(work(plain, inner))
        })
    }

    /// Does work on all of a stream that does not tell its size. `start` is what has been read of it
    /// so far. Each step doubles that, until the stream ends. The stream must count its bytes as work.
    pub fn hold_stream(
        &mut self,
        mut start: Vec<u8>,
        stream: &mut dyn Read,
        work: &mut dyn FnMut(Vec<u8>, &mut Allowance),
    ) -> Result<io::Result<()>, InflateError> {
        let outer = self.meter;
        let before = start.len();
        let step = (before.max(1 << 16) as u64).min(outer.left());
        self.hold(step, |len, inner| {
            if start.try_reserve_exact(len + 1).is_err() {
                return Err(InflateError::NoMemory { size: Some(before + len) });
            }
            // At the limit, one more byte tells whether the stream goes on.
            let read = match stream.take(step.max(1)).read_to_end(&mut start) {
                Ok(read) => read as u64,
                Err(error) => return Ok(Err(error)),
            };
            if read > step {
                let held = outer.held - before as u64;
                Err(InflateError::PastLimit { size: None, held, limit: outer.limit() })
            } else if read == step && step != 0 {
                inner.hold_stream(start, stream, work)
            } else {
                inner.meter.held = outer.held + read;
                work(start, inner);
                Ok(Ok(()))
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Counts what all threads hold at once.
    #[derive(Default)]
    struct Gauge {
        now: AtomicU64,
        most: AtomicU64,
    }

    impl Gauge {
        fn hold(&self, allowance: &mut Allowance, size: u64, work: impl FnOnce(&mut Allowance)) {
            let held = allowance.hold(size, |_, inner| {
                self.most.fetch_max(self.now.fetch_add(size, Relaxed) + size, Relaxed);
                std::thread::yield_now();
                work(inner);
                Ok(self.now.fetch_sub(size, Relaxed))
            });
            assert!(held.is_ok());
        }
    }

    #[test]
    fn threads_hold_at_most_the_limit_and_a_quarter_and_none_is_refused() {
        let budget = Budget::new(1000);
        let gauge = Gauge::default();
        let chains = |outer: &mut Allowance| {
            for size in (0..=1000).step_by(5) {
                gauge.hold(outer, size, |inner| gauge.hold(inner, 1000 - size, |_| {}));
            }
        };
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| budget.for_file(0, None, chains));
            }
        });
        assert!((1000..=1250).contains(&gauge.most.into_inner()));
    }
}
