//! The members of the tree that `doctor` speaks of, each with its faults.

use std::collections::BTreeMap;
use std::path::Path;

use hashbrown::HashMap;

use crate::abi::{Target, libraries};
use crate::container::{Index, Linkage};
use crate::diagnostic::{Fault, Unread};
use crate::text::name::printable_path;
use crate::tree::{
    Contents, DiskFile, FileId, Location, Member, MemberId, MemberOffer, ObjectId, PlacedFault,
    RunFacts, SplitLibrary,
};
use crate::verify::Demands;

/// A member that has device code, leads to some, or needs a library of ROCm.
pub(super) struct Piece<'r> {
    pub member: MemberId,
    pub file_id: FileId,
    /// The file on the disk that it is, or is in.
    pub file: &'r Path,
    pub is_in_package: bool,
    /// It is a PATH itself.
    pub is_named: bool,
    /// Its whole path, for the reader.
    pub path: String,
    /// The package's file that it is in, or else its PATH. Only the pieces of one home can be siblings.
    pub home: &'r Path,
    /// Its path in there.
    pub inner_path: String,
    /// It has device code or an index, or should have some.
    pub has_gpu_part: bool,
    pub opens: Opens,
    /// `offer` says which of these a GPU picks.
    pub objects: BTreeMap<ObjectId, PieceObject<'r>>,
    pub offer: Option<&'r MemberOffer>,
    pub split: Option<&'r SplitLibrary>,
    pub archive: Option<&'r Index>,
    pub host: Option<&'r Linkage>,
    pub is_index: bool,
    /// Those of the member and its parts. Each object has its own.
    pub faults: Vec<&'r Fault>,
}

/// What the dynamic loader makes of a host file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Opens {
    Yes,
    /// It loads no ROCm itself, and so relies on another library to do that.
    AfterAnother,
    No,
}

pub(super) struct PieceObject<'r> {
    pub target: Option<Target>,
    pub demands: &'r Demands,
    pub faults: Vec<&'r Fault>,
}

/// The faults of the run, by what they are about.
#[derive(Default)]
struct Faults<'r> {
    of_members: HashMap<MemberId, Vec<&'r Fault>>,
    of_objects: HashMap<ObjectId, Vec<&'r Fault>>,
}

pub(super) fn of(run: &RunFacts<Demands>) -> Vec<Piece<'_>> {
    let mut faults = Faults::default();
    for PlacedFault { location, fault } in &run.faults {
        match location {
            Location::Object(object) => faults.of_objects.entry(*object).or_default().push(fault),
            Location::Part(member, _) | Location::Member(member) => {
                faults.of_members.entry(*member).or_default().push(fault);
            }
            // What a folder lacks has been blamed on its files.
            Location::Folder(_) | Location::Configuration(_) => {}
        }
    }
    let mut pieces = Vec::new();
    for (id, member) in run.tree.members() {
        let has_any_part =
            matches!(member.contents, Contents::Gpu(_)) || faults.of_members.contains_key(&id);
        if member.uses_rocm() || (has_any_part && !run.tree[member.file].is_passed_over()) {
            let mut piece = piece(run, id, member, &mut faults);
            piece.has_gpu_part = piece.is_about_device_code();
            // ROCr picks among its own kernels by rules of its own, and so has one for every GPU that it knows.
            if (piece.has_gpu_part || member.uses_rocm()) && !libraries::is_hsa(&piece.inner_path) {
                pieces.push(piece);
            }
        }
    }
    pieces
}

fn piece<'r>(
    run: &'r RunFacts<Demands>,
    id: MemberId,
    member: &'r Member,
    faults: &mut Faults<'r>,
) -> Piece<'r> {
    let Member { place, contents, .. } = member;
    let DiskFile { name, roots, .. } = &run.tree[member.file];
    let file = &name.path;
    let root = &run.tree.roots[roots[0]];
    let mut objects = BTreeMap::new();
    for &id in contents.objects() {
        let faults = faults.of_objects.remove(&id).unwrap_or_default();
        let demands = &run.results[id.0];
        objects.insert(id, PieceObject { target: run.tree[id].target, demands, faults });
    }
    Piece {
        member: id,
        file_id: member.file,
        file,
        home: if place.is_whole_file() { &root.folder().unwrap_or(&root.name).path } else { file },
        inner_path: place.member_path().unwrap_or_else(|| name.text_below_root()),
        is_named: name.is_named() && place.is_whole_file(),
        has_gpu_part: false,
        opens: Opens::Yes,
        is_in_package: !place.is_whole_file(),
        path: format!("{}{place}", printable_path(file)),
        objects,
        offer: contents.offer(),
        split: contents.split_libraries().last(),
        archive: contents.archives().last().map(|archive| &*archive.index),
        host: member.linkage().filter(|it| it.uses_rocm() || !contents.hosts().is_empty()),
        is_index: contents.tensile_index().is_some(),
        faults: faults.of_members.remove(&id).unwrap_or_default(),
    }
}

impl Piece<'_> {
    /// An installed program does not run code from a package that cannot be read. That is mostly test data.
    fn is_about_device_code(&self) -> bool {
        let has_unread = |what| self.faults.iter().any(|fault| fault.unread == Some(what));
        let has_code = self.split.is_some() || self.archive.is_some() || !self.targets().is_empty();
        has_code
            || self.is_index
            || has_unread(Unread::Index)
            || (self.offer.is_some()
                && !has_unread(Unread::Package)
                && !has_unread(Unread::ForeignPackage))
    }

    /// The targets that it has code for, itself or in its archives.
    pub fn targets(&self) -> Vec<Target> {
        let choices = self.offer.iter().flat_map(|offer| &offer.choices);
        let mut targets = Vec::from_iter(choices.flat_map(|choice| &choice.targets).copied());
        let of_library = self.split.iter().flat_map(|split| split.target_ids());
        let of_archive = self.archive.iter().flat_map(|index| &index.targets);
        targets.extend(of_library.chain(of_archive).filter_map(|id| Target::parse(id)));
        targets
    }
}
