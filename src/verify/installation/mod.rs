//! The rules across files. Each is a function from the tree, or from one of its installations, to faults.

mod expected;
mod gap;
mod lost_package;
mod misnamed;
pub(crate) mod opening;
mod split;
mod tensile;
mod tensile_folders;
mod tensile_gpus;
mod tensile_mapping;
mod wheels;

use std::path::PathBuf;

use hashbrown::HashSet;

use super::checks::Checks;
use crate::tree::{Installation, Location, PlacedFault, Tree};

pub(crate) fn across_files(tree: &Tree, checks: &Checks) -> Vec<PlacedFault> {
    let mut faults = expected::check_own_code(tree, checks);
    faults.extend(split::check(tree, checks));

    // Where two PATHs lead to one file, both installations find its faults.
    let mut seen = HashSet::new();
    for installation in Installation::of_each_root(tree) {
        for found in check_installation(&installation, checks) {
            if seen.insert((same_for_all_roots(tree, &found.location), found.fault.message.clone()))
            {
                faults.push(found);
            }
        }
    }
    faults
}

/// A folder has another location below each PATH that leads to it, but one path.
#[derive(PartialEq, Eq, Hash)]
enum Spot {
    Folder(PathBuf),
    Other(Location),
}

fn same_for_all_roots(tree: &Tree, location: &Location) -> Spot {
    let Location::Folder(folder) = location else { return Spot::Other(location.clone()) };
    let root = &tree.roots[folder.root];
    let mut path = root.folder().unwrap_or(&root.name).path.clone();
    path.extend(folder.segments.iter().map(|segment| segment.trim_start_matches('/')));
    Spot::Folder(path)
}

fn check_installation(installation: &Installation, checks: &Checks) -> Vec<PlacedFault> {
    let mut faults = Vec::new();
    if !checks.expected.is_empty() {
        faults.extend(expected::check_shared_code(installation, checks));
        faults.extend(tensile_gpus::check(installation, checks));
        faults.extend(wheels::check(installation));
    }
    faults.extend(lost_package::check(installation));
    faults.extend(misnamed::check(installation));
    faults.extend(tensile::check(installation, checks));
    faults.extend(tensile_mapping::check(installation, checks));
    faults.extend(opening::check(installation, checks));
    faults
}
