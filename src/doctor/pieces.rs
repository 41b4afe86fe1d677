//! The members of the tree that `doctor` speaks of, each with its faults.

use std::collections::BTreeMap;
use std::path::Path;

use hashbrown::{HashMap, HashSet};

use crate::abi::{Release, Target, libraries};
use crate::container::{Index, Linkage};
use crate::diagnostic::{Fault, Unread};
use crate::text::name::printable_path;
use crate::tree::{
    Contents, Location, Member, MemberId, MemberOffer, ObjectId, PlacedFault, RunFacts,
    SplitLibrary,
};
use crate::verify::Demands;

/// A member that has device code, or leads to some.
pub(super) struct Piece<'r> {
    /// The file on the disk that it is, or is in.
    pub file: &'r Path,
    pub is_in_package: bool,
    /// Its whole path, for the reader.
    pub path: String,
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

pub(super) fn of(run: &RunFacts<Demands>, rocm: Option<Release>) -> Vec<Piece<'_>> {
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
        if has_any_part && !run.tree[member.file].is_passed_over() {
            pieces.push(piece(run, id, member, &mut faults));
        }
    }
    pieces.retain(Piece::is_about_device_code);
    let unused = for_other_releases(&pieces, rocm);
    pieces.retain(|piece| !unused.contains(&piece.path));
    pieces
}

fn piece<'r>(
    run: &'r RunFacts<Demands>,
    id: MemberId,
    member: &'r Member,
    faults: &mut Faults<'r>,
) -> Piece<'r> {
    let Member { file, place, contents, .. } = member;
    let file = &run.tree[*file].name.path;
    let mut objects = BTreeMap::new();
    for &id in contents.objects() {
        let faults = faults.of_objects.remove(&id).unwrap_or_default();
        let demands = &run.results[id.0];
        objects.insert(id, PieceObject { target: run.tree[id].target, demands, faults });
    }
    Piece {
        file,
        is_in_package: !place.is_whole_file(),
        path: format!("{}{place}", printable_path(file)),
        objects,
        offer: contents.offer(),
        split: contents.split_libraries().last(),
        archive: contents.archives().last().map(|archive| &*archive.index),
        host: contents.hosts().last().map(|file| &*file.linkage),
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
            || (self.offer.is_some() && !has_unread(Unread::Package))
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

/// The paths of the libraries that will not be loaded, since a sibling is for a release that fits better.
fn for_other_releases(pieces: &[Piece], rocm: Option<Release>) -> HashSet<String> {
    let mut siblings: HashMap<_, Vec<&Piece>> = HashMap::new();
    for piece in pieces.iter().filter(|piece| piece.host.is_some() && built_for(piece).is_some()) {
        siblings.entry(without_release(&piece.path)).or_default().push(piece);
    }
    let mut unused = HashSet::new();
    for group in siblings.values() {
        let best = group.iter().map(|piece| fit(piece, rocm)).max();
        unused.extend(
            group
                .iter()
                .filter(|piece| Some(fit(piece, rocm)) != best)
                .map(|piece| piece.path.clone()),
        );
    }
    unused
}

/// The path without the version that follows each `rocm` in it. Any other number tells libraries apart.
fn without_release(path: &str) -> Vec<String> {
    let is_in_version = |c: char| c.is_ascii_digit() || "._-".contains(c);
    let path = path.to_ascii_lowercase();
    path.split("rocm").map(|part| part.trim_start_matches(is_in_version).to_owned()).collect()
}

/// How well a library suits a release. The fields count in their order, and more is better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    has_right_hip: bool,
    is_not_newer: bool,
    built_for: Option<Release>,
}

fn fit(piece: &Piece, rocm: Option<Release>) -> Fit {
    let built_for = built_for(piece);
    let major = hip_major(piece);
    Fit {
        has_right_hip: major
            .zip(rocm.and_then(Release::hip_major))
            .is_none_or(|(own, wanted)| own == wanted),
        is_not_newer: rocm.is_none_or(|rocm| built_for <= Some(rocm)),
        built_for,
    }
}

fn hip_major(piece: &Piece) -> Option<u16> {
    libraries::major_version(piece.host?.hip_library()?)
}

/// The release in a name such as `liba_rocm72.so` or `rocm-7.2/liba.so`, or else the first one that has its HIP.
fn built_for(piece: &Piece) -> Option<Release> {
    let path = piece.path.to_ascii_lowercase();
    let after = path.rsplit_once("rocm").map_or("", |(_, after)| after);
    let is_in_version = |c: char| c.is_ascii_digit() || "._-".contains(c);
    let version = &after[..after.find(|c| !is_in_version(c)).unwrap_or(after.len())];
    let mut numbers = version.split(['.', '_', '-']).filter(|number| !number.is_empty());
    let Some(first) = numbers.next() else { return Some(Release(hip_major(piece)?, 0)) };
    // In `rocm72` the two numbers have nothing between them. Only the major version 10 has two digits.
    let (major, minor) = first.split_at_checked(if first.starts_with('1') { 2 } else { 1 })?;
    let minor = if minor.is_empty() { numbers.next().unwrap_or("0") } else { minor };
    Some(Release(major.parse().ok()?, minor.parse().ok()?))
}
