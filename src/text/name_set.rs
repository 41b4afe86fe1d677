//! A set of names that keeps only their hashes.
//!
//! The rules across files need the kernels of every object of an installation. Their names add up to
//! hundreds of megabytes, and their hashes to a few.

use std::hash::{DefaultHasher, Hasher};
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct NameHash(u64);

impl NameHash {
    pub fn of(name: &[u8]) -> Self {
        let mut hasher = DefaultHasher::new();
        hasher.write(name);
        Self(hasher.finish())
    }
}

#[derive(Clone, Default)]
pub(crate) struct NameSet {
    sorted: Arc<[NameHash]>,
}

impl NameSet {
    pub fn new<'n>(names: impl IntoIterator<Item = &'n [u8]>) -> Self {
        let mut hashes = Vec::from_iter(names.into_iter().map(NameHash::of));
        hashes.sort_unstable();
        Self { sorted: hashes.into() }
    }

    pub fn has(&self, name: NameHash) -> bool {
        self.sorted.binary_search(&name).is_ok()
    }

    pub fn len(&self) -> usize {
        self.sorted.len()
    }
}
