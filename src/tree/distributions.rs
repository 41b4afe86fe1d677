//! The Python distributions of an installation. Python imports a distribution's requirements first, so
//! their libraries are in the process before its own.

use hashbrown::HashMap;

use super::library_index::{LibraryIndex, PackageId, installed_path};
use crate::container::LoaderRole;
use crate::text::python::{self, Requirement};
use crate::text::slash_path;

/// A position in `Distributions::all`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct DistributionId(usize);

struct Distribution<'i> {
    package: PackageId,
    requires: &'i [Requirement],
    /// The positions of its files in `LibraryIndex::linked`.
    libraries: Vec<usize>,
}

#[derive(Default)]
pub(crate) struct Distributions<'i> {
    all: Vec<Distribution<'i>>,
    by_name: HashMap<String, Vec<DistributionId>>,
    /// They are by the positions of the files in `LibraryIndex::linked`.
    owners: HashMap<usize, DistributionId>,
}

impl<'i> Distributions<'i> {
    pub fn of(index: &LibraryIndex<'i>) -> Self {
        let mut distributions = Self::default();
        let mut by_folder = HashMap::new();
        let mut by_listed_path = HashMap::new();
        let mut by_wheel = HashMap::new();
        for (package, member) in &index.python_files {
            let folder = member.path.folder().trim_start_matches('/');
            let Some(name) = python::name_of_info_folder(slash_path::last_name(folder)) else {
                continue;
            };
            let id = *by_folder
                .entry((*package, folder))
                .or_insert_with(|| distributions.add(name, *package));
            match (member.role, member.path.file_name()) {
                (Some(LoaderRole::Requirements(names)), "METADATA") => {
                    distributions.all[id.0].requires = names;
                }
                (Some(LoaderRole::Record(paths)), "RECORD") => {
                    for path in paths.iter().filter_map(|path| slash_path::beside(folder, path)) {
                        by_listed_path.insert((*package, path), id);
                    }
                }
                _ => {}
            }
            if index.package(*package).kind == "whl" && !folder.contains('/') {
                by_wheel.insert(*package, id);
            }
        }
        for (position, file) in index.linked.iter().enumerate() {
            let listed =
                by_listed_path.get(&(file.package, installed_path(&file.member).to_owned()));
            if let Some(&id) = listed.or(by_wheel.get(&file.package)) {
                distributions.all[id.0].libraries.push(position);
                distributions.owners.insert(position, id);
            }
        }
        distributions
    }

    fn add(&mut self, name: String, package: PackageId) -> DistributionId {
        let id = DistributionId(self.all.len());
        self.all.push(Distribution { package, requires: &[], libraries: Vec::new() });
        self.by_name.entry(name).or_default().push(id);
        id
    }

    /// The distribution of the file at a position in `LibraryIndex::linked`.
    pub fn owner(&self, position: usize) -> Option<DistributionId> {
        self.owners.get(&position).copied()
    }

    /// The positions of its files in `LibraryIndex::linked`.
    pub fn libraries(&self, id: DistributionId) -> &[usize] {
        &self.all[id.0].libraries
    }

    /// All that it requires, itself or through others, from the nearest. Each has every build that the
    /// tree has of it.
    pub fn required_by(
        &self,
        id: DistributionId,
        index: &LibraryIndex,
    ) -> Vec<Vec<DistributionId>> {
        let package = self.all[id.0].package;
        let is_there = |other: &DistributionId| {
            *other != id && index.is_installed_with(package, self.all[other.0].package)
        };
        let builds_of = |name: &str| {
            Vec::from_iter(self.by_name.get(name).into_iter().flatten().copied().filter(is_there))
        };
        let requirements_of =
            |name: &str| builds_of(name).iter().flat_map(|it| self.all[it.0].requires).collect();
        let names = python::required_names(self.requirements(id), requirements_of);
        names.into_iter().map(builds_of).filter(|builds| !builds.is_empty()).collect()
    }

    pub fn requirements(&self, id: DistributionId) -> &'i [Requirement] {
        self.all[id.0].requires
    }
}
