//! Groups the pieces into what a user has installed: distributions, wheels and libraries.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use hashbrown::{HashMap, HashSet};

use super::diagnosis::Problem;
use super::distributions::Distributions;
use super::machine::{Machine, Role};
use super::pieces::Piece;
use super::{python, rocm, siblings};
use crate::abi::{Release, libraries};
use crate::text::name::printable_path;
use crate::text::slash_path::last_name;
use crate::tree::{FileId, Tree};

/// What some files have come from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Owner {
    /// It has the position in `Distributions::all`.
    Distribution(usize),
    /// They are in this wheel or other package.
    Package(FileId),
    Nobody,
}

pub(super) struct Package<'r> {
    pub name: String,
    pub owner: Owner,
    pub pieces: Vec<Piece<'r>>,
    /// It or one that it requires has a copy of HIP, so it does not run on the machine's release.
    pub has_own_hip: bool,
    /// That of the HIP which it gets.
    pub release: Option<Release>,
    /// What is wrong with it on any GPU, because it does not open or could not be read.
    pub problems: Vec<Problem>,
    pub has_two_hips: bool,
    /// The libraries that another machine must have for it.
    pub unchecked: BTreeSet<String>,
}

/// Tells the package of each file.
pub(super) struct Owners<'o> {
    pub tree: &'o Tree,
    pub distributions: &'o Distributions,
    pub machine: &'o Machine,
    wheels: HashMap<&'o Path, String>,
    /// For each file that has a copy of HIP among its members, the name of that.
    hips: HashMap<FileId, &'o str>,
}

impl<'o> Owners<'o> {
    pub fn new(tree: &'o Tree, distributions: &'o Distributions, machine: &'o Machine) -> Self {
        let mut hips = HashMap::new();
        for (_, member) in tree.members().filter(|(_, member)| member.role.is_some()) {
            let name = member.place.files().last().map(last_name);
            hips.extend(name.filter(|it| libraries::is_hip(it)).map(|name| (member.file, name)));
        }
        Self { tree, distributions, machine, wheels: wheel_names(tree), hips }
    }

    pub fn owner(&self, file: FileId, is_in_package: bool) -> Owner {
        match self.distributions.owner(&self.tree[file].name.path) {
            Some(position) => Owner::Distribution(position),
            None if is_in_package => Owner::Package(file),
            None => Owner::Nobody,
        }
    }

    /// Whether a PATH of the command line leads to a file.
    pub fn is_asked_for(&self, file: FileId) -> bool {
        self.tree[file].roots.iter().any(|&root| self.machine.searched[root].role == Role::Named)
    }

    /// The name of the distribution or the wheel that a file is part of.
    pub fn name_of(&self, file: FileId, owner: Owner) -> Option<String> {
        match owner {
            Owner::Distribution(position) => Some(self.distributions.all[position].name.clone()),
            Owner::Package(_) | Owner::Nobody => {
                self.wheels.get(&*self.tree[file].name.path).cloned()
            }
        }
    }

    pub fn empty_package<'r>(&self, name: String, owner: Owner) -> Package<'r> {
        let own_hip = self.own_hip(owner);
        Package {
            name,
            owner,
            pieces: Vec::new(),
            has_own_hip: own_hip.is_some(),
            release: own_hip.unwrap_or(self.machine.release()),
            problems: Vec::new(),
            has_two_hips: false,
            unchecked: BTreeSet::new(),
        }
    }

    /// It is set for an owner with its own HIP, and then has the release of that if it is known.
    pub fn own_hip(&self, owner: Owner) -> Option<Option<Release>> {
        match owner {
            Owner::Distribution(position) => {
                let all = [position].into_iter().chain(self.distributions.required_by(position));
                all.into_iter().find_map(|it| self.distributions.all[it].own_hip)
            }
            Owner::Package(file) => {
                let hip = self.hips.get(&file)?;
                Some(
                    rocm::of_label(&file_name(&self.tree[file].name.path))
                        .or(rocm::of_hip_name(hip)),
                )
            }
            Owner::Nobody => None,
        }
    }

    /// Whether it only lies in a source tree, from where Python does not import it.
    fn is_left_over(&self, file: FileId) -> bool {
        let file = &self.tree[file];
        file.roots.iter().map(|&root| &self.machine.searched[root]).all(|place| {
            place.role == Role::Sources
                && file.name.path.strip_prefix(&place.path).is_ok_and(python::is_left_over)
        })
    }

    /// Whether a piece deserves no line, although it has GPU code or uses ROCm.
    fn is_beside_the_point(&self, piece: &Piece, owner: Owner) -> bool {
        match owner {
            _ if self.is_left_over(piece.file_id) => true,
            Owner::Distribution(position) => self.distributions.all[position].is_shadowed,
            Owner::Package(_) => false,
            // An archive that nothing is wrong with speaks through its library.
            Owner::Nobody if piece.archive.is_some() => piece.faults.is_empty(),
            // ROCm has dozens of tools and libraries without code. Those that matter are opened by others.
            Owner::Nobody => {
                let file = &self.tree[piece.file_id];
                let is_in_rocm = |&root: &usize| self.machine.searched[root].role == Role::Rocm;
                let is_of_rocm = libraries::is_of_rocm(&file_name(piece.file))
                    || file.roots.iter().all(is_in_rocm);
                let is_program = piece.host.is_some_and(|it| it.is_program);
                !piece.has_gpu_part && !file.name.is_named() && (is_of_rocm || is_program)
            }
        }
    }
}

pub(super) fn of<'r>(pieces: Vec<Piece<'r>>, owners: &Owners) -> Vec<Package<'r>> {
    // A folder such as `rocblas` belongs to the library of that name.
    let mut libraries = HashMap::new();
    for piece in pieces.iter().filter(|piece| piece.host.is_some() && piece.has_gpu_part) {
        let name = file_name(piece.file);
        libraries.insert(libraries::stem(&name), name);
    }
    let mut by_name: BTreeMap<(String, Option<usize>), Package> = BTreeMap::new();
    for piece in pieces {
        let owner = owners.owner(piece.file_id, piece.is_in_package);
        if !owners.is_beside_the_point(&piece, owner) {
            let name = owners.name_of(piece.file_id, owner);
            let name = name.unwrap_or_else(|| name_without_owner(&piece, &libraries));
            let position =
                if let Owner::Distribution(position) = owner { Some(position) } else { None };
            let entry = by_name.entry((name.clone(), position));
            entry.or_insert_with(|| owners.empty_package(name, owner)).pieces.push(piece);
        }
    }
    let mut packages = Vec::from_iter(by_name.into_values());
    for package in &mut packages {
        siblings::keep_the_best(&mut package.pieces, package.release);
        // The programs beside a package's libraries are mostly its tests.
        let is_tool =
            |piece: &Piece| !piece.has_gpu_part && piece.host.is_some_and(|it| it.is_program);
        if !package.pieces.iter().all(is_tool) {
            package.pieces.retain(|piece| !is_tool(piece));
        }
    }
    tell_namesakes_apart(&mut packages, owners.distributions);
    packages
}

/// Two environments may have the same distribution. The packages must be sorted by name.
fn tell_namesakes_apart(packages: &mut [Package], distributions: &Distributions) {
    for namesakes in
        packages.chunk_by_mut(|one, other| one.name == other.name).filter(|it| it.len() > 1)
    {
        for package in namesakes {
            if let Owner::Distribution(position) = package.owner {
                package.name = printable_path(&distributions.all[position].info.with_extension(""));
            }
        }
    }
}

pub(super) fn file_name(path: &Path) -> String {
    printable_path(path.file_name().map_or(path, Path::new))
}

/// A wheel goes by the name of its project. Several wheels of one project are different builds, of
/// which a user installs only one, so each of those goes by its file's name.
fn wheel_names(tree: &Tree) -> HashMap<&Path, String> {
    let mut by_project: HashMap<String, HashSet<&Path>> = HashMap::new();
    for path in tree.files.iter().map(|file| &*file.name.path) {
        let name = file_name(path);
        if name.ends_with(".whl") {
            let project = name.split('-').next().unwrap_or_default();
            by_project.entry(project.to_owned()).or_default().insert(path);
        }
    }
    let mut names = HashMap::new();
    for (project, wheels) in &by_project {
        let file_names = HashSet::<String>::from_iter(wheels.iter().copied().map(file_name));
        for &wheel in wheels {
            let name = if wheels.len() == 1 {
                project.clone()
            } else if file_names.len() == wheels.len() {
                file_name(wheel)
            } else {
                printable_path(wheel)
            };
            names.insert(wheel, name);
        }
    }
    names
}

/// A file for one GPU, or an index, goes by its library or its folder, and anything else by its own name.
fn name_without_owner(piece: &Piece, libraries: &HashMap<String, String>) -> String {
    let name = file_name(piece.file);
    let mut folders =
        piece.file.ancestors().skip(1).filter(|it| it.file_name().is_some()).map(file_name);
    let is_for_one_gpu =
        name.contains("gfx") || folders.clone().take(3).any(|it| it.contains("gfx"));
    if piece.host.is_some() || (piece.is_in_package && !is_for_one_gpu) {
        return name;
    }
    if let Some(library) = folders.clone().take(4).find_map(|folder| libraries.get(&folder)) {
        return library.clone();
    }
    let folder = folders.find(|it| !it.contains("gfx") && it != "library");
    folder.filter(|_| is_for_one_gpu || piece.is_index).unwrap_or(name)
}
