//! The Python distributions that are installed on the disk, and the files that they own.

use std::path::{Path, PathBuf};

use hashbrown::{HashMap, HashSet};

use super::machine::Machine;
use super::{python, rocm};
use crate::abi::{Release, libraries};
use crate::files::contents::read_regular_text;
use crate::files::folder::absolute;
use crate::text::name::{printable, shown};
use crate::text::python::{self as packaging, Requirement};
use crate::text::slash_path::last_name;

pub(super) struct Distribution {
    /// As pip shows it.
    pub name: String,
    pub info: PathBuf,
    environment: usize,
    requires: Vec<Requirement>,
    /// The absolute paths of the files that have the names of libraries.
    pub libraries: Vec<PathBuf>,
    /// For an editable install or an egg, the folders in which its files lie.
    pub sources: Vec<PathBuf>,
    /// An earlier site has another version, so Python does not import this one.
    pub is_shadowed: bool,
    /// Its site is among the places that are read.
    pub is_read: bool,
    /// It is set if it has a copy of HIP, and then has the release of that, as far as it is known. ROCm's
    /// own wheels do not count, since they are the machine's release.
    pub own_hip: Option<Option<Release>>,
}

#[derive(Default)]
pub(super) struct Distributions {
    pub all: Vec<Distribution>,
    /// They are by the environment and the normalized name.
    by_name: HashMap<(usize, String), usize>,
    /// They are by absolute paths.
    owners: HashMap<PathBuf, usize>,
    by_source: HashMap<PathBuf, usize>,
}

impl Distributions {
    /// Of the files that they own, it keeps only the libraries and those that are `wanted`.
    pub fn read(machine: &Machine, wanted: &[&Path]) -> Self {
        let wanted = HashSet::from_iter(wanted.iter().filter_map(|it| it.file_name()?.to_str()));
        let mut distributions = Self::default();
        let mut seen = HashSet::new();
        let places = Vec::from_iter(machine.searched.iter().map(|it| absolute(&it.path)));
        for site in machine.sites.iter().filter(|site| seen.insert(absolute(&site.folder))) {
            for info in python::info_folders(&site.folder) {
                let is_read = places.iter().any(|place| absolute(&info).starts_with(place));
                distributions.add(info, site.environment, is_read, &wanted);
            }
        }
        distributions
    }

    fn add(&mut self, info: PathBuf, environment: usize, is_read: bool, wanted: &HashSet<&str>) {
        let position = self.all.len();
        let mut libraries = Vec::new();
        for line in read_regular_text(&info.join("RECORD")).unwrap_or_default().lines() {
            let file = packaging::path_in_record(line);
            let name = last_name(&file);
            if name.contains(".so") || wanted.contains(name) {
                let path = absolute(&info.with_file_name(&file));
                libraries.extend(name.contains(".so").then(|| path.clone()));
                self.owners.entry(path).or_insert(position);
            }
        }
        let metadata = python::metadata(&info);
        let header = metadata.lines().take_while(|line| !line.is_empty());
        let folder = info.file_stem().unwrap_or_default().to_string_lossy();
        let name = header.clone().find_map(|line| line.strip_prefix("Name:"));
        let name = name.or(folder.split('-').next()).unwrap_or_default().trim();

        let first =
            *self.by_name.entry((environment, packaging::normalized(name))).or_insert(position);
        let sources = [python::editable_folders(&info), python::egg_folders(&info)].concat();
        self.by_source.extend(sources.iter().map(|folder| (absolute(folder), position)));
        let hip = libraries.iter().find(|it| libraries::is_hip(&it.to_string_lossy()));
        let hip = hip.filter(|_| !packaging::normalized(name).starts_with("rocm-sdk"));
        let release_of = |hip: &PathBuf| {
            rocm::of_distribution(&info).or_else(|| Some(rocm::of_hip(hip)?.release))
        };
        self.all.push(Distribution {
            own_hip: hip.map(release_of),
            is_read,
            name: printable(shown(name.as_bytes())),
            is_shadowed: first != position && self.all[first].info.parent() != info.parent(),
            requires: header.filter_map(Requirement::of_line).collect(),
            info,
            environment,
            libraries,
            sources,
        });
    }

    /// The position of the distribution that a file belongs to.
    pub fn owner(&self, file: &Path) -> Option<usize> {
        let file = absolute(file);
        let in_sources = || file.ancestors().find_map(|folder| self.by_source.get(folder));
        self.owners.get(&file).or_else(in_sources).copied()
    }

    /// Those that a distribution requires, itself or through others, from the nearest.
    pub fn required_by(&self, position: usize) -> Vec<usize> {
        let Distribution { requires, environment, .. } = &self.all[position];
        let mut required = self.meeting(requires, *environment);
        required.retain(|&other| other != position);
        required
    }

    /// The same for any requirements. The active environment has the number 0.
    pub fn meeting(&self, requirements: &[Requirement], environment: usize) -> Vec<usize> {
        let find = |name: &str| self.by_name.get(&(environment, name.to_owned())).copied();
        let requirements_of =
            |name: &str| find(name).iter().flat_map(|&it| &self.all[it].requires).collect();
        packaging::required_names(requirements, requirements_of)
            .into_iter()
            .filter_map(find)
            .collect()
    }
}
