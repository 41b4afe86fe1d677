//! `--expect-target`: whether the runtime finds code for each GPU, wherever it looks for some.
//!
//! This runs when all files have been read, on their records. A file is judged alone, unless its
//! path below the PATH names its GPU or it is a kpack archive. Those are judged together.

use std::collections::{BTreeMap, BTreeSet};

use super::checks::Checks;
use crate::abi::Target;
use crate::bytes::name::printable;
use crate::bytes::wording::counted;
use crate::container::{Place, Split};
use crate::diagnostic::{Fault, Subject, fault};
use crate::report::{FileFacts, FileName, FileOffer, Origin, ReadFile, RecordKind, RunFacts};

pub(crate) fn across_files(run: &mut RunFacts, checks: &Checks) {
    let expected = &checks.expected;
    if expected.is_empty() {
        return;
    }
    let mut trees = Vec::from_iter(run.roots.iter().map(|_| Tree::default()));
    for file in &mut run.files {
        let Ok(facts) = &mut file.facts else { continue };
        let mut share = Tree::default();
        check_file(&file.name, facts, expected, &mut share);
        // An archive outside the PATH matters only to the library that leads to it.
        if !matches!(file.name.origin, Origin::Needed { .. }) {
            for &root in &file.roots {
                trees[root].add(&share);
            }
        }
    }
    for (position, tree) in trees.into_iter().enumerate() {
        let gaps = tree.gaps(expected);
        if !gaps.is_empty() {
            run.files.push(ReadFile {
                name: FileName { origin: Origin::Run, ..run.roots[position].name.clone() },
                roots: vec![position],
                real_paths: Vec::new(),
                facts: Ok(FileFacts::of_faults(gaps)),
            });
        }
    }
}

/// Adds a file's own gaps to its facts, and what is judged with other files to `share`.
fn check_file(name: &FileName, facts: &mut FileFacts, expected: &[Target], share: &mut Tree) {
    let records = std::mem::take(&mut facts.records);
    for record in &records {
        let RecordKind::Code(offer) = &record.kind else { continue };
        if offer.only_gpu.is_some_and(|gpu| names_gpu(&name.path_in_tree(&record.place), gpu)) {
            share.files_named_for_a_gpu += 1;
            share.their_targets.extend(offer.choices[0].targets.iter().cloned());
        } else {
            check_own_code(&record.place, offer, expected, facts);
        }
    }
    for record in &records {
        match &record.kind {
            RecordKind::SplitLibrary(split) => {
                share.units_with_a_library.extend(split.units.iter().cloned());
                check_split_library(&record.place, split, expected, facts);
            }
            RecordKind::Archive(index) => share.add_archived(&index.units),
            RecordKind::Code(_) => {}
        }
    }
    facts.records = records;
}

/// One missing GPU is one fault for a file, however many of its bundles lack it.
fn check_own_code(file: &Place, offer: &FileOffer, expected: &[Target], facts: &mut FileFacts) {
    let all = offer.choices.len();
    let noun =
        if offer.choices.iter().all(|choice| choice.is_bundle) { "bundles" } else { "parts" };
    for (index, &device) in expected.iter().enumerate() {
        let lacking =
            Vec::from_iter(offer.choices.iter().filter(|choice| !choice.is_covered[index]));
        let place = match lacking[..] {
            [] => continue,
            [only] => &only.place,
            _ => file,
        };
        let gap = Gap { device, lacking: lacking.len(), of: all };
        let extent =
            if all == 1 { String::new() } else { format!(" in {} of {all} {noun}", gap.lacking) };
        facts.add_fault(
            place.clone(),
            gap.fault(&extent, lacking.iter().flat_map(|choice| &choice.targets)),
        );
    }
}

fn check_split_library(place: &Place, split: &Split, expected: &[Target], facts: &mut FileFacts) {
    for &device in expected {
        let gap = Gap { device, lacking: split.lacking(device), of: split.units.len() };
        if gap.lacking != 0 {
            let extent =
                format!(" for {} of its {} bundles in kpack archives", gap.lacking, gap.of);
            facts.add_fault(place.clone(), gap.fault(&extent, split.targets()));
        }
    }
}

/// Whether a path names a GPU, as `k-gfx900.co` and `gfx942/k.co` do.
fn names_gpu(path: &str, gpu: &str) -> bool {
    let path = path.to_ascii_lowercase().replace('_', "-");
    let mut ends = path.match_indices(gpu).map(|(start, _)| start + gpu.len());
    ends.any(|end| !path[end..].starts_with(|c: char| c.is_ascii_alphanumeric()))
}

/// The code that is spread over the files of one PATH.
#[derive(Default)]
struct Tree {
    /// The targets of each unit in a kpack archive.
    archived: BTreeMap<String, BTreeSet<String>>,
    /// These units are judged with their library.
    units_with_a_library: BTreeSet<String>,
    files_named_for_a_gpu: usize,
    their_targets: BTreeSet<String>,
}

impl Tree {
    fn add(&mut self, other: &Self) {
        self.add_archived(&other.archived);
        self.units_with_a_library.extend(other.units_with_a_library.iter().cloned());
        self.files_named_for_a_gpu += other.files_named_for_a_gpu;
        self.their_targets.extend(other.their_targets.iter().cloned());
    }

    fn add_archived(&mut self, units: &BTreeMap<String, BTreeSet<String>>) {
        for (unit, targets) in units {
            self.archived.entry(unit.clone()).or_default().extend(targets.iter().cloned());
        }
    }

    fn gaps(mut self, expected: &[Target]) -> Vec<Fault> {
        self.archived.retain(|unit, _| !self.units_with_a_library.contains(unit));
        let mut faults = Vec::new();
        for &device in expected {
            let lacking =
                Vec::from_iter(self.archived.values().filter(|ids| !any_runs_on(ids, device)));
            if !lacking.is_empty() {
                let gap = Gap { device, lacking: lacking.len(), of: self.archived.len() };
                let extent =
                    format!(" for {} of {} bundles in kpack archives", gap.lacking, gap.of);
                faults.push(gap.fault(&extent, lacking.into_iter().flatten()));
            }
            let files = self.files_named_for_a_gpu;
            if files != 0 && !any_runs_on(&self.their_targets, device) {
                let extent = format!(" in {} named for a GPU", counted(files, "file"));
                faults.push(
                    Gap { device, lacking: files, of: files }.fault(&extent, &self.their_targets),
                );
            }
        }
        faults
    }
}

fn any_runs_on(ids: &BTreeSet<String>, device: Target) -> bool {
    ids.iter().filter_map(|id| Target::parse(id)).any(|target| target.runs_on(device))
}

/// So many things, of so many in all, have no code for a GPU.
#[derive(Clone, Copy)]
struct Gap {
    device: Target,
    lacking: usize,
    of: usize,
}

impl Gap {
    /// `extent` says where the code is missing, and `present` has the targets that are there instead.
    fn fault<'p>(self, extent: &str, present: impl IntoIterator<Item = &'p String>) -> Fault {
        let device = self.device;
        let present = Target::list(present.into_iter().map(|id| printable(id.as_bytes())));
        let others = if present.is_empty() { "nor on any other GPU" } else { "only for " };
        // A gap in part has another subject, so that a baseline with one does not hide a whole loss.
        let subject =
            if self.lacking == self.of { device.to_string() } else { format!("{device} in part") };
        fault!(TargetMissing, "there is no code that runs on {device}{extent}, {others}{present}")
            .about(Subject::Target(subject))
    }
}
