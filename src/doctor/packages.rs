//! Groups the pieces into what a user has installed: distributions, wheels and libraries.

use std::collections::BTreeMap;
use std::path::Path;

use hashbrown::{HashMap, HashSet};

use super::machine::Distribution;
use super::pieces::Piece;
use crate::text::name::printable_path;
use crate::tree::Tree;

pub(super) struct Package<'r> {
    pub name: String,
    pub has_own_hip: bool,
    pub pieces: Vec<Piece<'r>>,
}

pub(super) fn of<'r>(
    pieces: Vec<Piece<'r>>,
    tree: &Tree,
    owners: &HashMap<&Path, Distribution>,
) -> Vec<Package<'r>> {
    // A folder such as `rocblas` belongs to the library of that name.
    let mut libraries = HashMap::new();
    for piece in pieces.iter().filter(|piece| piece.host.is_some()) {
        let name = file_name(piece.file);
        let stem = name.strip_prefix("lib").unwrap_or(&name).split('.').next().unwrap_or_default();
        libraries.insert(stem.to_owned(), name.clone());
    }
    let wheels = wheel_names(tree);
    let mut packages = BTreeMap::new();
    for piece in pieces {
        let owner = owners.get(piece.file);
        // An archive that nothing is wrong with speaks through its library.
        if owner.is_none()
            && piece.archive.is_some()
            && piece.faults.is_empty()
            && !piece.is_in_package
        {
            continue;
        }
        let name = match owner.map(|owner| &owner.name).or(wheels.get(piece.file)) {
            Some(name) => name.clone(),
            None => name_without_owner(&piece, &libraries),
        };
        let has_own_hip = owner.is_some_and(|owner| owner.has_own_hip);
        let new = Package { name: name.clone(), has_own_hip, pieces: Vec::new() };
        packages.entry(name).or_insert(new).pieces.push(piece);
    }
    packages.into_values().collect()
}

fn file_name(path: &Path) -> String {
    printable_path(path.file_name().map_or(path, Path::new))
}

/// A wheel goes by the name of its project. Several wheels of one project are different builds, of
/// which a user installs only one, so each of those goes by its file's name. A wheel without GPU code gets
/// no verdict, but counts here, so that it is not taken to share the verdict of another.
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
