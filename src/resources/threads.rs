//! Threads that start only when there is enough work to pay for them, and end before the call that
//! started them returns. So a program that uses the library may fork between calls.

use std::collections::VecDeque;
use std::panic::resume_unwind;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicIsize, AtomicUsize};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, Scope, ScopedJoinHandle};

/// On fewer bytes, the work takes about as long as starting a thread.
const SMALLEST_SHARED: u64 = 1 << 20;

/// Each thread holds an object or an inflated bundle, so this also bounds memory.
const MAX_THREADS: usize = 8;

/// The producer of a pipeline stops to help when items of so many bytes are waiting.
const LARGEST_BACKLOG: u64 = 32 << 20;

/// The processors that one call may use. Nested work shares them.
#[derive(Default)]
pub(crate) struct Threads {
    /// How many processors have no work. They are counted on first use, because that takes several
    /// file reads, which a small run would notice.
    idle: OnceLock<AtomicIsize>,
}

impl Threads {
    /// Applies `work` to each item, and returns the results in the items' order. `bytes` is the
    /// size of all items together, and decides whether threads are worth starting.
    pub fn map<'i, T: Sync, R: Send>(
        &self,
        items: &'i [T],
        bytes: u64,
        work: impl Fn(&'i T) -> R + Sync,
    ) -> Vec<R> {
        if items.len() < 2 || bytes < SMALLEST_SHARED {
            return items.iter().map(work).collect();
        }
        let queue = Queue { len: items.len(), next: AtomicUsize::new(0) };
        let run = |index: usize| Indexed { index, result: work(&items[index]) };
        let help = || queue.drain(run);
        let mut results = Vec::with_capacity(items.len());
        thread::scope(|scope| {
            let mut helpers = Vec::new();
            while let Some(index) = queue.claim() {
                // Other work may have ended meanwhile, and left a processor idle.
                for _ in 0..queue.unclaimed() {
                    let Some(helper) = self.spawn(scope, help) else { break };
                    helpers.push(helper);
                }
                results.push(run(index));
            }
            for helper in helpers {
                results.extend(self.wait_for(helper));
            }
        });
        results.sort_unstable_by_key(|indexed| indexed.index);
        results.into_iter().map(|indexed| indexed.result).collect()
    }

    /// Runs `produce` on this thread, and `work` on each item that it hands over with its size in
    /// bytes. Idle processors do that work meanwhile. The results are in no particular order.
    pub fn pipeline<T: Send, R: Send>(
        &self,
        work: impl Fn(T) -> R + Sync,
        produce: impl FnOnce(&mut dyn FnMut(T, u64)),
    ) -> Vec<R> {
        let backlog = Backlog::default();
        let help = || Vec::from_iter(std::iter::from_fn(|| backlog.pop_above(0)).map(&work));
        let mut results = Vec::new();
        thread::scope(|scope| {
            let mut helpers = Vec::new();
            produce(&mut |item, bytes| {
                if backlog.push(item, bytes) >= SMALLEST_SHARED {
                    for ended in helpers.extract_if(.., |it| ScopedJoinHandle::is_finished(it)) {
                        results.extend(self.wait_for(ended));
                    }
                    if let Some(helper) = self.spawn(scope, help) {
                        helpers.push(helper);
                        return;
                    }
                }
                while let Some(item) = backlog.pop_above(LARGEST_BACKLOG) {
                    results.push(work(item));
                }
            });
            results.extend(help());
            for helper in helpers {
                results.extend(self.wait_for(helper));
            }
        });
        results
    }

    /// The processors that a job of `bytes` bytes could use now, with that of this thread. It is
    /// for a library that starts threads of its own.
    pub fn available(&self, bytes: u64) -> usize {
        if bytes < SMALLEST_SHARED {
            return 1;
        }
        1 + self.idle().load(Relaxed).max(0) as usize
    }

    fn idle(&self) -> &AtomicIsize {
        // The calling thread has one of the processors.
        self.idle.get_or_init(|| AtomicIsize::new(usable_processors() as isize - 1))
    }

    /// Starts a thread on an idle processor, or returns `None` if there is none. If the system
    /// refuses the thread, that processor is never counted as idle again.
    fn spawn<'s, R: Send + 's>(
        &'s self,
        scope: &'s Scope<'s, '_>,
        work: impl FnOnce() -> R + Send + 's,
    ) -> Option<ScopedJoinHandle<'s, R>> {
        let take_one = |idle: isize| if idle > 0 { Some(idle - 1) } else { None };
        self.idle().fetch_update(Relaxed, Relaxed, take_one).ok()?;
        let help = move || {
            let result = work();
            self.idle().fetch_add(1, Relaxed);
            result
        };
        without_signals(|| thread::Builder::new().spawn_scoped(scope, help)).ok()
    }

    /// Counts this thread's processor as idle while it waits. Unlike the end of a scope, a join
    /// waits until the system's thread is gone.
    fn wait_for<R>(&self, helper: ScopedJoinHandle<R>) -> R {
        self.idle().fetch_add(1, Relaxed);
        let result = helper.join();
        self.idle().fetch_sub(1, Relaxed);
        result.unwrap_or_else(|panic| resume_unwind(panic))
    }
}

/// Runs `work` on this thread and `aside` on another, whether or not a processor is idle. If the
/// system refuses the thread, neither is run.
#[cfg(feature = "files")]
pub(crate) fn beside<A, B: Send>(
    work: impl FnOnce() -> A,
    aside: impl FnOnce() -> B + Send,
) -> std::io::Result<(A, B)> {
    thread::scope(|scope| {
        let helper = without_signals(|| thread::Builder::new().spawn_scoped(scope, aside))?;
        let result = work();
        Ok((result, helper.join().unwrap_or_else(|panic| resume_unwind(panic))))
    })
}

/// Hands out the indices of items to threads, each index once.
struct Queue {
    len: usize,
    next: AtomicUsize,
}

impl Queue {
    fn claim(&self) -> Option<usize> {
        let index = self.next.fetch_add(1, Relaxed);
        (index < self.len).then_some(index)
    }

    fn unclaimed(&self) -> usize {
        self.len.saturating_sub(self.next.load(Relaxed))
    }

    /// Claims and runs items until none is left.
    fn drain<R>(&self, run: impl Fn(usize) -> R) -> Vec<R> {
        let mut results = Vec::new();
        while let Some(index) = self.claim() {
            results.push(run(index));
        }
        results
    }
}

/// The items of a pipeline that no thread has taken yet.
struct Backlog<T>(Mutex<Waiting<T>>);

struct Waiting<T> {
    /// Each item has its size with it.
    items: VecDeque<(T, u64)>,
    bytes: u64,
}

impl<T> Default for Backlog<T> {
    fn default() -> Self {
        Self(Mutex::new(Waiting { items: VecDeque::new(), bytes: 0 }))
    }
}

impl<T> Backlog<T> {
    /// Returns the size of all waiting items.
    fn push(&self, item: T, bytes: u64) -> u64 {
        let mut waiting = self.lock();
        waiting.items.push_back((item, bytes));
        waiting.bytes += bytes;
        waiting.bytes
    }

    /// Takes the oldest item, if the waiting ones have at least so many bytes.
    fn pop_above(&self, least: u64) -> Option<T> {
        let mut waiting = self.lock();
        if waiting.bytes < least {
            return None;
        }
        let (item, bytes) = waiting.items.pop_front()?;
        waiting.bytes -= bytes;
        Some(item)
    }

    fn lock(&self) -> MutexGuard<'_, Waiting<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A result, with the index of the item that it belongs to.
struct Indexed<R> {
    index: usize,
    result: R,
}

fn usable_processors() -> usize {
    thread::available_parallelism().map_or(1, |all| all.get().min(MAX_THREADS))
}

/// A thread that starts within `start` takes none of the process's signals, only its own faults.
#[allow(unsafe_code)]
fn without_signals<R>(start: impl FnOnce() -> R) -> R {
    // SAFETY: a set of zeros is valid, and each call gets pointers to live sets.
    unsafe {
        let mut blocked = std::mem::zeroed();
        let mut before = std::mem::zeroed();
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
