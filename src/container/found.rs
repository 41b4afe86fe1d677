//! What a walk gives.

use super::format::Fact;
use super::place::Place;
use super::site::Site;
use crate::diagnostic::{Blocks, Error, Fault, Result};

/// Completes "it is ...".
pub(crate) const EXCLUDED: &str = "excluded";

pub(crate) enum Item<T> {
    Object(Site, T),
    Fact(Place, Fact),
    /// A fault of the container at that place. One that blocks nothing is a warning.
    Fault(Place, Fault),
    /// The job failed, or its result has no room.
    Failure(Error),
}

pub(crate) struct Found<T> {
    /// In file order. A container's facts come before its parts.
    pub items: Vec<Item<T>>,
    /// The parts that are not meant to load, and what each is.
    pub skipped: Vec<(Place, &'static str)>,
}

/// What there is to say of a file besides its objects.
#[derive(Default)]
pub(crate) struct Remarks {
    pub warnings: Vec<(Place, Fault)>,
    pub skipped: Vec<(Place, &'static str)>,
}

/// The results of the objects that could be read, and what went wrong with the rest.
pub(crate) struct Partial<T> {
    pub objects: Vec<T>,
    pub remarks: Remarks,
    pub errors: Vec<Error>,
}

impl<T> Found<T> {
    pub(super) fn new(items: impl IntoIterator<Item = Item<T>>) -> Self {
        Self { items: Vec::from_iter(items), skipped: Vec::new() }
    }

    pub(super) fn append(&mut self, other: Self) {
        self.items.extend(other.items);
        self.skipped.extend(other.skipped);
    }

    /// Whether there is a code object, or a library that has its code elsewhere.
    pub fn has_code(&self) -> bool {
        let is_code = |item: &Item<T>| {
            matches!(item, Item::Object(..) | Item::Failure(_) | Item::Fact(_, Fact::Split(_)))
        };
        self.items.iter().any(is_code)
    }

    pub(super) fn is_sound(&self) -> bool {
        self.items.iter().all(|item| matches!(item, Item::Object(..) | Item::Fact(..)))
    }

    /// The results of all objects, or the first thing that went wrong.
    pub fn into_objects(self) -> Result<(Vec<T>, Remarks)> {
        let Partial { objects, remarks, errors } = self.into_partial();
        match errors.into_iter().next() {
            Some(first) => Err(first),
            None => Ok((objects, remarks)),
        }
    }

    pub fn into_partial(self) -> Partial<T> {
        let remarks = Remarks { warnings: Vec::new(), skipped: self.skipped };
        let mut all = Partial { objects: Vec::new(), remarks, errors: Vec::new() };
        for item in self.items {
            match item {
                Item::Object(_, result) => all.objects.push(result),
                Item::Fact(..) => {}
                Item::Fault(place, fault) if fault.blocks == Blocks::Nothing => {
                    all.remarks.warnings.push((place, fault));
                }
                Item::Fault(place, fault) => all.errors.push(Error::from(fault).at(&place)),
                Item::Failure(error) => all.errors.push(error),
            }
        }
        all
    }
}
