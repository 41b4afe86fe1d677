//! One budget for all that is inflated.
//!
//! Decoded things lie inside each other, as a bundle in a library in a wheel. What one such chain
//! holds at once may not pass the limit, and that alone decides whether a file is refused, so the
//! verdict does not depend on the threads. Chains run side by side within a further quarter of the
//! limit. One that needs more waits for the lane, which only one chain has at a time.
//!
//! A bomb can also be many small things. So each file has a bound on the work that it causes.

use std::io::{self, Read};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use super::compression::{InflateError, Method};
use super::inflater::Inflaters;
use super::limits::{DEFAULT_MAX_INFLATED, MAX_EXPANSION, PART_WORK};

pub(crate) struct Budget {
    limit: u64,
    /// What is left of the quarter.
    spare: AtomicU64,
    lane: Mutex<()>,
    inflaters: Inflaters,
}

impl Budget {
    pub fn new(limit: u64) -> Self {
        Self {
            limit,
            spare: AtomicU64::new(limit / 4),
            lane: Mutex::new(()),
            inflaters: Inflaters::default(),
        }
    }

    /// Does the work on a file of `size` bytes.
    pub fn for_file<R>(&self, size: usize, work: impl FnOnce(&Allowance) -> R) -> R {
        let base = self.limit.max(DEFAULT_MAX_INFLATED);
        let most_work = base.saturating_add(size as u64 * MAX_EXPANSION);
        work(&Allowance { budget: self, lane: &self.lane, held: 0, work: &0.into(), most_work })
    }
}

/// What the budget leaves to one chain. Nested work must use the one that it is given.
#[derive(Clone, Copy)]
pub(crate) struct Allowance<'a> {
    budget: &'a Budget,
    lane: &'a Mutex<()>,
    held: u64,
    work: &'a AtomicU64,
    most_work: u64,
}

impl<'a> Allowance<'a> {
    pub fn inflaters(&self) -> &'a Inflaters {
        &self.budget.inflaters
    }

    pub fn limit(&self) -> u64 {
        self.budget.limit
    }

    pub fn left(&self) -> u64 {
        self.limit() - self.held
    }

    /// Refuses a size from a file before anything is allocated for it.
    pub fn check(&self, size: u64) -> Result<usize, InflateError> {
        let (held, limit) = (self.held, self.limit());
        let fitting = usize::try_from(size).ok().filter(|_| size <= self.left());
        fitting.ok_or(InflateError::PastLimit { size: Some(size), held, limit })
    }

    /// Does work that holds `size` more inflated bytes.
    pub fn hold<R>(
        &self,
        size: u64,
        work: impl FnOnce(usize, &Allowance) -> Result<R, InflateError>,
    ) -> Result<R, InflateError> {
        let len = self.check(size)?;
        let (inner, spare) = (Self { held: self.held + size, ..*self }, &self.budget.spare);
        if spare.fetch_update(Relaxed, Relaxed, |spare| spare.checked_sub(size)).is_ok() {
            let result = work(len, &inner);
            spare.fetch_add(size, Relaxed);
            return result;
        }
        let _turn = self.lane.lock().unwrap_or_else(PoisonError::into_inner);
        work(len, &Allowance { lane: &Mutex::new(()), ..inner })
    }

    /// Does work on what `data` inflates to, which must be `size` bytes.
    pub fn inflate<R>(
        &self,
        method: Method,
        data: &[u8],
        size: u64,
        work: impl FnOnce(&[u8], &Allowance) -> R,
    ) -> Result<R, InflateError> {
        self.hold(size, |len, inner| {
            self.spend(size)?;
            Ok(work(&method.inflate(data, len, self.inflaters())?, inner))
        })
    }

    /// Reads a stream that does not tell its size, after the `start` that has been read of it.
    pub fn hold_stream(
        &self,
        mut start: Vec<u8>,
        stream: &mut dyn Read,
        work: &mut dyn FnMut(&[u8], &Allowance),
    ) -> Result<io::Result<()>, InflateError> {
        let (before, limit) = (start.len(), self.limit());
        let step = (before.max(1 << 16) as u64).min(self.left());
        self.hold(step, |len, inner| {
            let no_memory = InflateError::NoMemory { size: before + len };
            start.try_reserve_exact(len + 1).map_err(|_| no_memory)?;
            // At the limit, one more byte tells whether the stream goes on.
            let read = match stream.take(step.max(1)).read_to_end(&mut start) {
                Ok(read) => read as u64,
                Err(error) => return Ok(Err(error)),
            };
            self.spend(read)?;
            if read > step {
                Err(InflateError::PastLimit { size: None, held: self.held - before as u64, limit })
            } else if read == step && step != 0 {
                inner.hold_stream(start, stream, work)
            } else {
                work(&start, &Allowance { held: self.held + read, ..*inner });
                Ok(Ok(()))
            }
        })
    }

    /// Counts inflated bytes. Once it has failed, it fails for all further work on the file.
    pub fn spend(&self, bytes: u64) -> Result<(), InflateError> {
        let add = |work: u64| Some(work.saturating_add(bytes));
        let _ = self.work.fetch_update(Relaxed, Relaxed, add);
        match self.work.load(Relaxed) > self.most_work {
            true => Err(InflateError::TooMuchWork { limit: self.most_work }),
            false => Ok(()),
        }
    }

    pub fn spend_on_parts(&self, count: usize) -> Result<(), InflateError> {
        self.spend(count as u64 * PART_WORK)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_hold_at_most_the_limit_and_a_quarter_and_none_is_refused() {
        let (budget, now, most) = (Budget::new(1000), AtomicU64::new(0), AtomicU64::new(0));
        let counted = |allowance: &Allowance, size: u64, work: &dyn Fn(&Allowance)| {
            let held = allowance.hold(size, |_, inner| {
                most.fetch_max(now.fetch_add(size, Relaxed) + size, Relaxed);
                std::thread::yield_now();
                work(inner);
                Ok(now.fetch_sub(size, Relaxed))
            });
            assert!(held.is_ok());
        };
        let chains = |outer: &Allowance| {
            for size in (0..=1000).step_by(5) {
                counted(outer, size, &|inner| counted(inner, 1000 - size, &|_| {}));
            }
        };
        std::thread::scope(|scope| {
            (0..8).for_each(|_| drop(scope.spawn(|| budget.for_file(0, chains))));
        });
        assert!((1000..=1250).contains(&most.into_inner()));
    }
}
