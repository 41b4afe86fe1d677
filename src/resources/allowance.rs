//! How a chain of nested work takes its share of the budget that `budget` describes.

use std::io::{self, Read};
use std::sync::{Mutex, PoisonError};

use super::budget::{Budget, Meter, Reserved};
use super::compression::{InflateError, Method};
use super::temporary::TemporaryFiles;
use super::threads::Threads;

/// The right to keep some bytes after their hold has ended. Only `Allowance::pipeline` gives it back.
#[must_use]
pub(crate) struct Lease {
    size: u64,
    /// What the chain holds, with these bytes.
    held: u64,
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
    /// Does the work on a file of `size` bytes.
    pub fn for_file<R>(
        budget: &Budget,
        size: usize,
        temporary_files: Option<&'static dyn TemporaryFiles>,
        work: impl FnOnce(&mut Allowance) -> R,
    ) -> R {
        let account = &budget.account(size, temporary_files);
        work(&mut Allowance { meter: Meter { budget, account, held: 0 }, lane: &budget.lane })
    }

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
        self.hold_in_part(size, size, |inner| work(len, inner))
    }

    /// Does work that holds `size` more bytes, of which only `counted` count against the chain's limit.
    pub fn hold_in_part<R>(
        &mut self,
        size: u64,
        counted: u64,
        work: impl FnOnce(&mut Allowance) -> Result<R, InflateError>,
    ) -> Result<R, InflateError> {
        self.meter.check(counted)?;
        let meter = Meter { held: self.meter.held + counted, ..self.meter };
        let result = if let Some(_reserved) = meter.reserve(size) {
            work(&mut Allowance { meter, lane: self.lane })
        } else {
            let _guard = self.lane.lock().unwrap_or_else(PoisonError::into_inner);
            // The chains that branch off inside this one share a lane of their own.
            work(&mut Allowance { meter, lane: &Mutex::new(()) })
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
    use std::sync::atomic::AtomicU64;
    use std::sync::atomic::Ordering::Relaxed;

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
                scope.spawn(|| Allowance::for_file(&budget, 0, None, chains));
            }
        });
        assert!((1000..=1250).contains(&gauge.most.into_inner()));
    }
}
