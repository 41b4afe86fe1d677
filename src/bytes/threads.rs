//! Threads that start only when there is enough work to pay for them, and end before the call that
//! started them returns. So a program that uses the library may fork between calls.

use std::panic::resume_unwind;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicIsize, AtomicUsize};
use std::thread::{self, Scope, ScopedJoinHandle};

/// On fewer bytes, the work takes about as long as starting a thread.
const SMALLEST_SHARED: u64 = 1 << 20;

/// Each thread holds an object or an inflated bundle, so this also bounds memory.
const MAX_THREADS: usize = 8;

/// The processors that one call may use. Nested work shares them.
#[derive(Default)]
pub(crate) struct Threads {
    /// Asked for late, because the answer takes a small run several file reads.
    idle: OnceLock<AtomicIsize>,
}

impl Threads {
    /// Maps items, which have `bytes` in all, and keeps their order.
    pub fn map<'i, T: Sync, R: Send>(
        &self,
        items: &'i [T],
        bytes: u64,
        work: impl Fn(&'i T) -> R + Sync,
    ) -> Vec<R> {
        if items.len() < 2 || bytes < SMALLEST_SHARED {
            return items.iter().map(work).collect();
        }
        let next = AtomicUsize::new(0);
        let claim = || Some(next.fetch_add(1, Relaxed)).filter(|&index| index < items.len());
        let help = || Vec::from_iter(std::iter::from_fn(claim).map(|i| (i, work(&items[i]))));
        let mut results = Vec::with_capacity(items.len());
        thread::scope(|scope| {
            let mut helpers = Vec::new();
            while let Some(index) = claim() {
                // Other work may have ended meanwhile, and left a processor idle.
                let unclaimed = items.len().saturating_sub(next.load(Relaxed));
                helpers.extend((0..unclaimed).map_while(|_| self.spawn(scope, help)));
                results.push((index, work(&items[index])));
            }
            helpers.into_iter().for_each(|helper| results.extend(self.wait_for(helper)));
        });
        results.sort_unstable_by_key(|&(index, _)| index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// Does two things with that many bytes. Without a thread for it, `aside` comes second.
    pub fn join<A, B: Send>(
        &self,
        bytes: u64,
        work: impl FnOnce() -> A,
        aside: impl Fn() -> B + Sync,
    ) -> (A, B) {
        if bytes < SMALLEST_SHARED {
            return (work(), aside());
        }
        thread::scope(|scope| {
            let helper = self.spawn(scope, &aside);
            (work(), helper.map_or_else(&aside, |helper| self.wait_for(helper)))
        })
    }

    fn idle(&self) -> &AtomicIsize {
        self.idle.get_or_init(|| {
            let all = thread::available_parallelism().map_or(1, |all| all.get().min(MAX_THREADS));
            AtomicIsize::new(all as isize - 1)
        })
    }

    /// `None` if no processor is idle. After the system has refused a thread, there is one fewer.
    fn spawn<'s, R: Send + 's>(
        &'s self,
        scope: &'s Scope<'s, '_>,
        work: impl FnOnce() -> R + Send + 's,
    ) -> Option<ScopedJoinHandle<'s, R>> {
        self.idle().fetch_update(Relaxed, Relaxed, |idle| (idle > 0).then(|| idle - 1)).ok()?;
        let help = move || {
            let result = work();
            self.idle().fetch_add(1, Relaxed);
            result
        };
        without_signals(|| thread::Builder::new().spawn_scoped(scope, help)).ok()
    }

    /// Lends this thread's processor meanwhile. Unlike the end of a scope, a join waits until the
    /// system's thread is gone.
    fn wait_for<R>(&self, helper: ScopedJoinHandle<R>) -> R {
        self.idle().fetch_add(1, Relaxed);
        let result = helper.join();
        self.idle().fetch_sub(1, Relaxed);
        result.unwrap_or_else(|panic| resume_unwind(panic))
    }
}

/// A thread that starts within `start` takes none of the process's signals, only its own faults.
#[allow(unsafe_code)]
fn without_signals<R>(start: impl FnOnce() -> R) -> R {
    // SAFETY: a set of zeros is valid, and each call gets pointers to live sets.
    unsafe {
        let (mut blocked, mut before) = std::mem::zeroed();
        libc::sigfillset(&mut blocked);
        for fault in [libc::SIGBUS, libc::SIGSEGV, libc::SIGILL, libc::SIGFPE, libc::SIGSYS] {
            libc::sigdelset(&mut blocked, fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut before);
        let started = start();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        started
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_work_keeps_its_order_and_gives_back_its_processors() {
        let threads = Threads { idle: AtomicIsize::new(3).into() };
        let numbers: Vec<_> = (0..50).collect();
        let sums = threads.map(&numbers, u64::MAX, |outer| {
            threads.map(&numbers, u64::MAX, |inner| outer * inner).into_iter().sum::<u64>()
        });
        assert_eq!(sums, Vec::from_iter(numbers.iter().map(|number| number * 1225)));
        assert_eq!(threads.idle().load(Relaxed), 3);
    }
}
