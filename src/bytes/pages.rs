//! The pages of large buffers, whose faults can take longer than filling them.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::threads::Threads;

pub(crate) const HUGE_PAGE: usize = 2 << 20;

/// A smaller buffer gets no thread for its faults. There are many of those, and filling them keeps
/// all processors busy as it is.
const SMALLEST_PREPARED: usize = 128 << 20;

#[derive(Clone, Copy)]
enum Advice {
    /// The kernel should use huge pages.
    Huge,
    /// The kernel should fault the pages in now.
    Present,
}

pub(crate) fn prefer_huge(buffer: &mut [MaybeUninit<u8>]) {
    advise(huge_pages(buffer), Advice::Huge);
}

/// Frees the whole huge pages among some bytes that are no longer needed, which then read as zeros.
/// Returns the offset at which the last of those pages ends, or 0 if there is none.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub(super) fn give_back(bytes: &mut [u8]) -> usize {
    let start = bytes.as_ptr().align_offset(HUGE_PAGE).min(bytes.len());
    let len = (bytes.len() - start) / HUGE_PAGE * HUGE_PAGE;
    let pages = bytes[start..].as_mut_ptr().cast();
    // SAFETY: the pages lie in bytes that are borrowed mutably, and for which zeros are valid.
    let is_freed = len != 0 && unsafe { libc::madvise(pages, len, libc::MADV_DONTNEED) } == 0;
    if is_freed { start + len } else { 0 }
}

#[cfg(not(target_os = "linux"))]
pub(super) fn give_back(_bytes: &mut [u8]) -> usize {
    0
}

/// While `fill` writes into the capacity of a very large buffer, another thread takes the faults.
pub(super) fn fill<R>(buffer: &mut Vec<u8>, fill: impl FnOnce(&mut Vec<u8>) -> R) -> R {
    let pages = huge_pages(buffer.spare_capacity_mut());
    if pages.len() < SMALLEST_PREPARED {
        return fill(buffer);
    }
    let is_done = AtomicBool::new(false);
    let work = || {
        let result = fill(buffer);
        is_done.store(true, Relaxed);
        result
    };
    let prepare = || fault_in(pages.clone(), &is_done);
    let (result, ()) = Threads::default().join(pages.len() as u64, work, prepare);
    result
}

fn fault_in(pages: Range<usize>, is_done: &AtomicBool) {
    for start in pages.step_by(HUGE_PAGE) {
        if is_done.load(Relaxed) {
            return;
        }
        advise(start..start + HUGE_PAGE, Advice::Present);
    }
}

/// The addresses of the huge pages that lie wholly in the buffer.
fn huge_pages(buffer: &[MaybeUninit<u8>]) -> Range<usize> {
    let Range { start, end } = buffer.as_ptr_range();
    let start = start.expose_provenance().next_multiple_of(HUGE_PAGE);
    let end = end.addr() / HUGE_PAGE * HUGE_PAGE;
    start..end
}

/// The advice is only a hint, so a failure is ignored.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn advise(pages: Range<usize>, advice: Advice) {
    let advice = match advice {
        Advice::Huge => libc::MADV_HUGEPAGE,
        Advice::Present => libc::MADV_POPULATE_WRITE,
    };
    if !pages.is_empty() {
        // SAFETY: neither advice changes any contents.
        unsafe { libc::madvise(pages.start as _, pages.len(), advice) };
    }
}

#[cfg(not(target_os = "linux"))]
fn advise(_pages: Range<usize>, _advice: Advice) {}
