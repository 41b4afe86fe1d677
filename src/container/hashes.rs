//! The check of a compressed bundle's hash.
//!
//! The walk leaves each inflated bundle with the run's `HashQueue`, and goes on as if its hash were
//! right. The answer is collected later, at the end of the file or of the run.

use crate::diagnostic::{Fault, fault};
use crate::resources::hash_queue::{HashQueue, Ticket};

/// The start of the MD5 of a bundle, as its header has it.
pub(super) type Hash = [u8; 8];

/// When the hashes of compressed bundles are checked.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum HashTime {
    Never,
    #[default]
    EndOfFile,
    /// The walk gives an `Item::Hash` for each bundle, which the caller must settle.
    EndOfRun,
}

/// A hash that has yet to be compared with the bundle's own.
#[derive(Clone)]
pub(crate) struct PendingHash {
    pub(super) ticket: Ticket,
    pub(super) expected: Hash,
}

impl PendingHash {
    /// Gives a fault if the hash is wrong.
    pub fn settle(&self, queue: &HashQueue) -> Option<Fault> {
        let is_wrong = !queue.digest(&self.ticket).starts_with(&self.expected);
        is_wrong.then(|| fault!(BundleHash, "the header's hash is not that of the inflated bundle"))
    }
}
