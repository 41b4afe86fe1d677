//! Huge pages for the heap, when one large code object is to be patched.
//!
//! The patch and its check touch a few times the object's size in fresh memory, and with pages of
//! 4 KiB the faults take longer than the work. An allocator that always uses huge pages would slow
//! every small run instead.

use crate::container;

/// Below this size, clearing huge pages costs more than it saves.
const SMALLEST: usize = 2 << 20;

pub(super) fn prepare_for_patch(file: &[u8]) {
    if file.len() >= SMALLEST && container::is_code_object(file) {
        reserve(file.len().saturating_mul(4).min(1 << 30));
    }
}

/// Grows glibc's heap by `size` untouched bytes, and asks for huge pages there. Each step is only a
/// hint, and may fail.
#[cfg(target_env = "gnu")]
#[allow(unsafe_code)]
fn reserve(size: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    // SAFETY: the block is allocated and freed here, and nothing reads or writes it. The advice is
    // for a part of it, and changes no contents.
    unsafe {
        libc::mallopt(libc::M_MMAP_MAX, 0);
        libc::mallopt(libc::M_TRIM_THRESHOLD, libc::c_int::MAX);
        let block: *mut u8 = libc::malloc(size + HUGE_PAGE).cast();
        if !block.is_null() {
            libc::madvise(
                block.add(block.align_offset(HUGE_PAGE)).cast(),
                size,
                libc::MADV_HUGEPAGE,
            );
            libc::free(block.cast());
        }
    }
}

#[cfg(not(target_env = "gnu"))]
fn reserve(_size: usize) {}
