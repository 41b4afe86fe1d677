//! Arranges the files of `inspect --summary` in columns, and says how well each serves each GPU.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hashbrown::HashSet;

use crate::abi::{Setting, Target};
use crate::render::toolkit::names::folder;
use crate::report::{SummaryFile, Totals};

/// How well some files serve one target.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Coverage {
    NoCode,
    /// Only some of the bundles or files have code that runs on the target.
    Partial,
    /// The target runs code for another target id, such as a generic one.
    CompatibleCode,
    OwnCode,
}

/// Files that share a column.
pub(super) struct Group<'f> {
    pub files: Vec<&'f SummaryFile>,
    /// This has one entry for each target.
    pub coverage: Vec<Coverage>,
    /// If the files are a set with one GPU each, this is the folder of the set.
    pub set_folder: Option<&'f str>,
}

/// Gives the processor that all of a file's code is for, if there is just one.
fn only_processor(file: &SummaryFile) -> Option<Target> {
    let first = *file.targets.keys().next()?;
    let is_only = file.targets.keys().all(|target| target.mach == first.mach);
    is_only.then_some(Target { sramecc: Setting::Any, xnack: Setting::Any, ..first })
}

/// If a file is for one GPU and its path names that, gives the folder above the name.
fn set_folder(file: &SummaryFile) -> Option<&str> {
    let name = file.path.find(&only_processor(file)?.to_string())?;
    Some(folder(&file.path[..name]))
}

fn coverage_of(file: &SummaryFile, targets: &[Target]) -> Vec<Coverage> {
    let all_bundles: HashSet<_> = file.bundles.values().flatten().collect();
    let mut coverage = Vec::new();
    for &target in targets {
        coverage.push(match count_bundles_serving(file, target) {
            0 => Coverage::NoCode,
            count if count < all_bundles.len() => Coverage::Partial,
            _ if file.bundles.contains_key(&target) => Coverage::OwnCode,
            _ => Coverage::CompatibleCode,
        });
    }
    coverage
}

fn count_bundles_serving(file: &SummaryFile, device: Target) -> usize {
    let serving = file.bundles.iter().filter(|(built_for, _)| built_for.runs_on(device));
    HashSet::<_>::from_iter(serving.flat_map(|(_, bundles)| bundles)).len()
}

impl<'f> Group<'f> {
    /// The files of a set complete each other, so a target is served as well as by the best of them.
    fn of_set(folder: &'f str, files: Vec<&'f SummaryFile>, targets: &[Target]) -> Self {
        let mut coverage = vec![Coverage::NoCode; targets.len()];
        for file in &files {
            for (best, of_file) in coverage.iter_mut().zip(coverage_of(file, targets)) {
                *best = of_file.max(*best);
            }
        }
        Self { files, coverage, set_folder: Some(folder) }
    }

    pub fn totals(&self) -> Totals {
        let mut sum = Totals::NONE;
        for file in &self.files {
            sum.add(Totals::of_all(&file.targets));
        }
        sum
    }

    fn merge(&mut self, other: Self) {
        self.set_folder = None;
        self.files.extend(other.files);
        for (ours, theirs) in self.coverage.iter_mut().zip(other.coverage) {
            if *ours != theirs {
                *ours = Coverage::Partial;
            }
        }
    }
}

/// Finds the sets of files for one GPU each, by their folders.
fn sets(files: &[SummaryFile]) -> BTreeMap<&str, Vec<&SummaryFile>> {
    let mut sets = BTreeMap::<_, Vec<_>>::new();
    for file in files {
        if let Some(folder) = set_folder(file) {
            sets.entry(folder).or_default().push(file);
        }
    }
    sets.retain(|_, set| set.iter().any(|file| only_processor(file) != only_processor(set[0])));
    sets
}

/// Makes at most `limit` groups. A set of files for one GPU each is one group. If the limit allows,
/// each other file is a group of its own. Otherwise those with the same coverage are grouped, and
/// the smallest groups are merged into one.
pub(super) fn groups<'f>(
    files: &'f [SummaryFile],
    targets: &[Target],
    limit: usize,
) -> Vec<Group<'f>> {
    let sets = sets(files);
    let is_in_set =
        |file: &SummaryFile| set_folder(file).is_some_and(|folder| sets.contains_key(folder));
    let others = Vec::from_iter(files.iter().filter(|file| !is_in_set(file)));
    let mut groups = Vec::new();
    for (folder, files) in sets {
        groups.push(Group::of_set(folder, files, targets));
    }
    if groups.len() + others.len() <= limit {
        for file in others {
            groups.push(Group {
                files: vec![file],
                coverage: coverage_of(file, targets),
                set_folder: None,
            });
        }
        return groups;
    }
    let mut by_coverage = BTreeMap::<_, Vec<_>>::new();
    for file in others {
        by_coverage.entry(coverage_of(file, targets)).or_default().push(file);
    }
    for (coverage, files) in by_coverage {
        groups.push(Group { files, coverage, set_folder: None });
    }
    groups.sort_by_cached_key(|group| Reverse(group.totals().bytes));
    for small in groups.split_off(limit.min(groups.len())) {
        groups[limit - 1].merge(small);
    }
    groups
}
