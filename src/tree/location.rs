//! Where a fault is, and the indexes into the tree.

use std::path::PathBuf;

use crate::container::Place;
use crate::diagnostic::Fault;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct FileId(pub usize);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct MemberId(pub usize);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ObjectId(pub usize);

/// The facts of each file count from zero. In the tree they start at these indexes.
#[derive(Clone, Copy)]
pub(super) struct Start {
    pub file: usize,
    pub member: usize,
    pub object: usize,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Location {
    Object(ObjectId),
    /// Something in a member that is no code object, such as a bundle.
    Part(MemberId, Place),
    Member(MemberId),
    /// All that is in a folder or package, taken together.
    Folder(FolderPath),
    Configuration(PathBuf),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct FolderPath {
    /// The position of the PATH that it lies below.
    pub root: usize,
    /// These are as in a `TreePath`. Without any, it is the PATH itself.
    pub segments: Vec<String>,
}

#[derive(Clone)]
pub(crate) struct PlacedFault {
    pub location: Location,
    pub fault: Fault,
}

impl Location {
    /// The location of a place that is in this member, or is the member itself.
    pub fn within(member: MemberId, place: &Place) -> Self {
        if place.is_member() { Self::Member(member) } else { Self::Part(member, place.clone()) }
    }

    pub fn with(&self, fault: Fault) -> PlacedFault {
        PlacedFault { location: self.clone(), fault }
    }

    pub(super) fn shift_to(&mut self, start: Start) {
        match self {
            Self::Object(object) => object.0 += start.object,
            Self::Part(member, _) | Self::Member(member) => member.0 += start.member,
            Self::Folder(_) | Self::Configuration(_) => {}
        }
    }
}
