//! Huge pages. With pages of 4 KiB, the faults on a large buffer take longer than filling it.

use std::mem::MaybeUninit;

pub(crate) const HUGE_PAGE: usize = 2 << 20;

/// Only a hint, for the huge pages that lie wholly in the buffer.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub(crate) fn prefer_huge(buffer: &mut [MaybeUninit<u8>]) {
    let start = buffer.as_ptr().align_offset(HUGE_PAGE);
    if let Some(pages) = buffer.get_mut(start..).filter(|pages| pages.len() >= HUGE_PAGE) {
        // SAFETY: the range is the caller's, and this advice changes no contents.
        unsafe {
            libc::madvise(
                pages.as_mut_ptr().cast(),
                pages.len() / HUGE_PAGE * HUGE_PAGE,
                libc::MADV_HUGEPAGE,
            )
        };
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn prefer_huge(_buffer: &mut [MaybeUninit<u8>]) {}
