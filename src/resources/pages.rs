//! The pages of large buffers, whose faults can take longer than filling them.

use std::mem::MaybeUninit;
use std::ops::Range;

pub(crate) const HUGE_PAGE: usize = 2 << 20;

/// Asks for huge pages. That is only a hint, so a failure is ignored.
#[allow(unsafe_code)]
pub(crate) fn prefer_huge(buffer: &mut [MaybeUninit<u8>]) {
    let pages = huge_pages(buffer);
    #[cfg(target_os = "linux")]
    if !pages.is_empty() {
        let start = buffer[pages.start..].as_mut_ptr().cast();
        // SAFETY: the advice changes no contents.
        unsafe { libc::madvise(start, pages.len(), libc::MADV_HUGEPAGE) };
    }
}

/// Frees the whole huge pages among some bytes that are no longer needed, which then read as zeros.
/// Returns the offset at which the last of those pages ends, or 0 if none was freed.
#[allow(unsafe_code)]
pub(super) fn give_back(bytes: &mut [u8]) -> usize {
    let pages = huge_pages(bytes);
    #[cfg(target_os = "linux")]
    if !pages.is_empty() {
        let start = bytes[pages.start..].as_mut_ptr().cast();
        // SAFETY: the pages lie in bytes that are borrowed mutably, and for which zeros are valid.
        if unsafe { libc::madvise(start, pages.len(), libc::MADV_DONTNEED) } == 0 {
            return pages.end;
        }
    }
    0
}

/// The offsets of the huge pages that lie wholly in a buffer of bytes.
fn huge_pages<Byte>(buffer: &[Byte]) -> Range<usize> {
    let start = buffer.as_ptr().align_offset(HUGE_PAGE).min(buffer.len());
    start..start + (buffer.len() - start) / HUGE_PAGE * HUGE_PAGE
}
