//! Sets of files that are for one GPU each, such as those of one library.
//!
//! A set is what lies under the folder above the first name in a path that names a GPU. Packages that
//! have files for different GPUs in the same folder are installed together, and complete each other.
//! Those that share a GPU are builds of the same thing, and do not.

use std::collections::{BTreeMap, BTreeSet};

use super::gap::any_runs_on;
use super::gpu_names::names_any_gpu;
use super::inventory::TreePath;
use crate::abi::Target;
use crate::bytes::slash_path;

/// Only so many other packages are asked for what one lacks, which keeps the work linear.
pub(super) const MOST_PARTNERS: usize = 256;

/// The folder of a set.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SetFolder {
    /// The path at which it is installed.
    pub path: String,
    /// The segments that lead to the package that it is in.
    pub package: Vec<String>,
}

impl SetFolder {
    /// A package's own name counts only if no other name in the path has a GPU. Where none has, the set
    /// is the file's folder.
    pub fn of(file: &TreePath) -> Self {
        let mut by_package_name = None;
        for (depth, segment) in file.0.iter().enumerate() {
            let names = Vec::from_iter(slash_path::installed(segment).split('/'));
            let Some(first) = names.iter().position(|name| names_any_gpu(name)) else { continue };
            let folder = Self { path: names[..first].join("/"), package: file.0[..depth].to_vec() };
            let is_package_name = first + 1 == names.len() && depth + 1 < file.0.len();
            if !is_package_name {
                return folder;
            }
            by_package_name.get_or_insert(folder);
        }
        by_package_name.unwrap_or_else(|| Self {
            path: file.folder().into(),
            package: file.package().to_vec(),
        })
    }

    pub fn segments(&self) -> Vec<String> {
        self.package.iter().chain([&self.path]).cloned().collect()
    }
}

#[derive(Default)]
pub(super) struct Set {
    pub files: usize,
    pub targets: BTreeSet<String>,
}

/// A set with its folder.
#[derive(Clone, Copy)]
pub(super) struct PlacedSet<'s> {
    pub folder: &'s SetFolder,
    pub set: &'s Set,
}

impl PlacedSet<'_> {
    fn is_installed_with(self, other: Self) -> bool {
        let are_packages = !self.folder.package.is_empty() && !other.folder.package.is_empty();
        are_packages && self.set.targets.is_disjoint(&other.set.targets)
    }
}

#[derive(Default)]
pub(super) struct Sets(pub BTreeMap<SetFolder, Set>);

impl Sets {
    pub fn add(&mut self, file: &TreePath, targets: impl IntoIterator<Item = String>) {
        let set = self.0.entry(SetFolder::of(file)).or_default();
        set.files += 1;
        set.targets.extend(targets);
    }

    /// The sets that have nothing for a GPU. Of packages that are installed together, it gives the first.
    pub fn lacking(&self, device: Target) -> Vec<PlacedSet<'_>> {
        let all = Vec::from_iter(self.0.iter().map(|(folder, set)| PlacedSet { folder, set }));
        let mut lacking = Vec::new();
        for at_one_path in all.chunk_by(|a, b| a.folder.path == b.folder.path) {
            let (with_code, without): (Vec<_>, Vec<_>) =
                at_one_path.iter().copied().partition(|it| any_runs_on(&it.set.targets, device));
            let mut first_reported = None;
            for set in without {
                let mut partners = with_code.iter().take(MOST_PARTNERS).chain(&first_reported);
                if !partners.any(|&partner| set.is_installed_with(partner)) {
                    first_reported.get_or_insert(set);
                    lacking.push(set);
                }
            }
        }
        lacking
    }
}
