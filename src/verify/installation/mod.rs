//! The faults that lie between files. This runs when all files have been read, on their records.

mod expected;
mod gap;
mod gpu_names;
mod hip_library;
mod inventory;
mod sets;
mod split;
mod tensile;
mod tensile_gpus;
mod wheels;

use inventory::{Inventory, PlacedFault};

use super::checks::Checks;
use crate::diagnostic::Rule;
use crate::report::{RecordKind, RunFacts};

pub(crate) fn across_files(run: &mut RunFacts, checks: &Checks) {
    for file in &mut run.files {
        if let Ok(facts) = &mut file.facts {
            expected::check_own_code(&file.name, facts, &checks.expected);
            split::check(facts, checks);
        }
    }
    let has_index = run.records().any(|record| matches!(record.kind, RecordKind::TensileIndex(_)));
    if !has_index && checks.expected.is_empty() && checks.rocm.is_none() {
        return;
    }
    let mut faults = Vec::new();
    for inventory in Inventory::of_each_root(run) {
        faults.extend(check_root(&inventory, checks));
    }
    inventory::add_faults(run, faults);
}

/// Each PATH is an installation of its own.
fn check_root(inventory: &Inventory, checks: &Checks) -> Vec<PlacedFault> {
    let mut faults = Vec::new();
    if !checks.expected.is_empty() {
        faults.extend(expected::check_shared_code(inventory, &checks.expected));
        faults.extend(tensile_gpus::check(inventory, &checks.expected));
        faults.extend(wheels::check(inventory));
    }
    faults.extend(tensile_gpus::unreadable_roots(inventory));
    if checks.wants(Rule::IndexDangling) {
        faults.extend(tensile::check(inventory, &checks.expected));
    }
    if let Some(rocm) = checks.rocm {
        faults.extend(hip_library::check(inventory, rocm));
    }
    faults
}
