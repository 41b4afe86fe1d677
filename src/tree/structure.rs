//! The tree itself: PATHs lead to files, files have members, and members have code objects.

use std::collections::BTreeSet;
use std::ops::Index;

use super::file_name::Origin;
use super::files::{DiskFile, Root};
use super::location::{FileId, MemberId, ObjectId};
use super::member::{Member, TreeObject};
use crate::text::name::printable_path;

/// The files are in the order of the run, and those that were passed over come last.
#[derive(Default)]
pub(crate) struct Tree {
    pub roots: Vec<Root>,
    pub files: Vec<DiskFile>,
    pub(super) members: Vec<Member>,
    pub objects: Vec<TreeObject>,
}

impl Tree {
    pub fn members(&self) -> impl Iterator<Item = (MemberId, &Member)> {
        self.members.iter().enumerate().map(|(index, member)| (MemberId(index), member))
    }

    /// The file itself, and all members in it.
    pub fn members_of(&self, file: &DiskFile) -> &[Member] {
        &self.members[file.members.clone()]
    }

    /// The installations that a file is part of, each by the position of its first PATH.
    pub fn installations_of(&self, file: &DiskFile) -> BTreeSet<usize> {
        let first_of =
            |&root: &usize| self.roots[root].neighbours.as_ref().map_or(root, |it| it.first);
        file.roots.iter().map(first_of).collect()
    }

    /// Whether a file lies in a folder that was named, or was named together with its neighbours.
    pub fn is_in_folder(&self, file: FileId) -> bool {
        let file = &self[file];
        match file.name.origin {
            Origin::Walked(_) => true,
            Origin::Named => file.roots.iter().any(|&root| self.roots[root].neighbours.is_some()),
            Origin::Stream | Origin::Needed { .. } | Origin::Run | Origin::PartOfRun(_) => false,
        }
    }

    /// The path of an object, as a report shows it.
    pub fn shown_path(&self, object: &TreeObject) -> String {
        let file = &self[self[object.member].file];
        format!("{}{}", printable_path(&file.name.path), object.place)
    }
}

impl Index<FileId> for Tree {
    type Output = DiskFile;

    fn index(&self, id: FileId) -> &DiskFile {
        &self.files[id.0]
    }
}

impl Index<MemberId> for Tree {
    type Output = Member;

    fn index(&self, id: MemberId) -> &Member {
        &self.members[id.0]
    }
}

impl Index<ObjectId> for Tree {
    type Output = TreeObject;

    fn index(&self, id: ObjectId) -> &TreeObject {
        &self.objects[id.0]
    }
}
