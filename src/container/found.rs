//! What a walk gives.

use super::format::{Fact, SkipReason};
use super::hashes::PendingHash;
use super::place::Place;
use super::surroundings::Surroundings;
use crate::diagnostic::{Error, Fault, NoCode};
use crate::resources::hash_queue::HashQueue;

pub(crate) enum Item<T> {
    /// A code object, with what the job has made of it.
    Object(Surroundings, T),
    Fact(Place, Fact),
    /// A fault of the container at that place.
    Fault(Place, Fault),
    /// The hash of the compressed bundle at that place. If it proves wrong, a fault belongs here.
    Hash(Place, PendingHash),
    /// The job has failed on an object, or the object's new bytes do not fit.
    Failure(Error),
}

/// A part that is not meant to load.
#[derive(Clone)]
pub(crate) struct SkippedPart {
    pub place: Place,
    pub reason: SkipReason,
}

pub(crate) struct Found<T> {
    /// They are in file order, and a container's facts come before its parts.
    pub items: Vec<Item<T>>,
    pub skipped: Vec<SkippedPart>,
    /// What the file is, if it has nothing for a GPU and matters only to the dynamic loader.
    pub without_code: Option<NoCode>,
}

/// Computes `amount * part / whole`, where `part` is at most `whole`.
pub(super) fn share(amount: u64, part: u64, whole: u64) -> u64 {
    (u128::from(amount) * u128::from(part)).checked_div(whole.into()).unwrap_or(0) as u64
}

impl<T> Found<T> {
    pub fn new(items: impl IntoIterator<Item = Item<T>>) -> Self {
        Self { items: Vec::from_iter(items), skipped: Vec::new(), without_code: None }
    }

    pub(super) fn append(&mut self, other: Self) {
        self.items.extend(other.items);
        self.skipped.extend(other.skipped);
    }

    pub(super) fn skip(&mut self, place: Place, reason: SkipReason) {
        self.skipped.push(SkippedPart { place, reason });
    }

    /// Shares out the size of some compressed bytes among the objects in them, by their own sizes.
    pub(super) fn share_out(&mut self, compressed_size: u64) {
        let mut sizes = Vec::new();
        for item in &mut self.items {
            if let Item::Object(surroundings, _) = item {
                sizes.push(&mut surroundings.shipped_bytes);
            }
        }
        // Each takes its share of what is left, so that rounding loses nothing.
        let mut inflated_left: u64 = sizes.iter().map(|size| **size).sum();
        let mut compressed_left = compressed_size;
        for size in sizes {
            let shipped = share(compressed_left, *size, inflated_left);
            inflated_left -= *size;
            compressed_left -= shipped;
            *size = shipped;
        }
    }

    /// Whether there is a code object, or a library that has its code elsewhere.
    pub fn has_code(&self) -> bool {
        let is_code = |item: &Item<T>| {
            matches!(item, Item::Object(..) | Item::Failure(_) | Item::Fact(_, Fact::Split(_)))
        };
        self.items.iter().any(is_code)
    }

    /// Whether something without code matters all the same: an index, or a host that has lost its code.
    pub(super) fn has_installation_facts(&self) -> bool {
        self.items.iter().any(|item| match item {
            Item::Fact(_, Fact::TensileIndex(_)) => true,
            Item::Fact(_, Fact::Host(host)) => host.unlinked_kernels != 0,
            _ => false,
        })
    }

    /// Waits for each hash, and puts a fault in the place of those that are wrong.
    pub(super) fn settle_hashes(&mut self, queue: &HashQueue) {
        self.items.retain_mut(|item| {
            if let Item::Hash(place, hash) = item {
                let Some(fault) = hash.settle(queue) else { return false };
                *item = Item::Fault(place.clone(), fault);
            }
            true
        });
    }

    /// Whether nothing is known to be wrong so far.
    pub(super) fn is_sound(&self) -> bool {
        !self.items.iter().any(|item| matches!(item, Item::Fault(..) | Item::Failure(_)))
    }
}
