//! Adds up which files have code for which GPUs, for `inspect --summary`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hashbrown::HashSet;
use serde::Serialize;

use crate::abi::{Releases, Target};
use crate::container::Place;
use crate::render::toolkit::names::folder;
use crate::report::{FileReport, Object, Run};
use crate::text::name::printable_path;

/// The sums over some code objects.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Totals {
    pub objects: u64,
    pub kernels: u64,
    pub bytes: u64,
    pub shipped_bytes: u64,
    #[serde(rename = "rocm", serialize_with = "as_text")]
    pub releases: Releases,
}

fn as_text<S: serde::Serializer>(releases: &Releases, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(releases)
}

impl Totals {
    const NONE: Self =
        Self { objects: 0, kernels: 0, bytes: 0, shipped_bytes: 0, releases: Releases::ALL };

    fn add(&mut self, other: Self) {
        self.objects += other.objects;
        self.kernels += other.kernels;
        self.bytes += other.bytes;
        self.shipped_bytes += other.shipped_bytes;
        self.releases = self.releases.and(other.releases);
    }

    pub fn of_all(targets: &BTreeMap<&str, Self>) -> Self {
        let mut sum = Self::NONE;
        for &totals in targets.values() {
            sum.add(totals);
        }
        sum
    }
}

#[derive(Default, Serialize)]
pub(super) struct File<'r> {
    pub path: String,
    targets: BTreeMap<&'r str, Totals>,
    /// For each target, these are the bundles that have code for it.
    #[serde(skip)]
    bundles: BTreeMap<&'r str, HashSet<&'r Place>>,
}

#[derive(Serialize)]
pub(super) struct Overview<'r> {
    pub targets: BTreeMap<&'r str, Totals>,
    pub files: Vec<File<'r>>,
}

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
    pub files: Vec<&'f File<'f>>,
    /// This has one entry for each target.
    pub coverage: Vec<Coverage>,
    /// If the files are a set with one GPU each, this is the folder of the set.
    pub set_folder: Option<&'f str>,
}

impl<'r> Overview<'r> {
    pub fn new(run: &'r Run) -> Self {
        let mut targets = BTreeMap::new();
        let mut files = BTreeMap::<String, File>::new();
        for report in &run.files {
            for object in &report.objects {
                let Some(target) = object.target.as_deref() else { continue };
                let Some(extent) = &object.extent else { continue };
                let totals = Totals {
                    objects: 1,
                    kernels: extent.kernels,
                    bytes: extent.bytes,
                    shipped_bytes: extent.shipped_bytes,
                    releases: extent.releases,
                };
                let file = files.entry(shown_path(run, report, object)).or_default();
                file.bundles.entry(target).or_default().insert(&extent.choice);
                file.targets.entry(target).or_insert(Totals::NONE).add(totals);
                targets.entry(target).or_insert(Totals::NONE).add(totals);
            }
        }
        let files = files.into_iter().map(|(path, file)| File { path, ..file }).collect();
        Self { targets, files }
    }
}

/// Names the file that holds an object. A member of an archive counts as a file of its own.
fn shown_path(run: &Run, report: &FileReport, object: &Object) -> String {
    let name = &report.name;
    let outer = if run.has_one_root { name.text_below_root() } else { printable_path(&name.path) };
    match object.place.member_path() {
        Some(member) if run.files.len() > 1 => format!("{outer}/{member}"),
        Some(member) => member,
        None => outer,
    }
}

impl File<'_> {
    /// Gives the processor that all of the file's code is for, if there is just one.
    fn only_processor(&self) -> Option<&str> {
        let mut processors = self.targets.keys().filter_map(|target| target.split(':').next());
        let first = processors.next()?;
        processors.all(|processor| processor == first).then_some(first)
    }

    /// If the file is for one GPU and its path names that, gives the folder above the name.
    fn set_folder(&self) -> Option<&str> {
        let name = self.path.find(self.only_processor()?)?;
        Some(folder(&self.path[..name]))
    }

    fn coverage(&self, targets: &[&str]) -> Vec<Coverage> {
        let all_bundles: HashSet<_> = self.bundles.values().flatten().collect();
        let mut coverage = Vec::new();
        for &target in targets {
            coverage.push(match self.count_bundles_serving(target) {
                0 => Coverage::NoCode,
                count if count < all_bundles.len() => Coverage::Partial,
                _ if self.bundles.contains_key(target) => Coverage::OwnCode,
                _ => Coverage::CompatibleCode,
            });
        }
        coverage
    }

    fn count_bundles_serving(&self, target: &str) -> usize {
        let device = Target::parse(target);
        let mut serving = HashSet::<&Place>::new();
        for (&built_for, bundles) in &self.bundles {
            if built_for == target || runs_on(built_for, device) {
                serving.extend(bundles.iter().copied());
            }
        }
        serving.len()
    }
}

fn runs_on(built_for: &str, device: Option<Target>) -> bool {
    let Some(device) = device else { return false };
    Target::parse(built_for).is_some_and(|code| code.runs_on(device))
}

impl<'f> Group<'f> {
    /// The files of a set complete each other, so a target is served as well as by the best of them.
    fn of_set(folder: &'f str, files: Vec<&'f File>, targets: &[&str]) -> Self {
        let mut coverage = vec![Coverage::NoCode; targets.len()];
        for file in &files {
            for (best, of_file) in coverage.iter_mut().zip(file.coverage(targets)) {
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
fn sets<'f>(files: &'f [File]) -> BTreeMap<&'f str, Vec<&'f File<'f>>> {
    let mut sets = BTreeMap::<_, Vec<_>>::new();
    for file in files {
        if let Some(folder) = file.set_folder() {
            sets.entry(folder).or_default().push(file);
        }
    }
    sets.retain(|_, set| set.iter().any(|file| file.only_processor() != set[0].only_processor()));
    sets
}

/// Makes at most `limit` groups. A set of files for one GPU each is one group. If the limit allows,
/// each other file is a group of its own. Otherwise those with the same coverage are grouped, and
/// the smallest groups are merged into one.
pub(super) fn groups<'f>(files: &'f [File], targets: &[&str], limit: usize) -> Vec<Group<'f>> {
    let sets = sets(files);
    let is_in_set = |file: &File| file.set_folder().is_some_and(|folder| sets.contains_key(folder));
    let others = Vec::from_iter(files.iter().filter(|file| !is_in_set(file)));
    let mut groups = Vec::new();
    for (folder, files) in sets {
        groups.push(Group::of_set(folder, files, targets));
    }
    if groups.len() + others.len() <= limit {
        for file in others {
            groups.push(Group {
                files: vec![file],
                coverage: file.coverage(targets),
                set_folder: None,
            });
        }
        return groups;
    }
    let mut by_coverage = BTreeMap::<_, Vec<_>>::new();
    for file in others {
        by_coverage.entry(file.coverage(targets)).or_default().push(file);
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
