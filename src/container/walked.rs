//! The result of walking through some bytes.

use super::format::{BIND_AT_LINK_TIME, SizeLimit, SkipReason};
use super::found::{Found, Item};
use super::place::Place;
use crate::bytes::pieces::Pieces;
use crate::diagnostic::{Error, Fault, Result, Unread};

pub(crate) struct Walked<'a, T> {
    pub found: Found<T>,
    /// The bytes that take the place of the old ones, if any object in them has changed.
    pub new_bytes: Option<Pieces<'a>>,
}

impl<'a, T> Walked<'a, T> {
    pub(super) fn unchanged(found: Found<T>) -> Self {
        Self { found, new_bytes: None }
    }

    /// `reason` completes "it is ...".
    pub(super) fn skipped(place: Place, reason: &'static str) -> Self {
        let mut found = Found::new([]);
        found.skip(place, SkipReason::NoCode(reason));
        Self::unchanged(found)
    }

    pub(super) fn unread(place: Place, fault: Fault, what: Unread) -> Self {
        Self::unchanged(Found::new([Item::Fault(place, fault.leaving_unread(what))]))
    }

    /// Keeps the new bytes if they could be made and are within their limit.
    pub(super) fn changed(
        mut found: Found<T>,
        new_bytes: Result<Pieces<'a>>,
        place: &Place,
        limit: SizeLimit,
    ) -> Self {
        let error = match (new_bytes, limit) {
            (Ok(new), SizeLimit::AtMost(most)) if new.len() > most => {
                let needed = new.len();
                let cause = format!(
                    "the patch needs {needed} bytes, but there is room for {most} and nothing in a \
                     host file may move"
                );
                Error::refused(cause, BIND_AT_LINK_TIME)
            }
            (Ok(new), _) => return Self { found, new_bytes: Some(new) },
            (Err(error), _) => error,
        };
        found.items.push(Item::Failure(error.at(place)));
        Self::unchanged(found)
    }
}
