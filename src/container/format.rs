//! The one interface of all containers.

use std::ops::Range;

use super::place::{Name, Step};
use crate::abi::Target;
use crate::bytes::context::{Context, Input};
use crate::bytes::pieces::Pieces;
use crate::diagnostic::{Fault, Result};

/// A container, and what has changed in it.
pub(super) struct Rebuild<'a, 'p> {
    pub bytes: &'a [u8],
    pub parts: &'p [Part],
    /// For each part, its new bytes if it has any. They fit the room that it was given.
    pub changes: Vec<Option<Pieces<'a>>>,
    pub room: Room,
}

pub(super) trait Format: Sync {
    /// Adds the parts in file order, up to the first fault. It goes by the sizes in the headers,
    /// because a magic number can recur inside the data.
    fn list(&self, input: Input, context: &Context, parts: &mut Vec<Part>) -> Result<(), Fault>;

    fn rebuild<'a>(&self, old: Rebuild<'a, '_>) -> Result<Pieces<'a>>;

    /// The room of a part. `padded` is its size with the padding after it, if the container is confined.
    fn room(&self, _part: &Part, padded: Room) -> Room {
        padded
    }

    /// Whether a runtime picks one of the code objects in it, for its GPU.
    fn is_choice(&self) -> bool {
        false
    }
}

/// How an encoded part becomes plain bytes, and back. `encoded` is always the part as it was read.
pub(super) trait Codec: Sync {
    fn decode(&self, encoded: &[u8], context: &Context) -> Result<Vec<u8>, Fault>;

    /// A fault that leaves the plain bytes readable, such as a wrong checksum.
    fn check(&self, encoded: &[u8], plain: &[u8]) -> Option<Fault>;

    fn encode(&self, encoded: &[u8], plain: &Pieces, room: Room) -> Result<Pieces<'static>>;
}

/// How large the new bytes of something may be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Room {
    Any,
    /// It is inside a host file, whose code and data hold its address and those of its neighbours.
    AtMost(usize),
}

#[derive(Clone, Copy)]
pub(super) enum Storage {
    Stored,
    Encoded(&'static dyn Codec),
}

/// What a container says that a part is.
#[derive(Clone, Copy)]
pub(super) enum Content {
    /// Its own bytes must tell.
    Anything,
    /// Finished or not.
    AmdgpuCode,
    Container(&'static dyn Format),
}

pub(super) struct Part {
    pub range: Range<usize>,
    /// `None` for an only part that needs no name.
    pub step: Option<Step>,
    pub storage: Storage,
    pub content: Content,
    /// The target that its id gives.
    pub claim: Option<Target>,
    /// Where the container records this part's offset and size.
    pub record: usize,
}

impl Part {
    pub fn new(range: Range<usize>, name: Name, content: Content) -> Self {
        let step = Some(Step { name, occurrence: 1 });
        Self { range, step, storage: Storage::Stored, content, claim: None, record: 0 }
    }

    pub fn name(&self) -> String {
        self.step.as_ref().map_or_else(String::new, |step| step.name.to_string())
    }
}
