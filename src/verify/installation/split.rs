//! A library that kpack has split, against the archives that it has been joined with.

use hashbrown::HashSet;

use super::gap::Gap;
use crate::abi::Target;
use crate::container::Registered;
use crate::diagnostic::Fault;
use crate::text::name_set::NameHash;
use crate::tree::{Location, LookUp, PlacedFault, SplitLibrary, Tree};
use crate::verify::checks::Checks;
use crate::verify::host::{self, Owner, Shortfall};

pub(super) fn check(tree: &Tree, checks: &Checks) -> Vec<PlacedFault> {
    let look_up = LookUp::of(checks.rocm);
    let mut faults = Vec::new();
    for (id, member) in tree.members() {
        for library in member.contents.split_libraries() {
            let location = Location::within(id, &library.place);
            for &device in &checks.expected {
                faults.extend(gap(library, device, look_up).map(|fault| location.with(fault)));
            }
            faults.extend(missing_names(library, &location, &checks.expected, look_up));
        }
    }
    faults
}

fn gap(library: &SplitLibrary, device: Target, look_up: LookUp) -> Option<Fault> {
    let lacking = library.lacking(device, look_up);
    let gap = Gap { device, lacking, of: library.split.units.len() };
    let mut extent = format!(" for {lacking} of its {} bundles in kpack archives", gap.of);
    if library.lacking(device, LookUp::EveryArchive) < lacking {
        extent += " (up to ROCm 7.14.0, the first archive that lists the GPU hides the others)";
    }
    let cure = "Ship that GPU's kpack archive, or verify the library together with the package that has it.";
    (lacking != 0).then(|| gap.fault_with_ids(&extent, library.target_ids()).with_cure(cure))
}

fn missing_names(
    library: &SplitLibrary,
    location: &Location,
    expected: &[Target],
    look_up: LookUp,
) -> Vec<PlacedFault> {
    let modes = expected.iter().flat_map(|device| device.by_default().modes());
    let tries_by_mode = Vec::from_iter(modes.map(|mode| library.tries(mode, look_up)));
    let mut faults = Vec::new();
    for (unit, registered) in &library.split.registered {
        let picks = tries_by_mode.iter().filter_map(|tries| tries.iter().find(|it| it.has(unit)));
        let picked: HashSet<_> = picks.map(|it| &it.target).collect();
        let mut shortfalls = shortfalls(library, unit, registered);
        for shortfall in &mut shortfalls {
            shortfall.is_of_interest = expected.is_empty() || picked.contains(&shortfall.target);
        }
        faults.extend(host::faults_of(shortfalls, Owner::Host, location));
    }
    faults
}

/// What each object of one unit lacks.
fn shortfalls(library: &SplitLibrary, unit: &str, registered: &[Registered]) -> Vec<Shortfall> {
    let mut shortfalls = Vec::new();
    for located in &library.archives {
        for (target, names) in located.archive.names.get(unit).into_iter().flatten() {
            let missing = host::missing(
                registered.iter(),
                |name| names.kernels.has(NameHash::of(name)),
                |name| names.variables.has(NameHash::of(name)),
            );
            shortfalls.push(Shortfall {
                target: target.clone(),
                object: None,
                is_of_interest: true,
                missing,
            });
        }
    }
    shortfalls
}
