//! What a walk gives.

use super::format::Fact;
use super::place::Place;
use super::surroundings::Surroundings;
use crate::diagnostic::{Error, Fault};

/// The reason for skipping a file that `--exclude` matches. It completes "it is ...".
pub(crate) const EXCLUDED: &str = "excluded";

pub(crate) enum Item<T> {
    /// A code object, with what the job has made of it.
    Object(Surroundings, T),
    Fact(Place, Fact),
    /// A fault of the container at that place.
    Fault(Place, Fault),
    /// The job has failed on an object, or the object's new bytes do not fit.
    Failure(Error),
}

/// A part that is not meant to load.
#[derive(Clone)]
pub(crate) struct SkippedPart {
    pub place: Place,
    /// It completes "it is ...".
    pub reason: &'static str,
}

pub(crate) struct Found<T> {
    /// They are in file order, and a container's facts come before its parts.
    pub items: Vec<Item<T>>,
    pub skipped: Vec<SkippedPart>,
}

impl<T> Found<T> {
    pub(super) fn new(items: impl IntoIterator<Item = Item<T>>) -> Self {
        Self { items: Vec::from_iter(items), skipped: Vec::new() }
    }

    pub(super) fn append(&mut self, other: Self) {
        self.items.extend(other.items);
        self.skipped.extend(other.skipped);
    }

    pub(super) fn skip(&mut self, place: Place, reason: &'static str) {
        self.skipped.push(SkippedPart { place, reason });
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

    pub(super) fn is_sound(&self) -> bool {
        self.items.iter().all(|item| matches!(item, Item::Object(..) | Item::Fact(..)))
    }
}
