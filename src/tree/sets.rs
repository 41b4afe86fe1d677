//! Sets of files that are for one GPU each, such as those of one library.
//!
//! A set is what lies under the folder above the first name in a path that names a GPU. Where a
//! Tensile library's folder comes after that name, the search goes on from there. Packages that
//! have files for different GPUs in the same folder are installed together, and complete each other.
//! Those that share a GPU are builds of the same thing, and do not.

use std::collections::{BTreeMap, BTreeSet};

use super::gpu_names::names_any_gpu;
use super::installation::InstalledMember;
use super::location::Location;
use super::path::TreePath;
use crate::abi::Target;
use crate::text::slash_path;

/// Only so many other packages are asked for what one lacks, which keeps the work linear.
pub(crate) const MOST_PARTNERS: usize = 256;

/// Each of these looks for its indexes in a folder of its own name.
pub(crate) const TENSILE_LIBRARIES: [&str; 3] = ["rocblas", "hipblaslt", "hipsparselt"];

/// The folder of a set.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SetFolder {
    /// The path at which it is installed.
    pub path: String,
    /// The segments that lead to the package that it is in.
    pub package: Vec<String>,
}

impl SetFolder {
    /// A package's own name counts only if no other name in the path has a GPU. Where none has, the set
    /// is the file's folder.
    pub fn of(file: TreePath) -> Self {
        let segments = Vec::from_iter(file.segments().map(str::to_owned));
        let mut by_package_name = None;
        for (depth, segment) in segments.iter().enumerate() {
            let names = Vec::from_iter(slash_path::installed(segment).split('/'));
            let library = names.iter().rposition(|name| TENSILE_LIBRARIES.contains(name));
            let mut with_a_gpu = (0..names.len()).filter(|&at| names_any_gpu(names[at]));
            let below_library = with_a_gpu.clone().find(|&at| library.is_none_or(|it| at > it));
            // A file such as a fallback part names no GPU itself, and belongs to its library all the same.
            let is_in_library = library.is_some() && depth + 1 == segments.len();
            let Some(first) = below_library.or(with_a_gpu.next().filter(|_| !is_in_library)) else {
                continue;
            };
            let folder =
                Self { path: names[..first].join("/"), package: segments[..depth].to_vec() };
            let is_package_name = first + 1 == names.len() && depth + 1 < segments.len();
            if !is_package_name {
                return folder;
            }
            by_package_name.get_or_insert(folder);
        }
        by_package_name.unwrap_or_else(|| Self {
            path: file.folder().into(),
            package: segments[..segments.len() - 1].to_vec(),
        })
    }

    /// ROCm's wheels for several families each install a library under a folder with their family's name.
    /// Those folders are one set.
    fn without_gpus(self) -> Self {
        let names = self.path.split('/').map(|name| if names_any_gpu(name) { "*" } else { name });
        Self { path: Vec::from_iter(names).join("/"), ..self }
    }
}

#[derive(Default)]
pub(crate) struct Set {
    /// These lead to its folder, or to the first of them.
    pub segments: Vec<String>,
    pub files: Vec<Location>,
    pub targets: BTreeSet<Target>,
}

impl Set {
    pub fn serves(&self, device: Target) -> bool {
        self.targets.iter().any(|target| target.serves(device))
    }
}

/// A set with its folder.
#[derive(Clone, Copy)]
pub(crate) struct PlacedSet<'s> {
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
pub(crate) struct Sets(pub BTreeMap<SetFolder, Set>);

impl Sets {
    pub fn add(&mut self, file: InstalledMember, targets: impl IntoIterator<Item = Target>) {
        let folder = SetFolder::of(file.path);
        let segments = folder.package.iter().chain([&folder.path]).cloned().collect();
        let set = self.0.entry(folder.without_gpus()).or_insert(Set { segments, ..Set::default() });
        set.files.push(file.location());
        set.targets.extend(targets);
    }

    /// The sets that have nothing for a GPU. Of packages that are installed together, it gives the first.
    pub fn lacking(&self, device: Target) -> Vec<PlacedSet<'_>> {
        let all = Vec::from_iter(self.0.iter().map(|(folder, set)| PlacedSet { folder, set }));
        let mut lacking = Vec::new();
        for at_one_path in all.chunk_by(|a, b| a.folder.path == b.folder.path) {
            let (with_code, without): (Vec<_>, Vec<_>) =
                at_one_path.iter().copied().partition(|it| it.set.serves(device));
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

/// Recognizes names such as `librocblas.so.5`, `librocblas-1a2b3c4d.so.4` and `rocblas.dll`.
pub(crate) fn tensile_library_of(name: &str) -> Option<&'static str> {
    let name = name.to_ascii_lowercase();
    let stem = name.strip_prefix("lib").unwrap_or(&name).split(['.', '-']).next()?;
    let is_shared = name.contains(".so") || name.ends_with(".dll");
    TENSILE_LIBRARIES.into_iter().find(|&library| is_shared && library == stem)
}
