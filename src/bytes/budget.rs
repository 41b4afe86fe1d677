//! One budget for all that is inflated.
//!
//! Decoded things lie inside each other, as a bundle in a library in a wheel. What one such chain
//! holds at once may not pass the limit, and that alone decides whether a file is refused, so the
//! verdict does not depend on the threads. Chains run side by side within a further quarter of the
//! limit. A chain that needs more waits for the lane, a lock that only one chain has at a time.
//!
//! A bomb can also be many small things. So each file has a bound on the work that it causes.

use std::io::{self, Read};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock, PoisonError};

use super::compression::{InflateError, Method};
use super::hash_queue::HashQueue;
use super::inflater::Inflaters;
use super::limits::{DEFAULT_MAX_INFLATED, MAX_EXPANSION, PART_WORK};
use super::threads::Threads;

/// This fills the lanes with bundles of about 80 MB, as the largest libraries have them.
const LARGEST_HASH_QUEUE: u64 = 384 << 20;

pub(crate) struct Budget {
    limit: u64,
    /// What is left of the quarter that the chains share with the hash queue.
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
    pub fn for_file<R>(&self, size: usize, work: impl FnOnce(&mut Allowance) -> R) -> R {
        let base = self.limit.max(DEFAULT_MAX_INFLATED);
        let account = FileAccount {
            work: AtomicU64::new(0),
            most_work: base.saturating_add(size as u64 * MAX_EXPANSION),
            lack_of_memory: OnceLock::new(),
        };
        let meter = Meter { budget: self, account: &account, held: 0 };
        work(&mut Allowance { meter, lane: &self.lane })
    }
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

    /// Refuses a size from a file before anything is allocated for it.
    pub fn check(self, size: u64) -> Result<usize, InflateError> {
        match usize::try_from(size) {
            Ok(len) if size <= self.left() => Ok(len),
            _ => Err(InflateError::PastLimit {
                size: Some(size),
                held: self.held,
                limit: self.limit(),
            }),
        }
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

    /// Does work that holds `size` more inflated bytes.
    pub fn hold<R>(
        &mut self,
        size: u64,
        work: impl FnOnce(usize, &mut Allowance) -> Result<R, InflateError>,
    ) -> Result<R, InflateError> {
        let len = self.meter.check(size)?;
        let meter = Meter { held: self.meter.held + size, ..self.meter };
        let spare = &meter.budget.spare;
        let result = if spare.fetch_update(Relaxed, Relaxed, |it| it.checked_sub(size)).is_ok() {
            let result = work(len, &mut Allowance { meter, lane: self.lane });
            spare.fetch_add(size, Relaxed);
            result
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
    /// so far. Each step doubles that, until the stream ends.
    pub fn hold_stream(
        &mut self,
        mut start: Vec<u8>,
        stream: &mut dyn Read,
        work: &mut dyn FnMut(&[u8], &mut Allowance),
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
            outer.spend(read)?;
            if read > step {
                let held = outer.held - before as u64;
                Err(InflateError::PastLimit { size: None, held, limit: outer.limit() })
            } else if read == step && step != 0 {
                inner.hold_stream(start, stream, work)
            } else {
                inner.meter.held = outer.held + read;
                work(&start, inner);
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
                scope.spawn(|| budget.for_file(0, chains));
            }
        });
        assert!((1000..=1250).contains(&gauge.most.into_inner()));
    }
}
