//! What the stages of a plan hand to each other.

use std::collections::BTreeMap;

use crate::bytes::pieces::Pieces;
use crate::code_object::Address;
use crate::code_object::elf::SectionId;

/// The alignment of the header tables, of relocations and of `.dynamic`.
pub(super) const TABLE_ALIGN: usize = 8;

/// The new contents of sections.
pub(super) type Contents<'a> = BTreeMap<SectionId, Pieces<'a>>;

/// Where some loaded bytes are, in the file and in memory.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub offset: usize,
    pub address: Address,
    pub size: usize,
}

impl Extent {
    pub fn end(self) -> usize {
        self.offset + self.size
    }

    /// Returns the `size` bytes that start `distance` bytes after these do.
    pub fn part(self, distance: usize, size: usize) -> Self {
        Self { offset: self.offset + distance, address: self.address.plus(distance as u64), size }
    }
}
