//! Load addresses. File offsets are `usize`, so the two cannot be mixed.

use std::fmt;

/// A link-time address: an offset from wherever the loader puts the image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Address(pub u64);

impl Address {
    /// Stops at the top of the address space, where every bounds check fails.
    pub fn plus(self, bytes: u64) -> Self {
        Self(self.0.saturating_add(bytes))
    }

    /// Adds a signed distance, as the GPU does.
    pub fn displaced(self, distance: u64) -> Self {
        Self(self.0.wrapping_add(distance))
    }

    /// Where the `len` bytes at this address start within the `size` bytes at `start`, if they fit.
    pub fn within(self, len: u64, start: Self, size: u64) -> Option<u64> {
        let offset = self.0.checked_sub(start.0)?;
        (offset.checked_add(len)? <= size).then_some(offset)
    }

    pub fn is_aligned(self, alignment: u64) -> bool {
        self.0.is_multiple_of(alignment)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}
