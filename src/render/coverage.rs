//! Adds up which files have code for which GPUs, for `inspect --summary`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hashbrown::HashSet;
use serde::Serialize;

use crate::abi::{Releases, Target};
use crate::bytes::name::printable_path;
use crate::container::Place;
use crate::report::{FileReport, Object, Run};

/// The sums over some code objects.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Totals {
    pub objects: u64,
    pub kernels: u64,
    pub bytes: u64,
    #[serde(rename = "rocm", serialize_with = "as_text")]
    pub releases: Releases,
}

fn as_text<S: serde::Serializer>(releases: &Releases, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(releases)
}

impl Totals {
    const NONE: Self = Self { objects: 0, kernels: 0, bytes: 0, releases: Releases::ALL };

    fn add(&mut self, other: Self) {
        self.objects += other.objects;
        self.kernels += other.kernels;
        self.bytes += other.bytes;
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

impl Group<'_> {
    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|file| Totals::of_all(&file.targets).bytes).sum()
    }

    fn merge(&mut self, other: Self) {
        self.files.extend(other.files);
        for (ours, theirs) in self.coverage.iter_mut().zip(other.coverage) {
            if *ours != theirs {
                *ours = Coverage::Partial;
            }
        }
    }
}

/// Makes at most `limit` groups. If the limit allows, each file is a group of its own. Otherwise
/// files with the same coverage are grouped, and the smallest groups are merged into one.
pub(super) fn groups<'f>(files: &'f [File], targets: &[&str], limit: usize) -> Vec<Group<'f>> {
    let mut groups = Vec::new();
    if files.len() <= limit {
        for file in files {
            groups.push(Group { files: vec![file], coverage: file.coverage(targets) });
        }
        return groups;
    }
    let mut by_coverage = BTreeMap::<_, Vec<_>>::new();
    for file in files {
        by_coverage.entry(file.coverage(targets)).or_default().push(file);
    }
    for (coverage, files) in by_coverage {
        groups.push(Group { files, coverage });
    }
    groups.sort_by_cached_key(|group| Reverse(group.bytes()));
    for small in groups.split_off(limit.min(groups.len())) {
        groups[limit - 1].merge(small);
    }
    groups
}
