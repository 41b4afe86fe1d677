//! Huge pages for the heap, when one large code object is to be patched.
//!
//! The patch and its check touch a few times the object's size in fresh memory, and with pages of
//! 4 KiB the faults take longer than the work. An allocator that always uses huge pages would slow
//! every small run instead.

use crate::container;

/// Below this size, clearing huge pages costs more than it saves.
const SMALLEST: usize = 2 << 20;

pub(crate) fn prepare_for_patch(file: &[u8]) {
    if file.len() >= SMALLEST && container::is_code_object(file) {
        reserve(file.len().saturating_mul(4).min(1 << 30));
    }
}

/// Grows glibc's heap by `size` untouched bytes, and asks for huge pages there. Each step is only a
/// hint, and may fail.
#[cfg(target_env = "gnu")]
#[allow(unsafe_code)]
fn reserve(size: usize) {
    // SAFETY: these only tune the allocator.
    unsafe {
        libc::mallopt(libc::M_MMAP_MAX, 0);
        libc::mallopt(libc::M_TRIM_THRESHOLD, libc::c_int::MAX);
    }
    drop(crate::resources::compression::buffer(size + crate::resources::pages::HUGE_PAGE));
}

#[cfg(not(target_env = "gnu"))]
fn reserve(_size: usize) {}
