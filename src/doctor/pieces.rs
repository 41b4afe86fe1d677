//! Sorts the facts of a run by the files, and members of packages, that have device code.

use std::collections::BTreeMap;
use std::path::Path;

use hashbrown::{HashMap, HashSet};

use crate::abi::Release;
use crate::text::name::printable_path;

use crate::container::{Host, Index, Place, Split};
use crate::diagnostic::{Fault, Unread};
use crate::report::{FileFacts, FileOffer, ObjectFacts, RecordKind, RunFacts, Trouble};

/// One file or member, with all that the run knows of it.
pub(super) struct Piece<'r> {
    /// The file on the disk that it is, or is in.
    pub file: &'r Path,
    /// Its whole path, for the reader.
    pub path: String,
    /// All objects of that file. `offer` says which of them a GPU picks.
    pub objects: &'r [ObjectFacts],
    pub offer: Option<&'r FileOffer>,
    pub split: Option<&'r Split>,
    pub archive: Option<&'r Index>,
    pub host: Option<&'r Host>,
    pub is_index: bool,
    pub faults: Vec<&'r Fault>,
}

pub(super) fn of(run: &RunFacts, rocm: Option<Release>) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    for file in run.files.iter().filter(|file| file.name.is_file()) {
        if let Ok(facts) = &file.facts {
            pieces.extend(of_file(&file.name.path, facts));
        }
    }
    let unused = for_other_releases(&pieces, rocm);
    pieces.retain(|piece| !unused.contains(&piece.path));
    pieces
}

fn of_file<'r>(file: &'r Path, facts: &'r FileFacts) -> Vec<Piece<'r>> {
    let new_piece = |place: &Place| Piece {
        file,
        path: format!("{}{}", printable_path(file), place.file()),
        objects: &facts.objects,
        offer: None,
        split: None,
        archive: None,
        host: None,
        is_index: false,
        faults: Vec::new(),
    };
    let mut pieces = BTreeMap::new();
    for record in &facts.records {
        let piece = pieces
            .entry(record.place.file().to_string())
            .or_insert_with(|| new_piece(&record.place));
        match &record.kind {
            RecordKind::Code(offer) => piece.offer = Some(offer),
            RecordKind::SplitLibrary(split) => piece.split = Some(split),
            RecordKind::Archive(index) => piece.archive = Some(index),
            RecordKind::Host(host) => piece.host = Some(host),
            RecordKind::TensileIndex(_) => piece.is_index = true,
            RecordKind::Kernels(_) | RecordKind::Stub(_) => {}
        }
    }
    for trouble in &facts.troubles {
        if let Trouble::Fault(place, fault) = trouble {
            pieces
                .entry(place.file().to_string())
                .or_insert_with(|| new_piece(place))
                .faults
                .push(fault);
        }
    }
    pieces.into_values().filter(Piece::is_about_device_code).collect()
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

    /// The target ids that it has code for, itself or in its archives.
    pub fn targets(&self) -> Vec<&String> {
        let choices = self.offer.iter().flat_map(|offer| &offer.choices);
        let mut targets = Vec::from_iter(choices.flat_map(|choice| &choice.targets));
        targets.extend(self.split.iter().flat_map(|split| split.targets()));
        targets.extend(self.archive.iter().flat_map(|index| &index.targets));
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
    let major = piece.host.and_then(Host::hip_major);
    Fit {
        has_right_hip: major
            .zip(rocm.and_then(Release::hip_major))
            .is_none_or(|(own, wanted)| own == wanted),
        is_not_newer: rocm.is_none_or(|rocm| built_for <= Some(rocm)),
        built_for,
    }
}

/// The release in a name such as `liba_rocm72.so` or `rocm-7.2/liba.so`, or else the first one that has its HIP.
fn built_for(piece: &Piece) -> Option<Release> {
    let path = piece.path.to_ascii_lowercase();
    let after = path.rsplit_once("rocm").map_or("", |(_, after)| after);
    let is_in_version = |c: char| c.is_ascii_digit() || "._-".contains(c);
    let version = &after[..after.find(|c| !is_in_version(c)).unwrap_or(after.len())];
    let mut numbers = version.split(['.', '_', '-']).filter(|number| !number.is_empty());
    let Some(first) = numbers.next() else { return Some(Release(piece.host?.hip_major()?, 0)) };
    // In `rocm72` the two numbers have nothing between them. Only the major version 10 has two digits.
    let (major, minor) = first.split_at_checked(if first.starts_with('1') { 2 } else { 1 })?;
    let minor = if minor.is_empty() { numbers.next().unwrap_or("0") } else { minor };
    Some(Release(major.parse().ok()?, minor.parse().ok()?))
}
