//! Threads, started only when there is enough work to pay for them.

use std::sync::OnceLock;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// On fewer bytes, the work takes about as long as starting threads.
pub(crate) fn is_worthwhile(bytes: u64) -> bool {
    bytes >= 1 << 20
}

/// Each thread holds an object or an inflated bundle, so this also bounds memory.
const MAX_THREADS: usize = 8;

/// A pool of its own leaves the global one to the program that uses the library. `None` where
/// threads cannot be had.
fn pool() -> Option<&'static ThreadPool> {
    static POOL: OnceLock<Option<ThreadPool>> = OnceLock::new();
    POOL.get_or_init(|| {
        let threads: usize = std::thread::available_parallelism().ok()?.get().min(MAX_THREADS);
        (threads > 1).then(|| ThreadPoolBuilder::new().num_threads(threads).build().ok())?
    })
    .as_ref()
}

/// Maps items, which have `bytes` in all, and keeps their order.
pub(crate) fn map<'i, T: Sync, R: Send>(
    items: &'i [T],
    bytes: u64,
    work: impl Fn(&'i T) -> R + Sync + Send,
) -> Vec<R> {
    match (items.len() > 1 && is_worthwhile(bytes)).then(pool).flatten() {
        Some(pool) => pool.install(|| items.par_iter().with_max_len(1).map(work).collect()),
        None => items.iter().map(work).collect(),
    }
}

/// Does two things, side by side if they are about that many `bytes`. A thread of the pool has
/// other objects to share out, and does both itself.
pub(crate) fn join<A, B: Send>(
    bytes: usize,
    first: impl FnOnce() -> A,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    let is_shared: bool = is_worthwhile(bytes as u64) && rayon::current_thread_index().is_none();
    let Some(pool) = is_shared.then(pool).flatten() else { return (first(), second()) };
    let mut other: Option<B> = None;
    let own: A = pool.in_place_scope(|scope| {
        scope.spawn(|_| other = Some(second()));
        first()
    });
    (own, other.expect("a scope ends only when its work has"))
}

/// Does work that nobody waits for, and that need not finish before the process ends.
pub(crate) fn in_background(work: impl FnOnce() + Send + 'static) {
    match pool() {
        Some(pool) => pool.spawn(work),
        None => work(),
    }
}
