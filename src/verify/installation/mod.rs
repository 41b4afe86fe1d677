//! The rules across files. Each is a function from the tree, or from one of its installations, to faults.

mod expected;
mod gap;
mod hip_library;
mod misnamed;
mod split;
mod tensile;
mod tensile_folders;
mod tensile_gpus;
mod tensile_mapping;
mod wheels;

use hashbrown::HashSet;

use super::checks::Checks;
use crate::tree::{Installation, PlacedFault, Tree};

pub(crate) fn across_files(tree: &Tree, checks: &Checks) -> Vec<PlacedFault> {
    let mut faults = expected::check_own_code(tree, checks);
    faults.extend(split::check(tree, checks));

    // Where two PATHs lead to one file, both installations find its faults.
    let mut seen = HashSet::new();
    for installation in Installation::of_each_root(tree) {
        for found in check_installation(&installation, checks) {
            if seen.insert((found.location.clone(), found.fault.message.clone())) {
                faults.push(found);
            }
        }
    }
    faults
}

fn check_installation(installation: &Installation, checks: &Checks) -> Vec<PlacedFault> {
    let mut faults = Vec::new();
    if !checks.expected.is_empty() {
        faults.extend(expected::check_shared_code(installation, checks));
        faults.extend(tensile_gpus::check(installation, checks));
        faults.extend(wheels::check(installation));
    }
    faults.extend(misnamed::check(installation));
    faults.extend(tensile::check(installation, checks));
    faults.extend(tensile_mapping::check(installation, checks));
    if let Some(rocm) = checks.rocm {
        faults.extend(hip_library::check(installation, rocm));
    }
    faults
}
