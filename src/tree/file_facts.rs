//! All that one job has found in one file. It does not depend on the file's name, so the hard links
//! of a file can share it.

use super::files::{FailedPart, FileLog};
use super::kpack::SplitLibrary;
use super::location::{Location, MemberId, ObjectId, PlacedFault};
use super::member::{Contents, Member, TreeObject};
use crate::abi::Target;
use crate::code_object::CodeObject;
use crate::container::{PendingHash, Place};
use crate::diagnostic::{Error, Fault, NoCode};
use crate::resources::hash_queue::HashQueue;

/// What a job gives for one code object. `T` is what only this job wants to know of it.
pub(crate) struct ObjectFacts<T> {
    pub target: Option<Target>,
    pub version: Option<u8>,
    pub faults: Vec<Fault>,
    pub result: T,
}

impl<T> ObjectFacts<T> {
    pub fn new(object: &CodeObject, result: T) -> Self {
        let version = Some(object.version);
        Self { target: Some(object.target), version, faults: Vec::new(), result }
    }
}

#[derive(Clone)]
pub(crate) struct FileFacts<T> {
    pub(super) members: Vec<Member>,
    /// The member that is the file itself.
    pub(super) itself: MemberId,
    /// They are in file order.
    pub objects: Vec<TreeObject>,
    /// There is one for each object.
    pub results: Vec<T>,
    pub faults: Vec<PlacedFault>,
    pub(super) pending_hashes: Vec<UncheckedHash>,
    pub log: FileLog,
    /// What the file is, if it has nothing for a GPU and matters only to the dynamic loader.
    pub without_code: Option<NoCode>,
}

/// The hash of a compressed bundle, whose check has been put off until the end of the run.
#[derive(Clone)]
pub(super) struct UncheckedHash {
    pub hash: PendingHash,
    pub location: Location,
    /// So many of the file's faults come before it in file order.
    pub faults_before: usize,
}

impl<T> FileFacts<T> {
    pub fn object(&self, id: ObjectId) -> &TreeObject {
        &self.objects[id.0]
    }

    pub fn result(&self, id: ObjectId) -> &T {
        &self.results[id.0]
    }

    /// The place of a fault of a container. It is `None` for any other location.
    pub fn place_of_container<'f>(&'f self, location: &'f Location) -> Option<&'f Place> {
        match location {
            Location::Part(_, place) => Some(place),
            Location::Member(member) => Some(&self.members[member.0].place),
            Location::Object(_) | Location::Folder(_) | Location::Configuration(_) => None,
        }
    }

    /// The location of something that the file should have at this place, and lacks.
    pub fn location_of_absent(&self, place: &Place) -> Location {
        Location::Part(self.itself, place.clone())
    }

    /// Gives the file itself if it is a split library, whose archives may lie anywhere on the disk.
    pub fn own_split_library(&self) -> Option<&SplitLibrary> {
        let libraries = self.members[self.itself.0].contents.split_libraries();
        libraries.iter().find(|library| library.place.is_whole_file())
    }

    pub fn add_failure(&mut self, error: Error) {
        self.log.failures.push(FailedPart { error, faults_before: self.faults.len() });
    }

    /// Gives the same facts with other results, of which there must be one for each object.
    pub fn with_results<U>(self, results: Vec<U>) -> FileFacts<U> {
        let Self { members, itself, objects, faults, pending_hashes, log, without_code, .. } = self;
        FileFacts { members, itself, objects, results, faults, pending_hashes, log, without_code }
    }

    /// All that the tree keeps of a file without code: the members that another file may need.
    pub fn into_loader_members(mut self) -> Vec<Member> {
        self.members.retain(|it| it.role.is_some() || matches!(it.contents, Contents::Link(_)));
        self.members.shrink_to_fit();
        self.members
    }

    /// Waits for each pending hash, and adds a fault in file order for those that are wrong.
    pub fn settle_hashes(&mut self, queue: &HashQueue) {
        let mut numbered = Vec::new();
        for pending in std::mem::take(&mut self.pending_hashes) {
            if let Some(fault) = pending.hash.settle(queue) {
                numbered.push((pending.faults_before, pending.location.with(fault)));
            }
        }
        if numbered.is_empty() {
            return;
        }
        for failure in &mut self.log.failures {
            failure.faults_before +=
                numbered.partition_point(|(position, _)| *position <= failure.faults_before);
        }
        numbered.extend(self.faults.drain(..).enumerate());
        numbered.sort_by_key(|(position, _)| *position);
        self.faults.extend(numbered.into_iter().map(|(_, fault)| fault));
    }
}
