//! A library that kpack has split, against the archives that it has been joined with.

use hashbrown::HashSet;

use super::gap::Gap;
use crate::abi::Target;
use crate::container::{LookUp, Registered, Split};
use crate::diagnostic::Fault;
use crate::report::{FileFacts, RecordKind};
use crate::text::name_set::NameHash;
use crate::verify::checks::Checks;
use crate::verify::host::{self, Owner, Shortfall};

pub(super) fn check(facts: &mut FileFacts, checks: &Checks) {
    let look_up = LookUp::of(checks.rocm);
    let records = std::mem::take(&mut facts.records);
    for record in &records {
        let RecordKind::SplitLibrary(split) = &record.kind else { continue };
        let gaps = checks.expected.iter().filter_map(|&device| gap(split, device, look_up));
        for fault in gaps.chain(missing_names(split, &checks.expected, look_up)) {
            facts.add_fault(record.place.clone(), fault);
        }
    }
    facts.records = records;
}

fn gap(split: &Split, device: Target, look_up: LookUp) -> Option<Fault> {
    let gap = Gap { device, lacking: split.lacking(device, look_up), of: split.units.len() };
    let mut extent = format!(" for {} of its {} bundles in kpack archives", gap.lacking, gap.of);
    if split.lacking(device, LookUp::EveryArchive) < gap.lacking {
        extent += " (up to ROCm 7.14.0, the first archive that lists the GPU hides the others)";
    }
    (gap.lacking != 0).then(|| gap.fault(&extent, split.targets()))
}

fn missing_names(split: &Split, expected: &[Target], look_up: LookUp) -> Vec<Fault> {
    let modes = expected.iter().flat_map(|device| device.modes());
    let tries_by_mode = Vec::from_iter(modes.map(|mode| split.tries(mode, look_up)));
    let mut faults = Vec::new();
    for (unit, registered) in &split.registered {
        let picks = tries_by_mode.iter().filter_map(|tries| tries.iter().find(|it| it.has(unit)));
        let picked: HashSet<_> = picks.map(|it| &it.target).collect();
        let mut shortfalls = shortfalls(split, unit, registered);
        for shortfall in &mut shortfalls {
            shortfall.is_of_interest = expected.is_empty() || picked.contains(&shortfall.target);
        }
        faults.extend(host::faults_of(shortfalls, Owner::Host).into_iter().map(|it| it.fault));
    }
    faults
}

/// What each object of one unit lacks.
fn shortfalls(split: &Split, unit: &str, registered: &[Registered]) -> Vec<Shortfall> {
    let mut shortfalls = Vec::new();
    for archive in &split.archives {
        for (target, names) in archive.index.names.get(unit).into_iter().flatten() {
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
