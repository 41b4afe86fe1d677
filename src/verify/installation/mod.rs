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

use inventory::{Contents, Entry, Inventory, PlacedFault};

use super::checks::Checks;
use crate::container::{AOTRITON_STORE, Place};
use crate::diagnostic::{Rule, fault};
use crate::report::{RecordKind, RunFacts};

const STORE_SUFFIX: &str = ".aks2";

pub(crate) fn across_files(run: &mut RunFacts, checks: &Checks) {
    for file in &mut run.files {
        if let Ok(facts) = &mut file.facts {
            expected::check_own_code(&file.name, facts, &checks.expected);
            split::check(facts, checks);
        }
    }
    let has_index = run.records().any(|record| matches!(record.kind, RecordKind::TensileIndex(_)));
    if !has_index && !has_suspect_name(run) && checks.expected.is_empty() && checks.rocm.is_none() {
        return;
    }
    let mut faults = Vec::new();
    for inventory in Inventory::of_each_root(run, checks) {
        faults.extend(check_root(&inventory, checks));
    }
    inventory::add_faults(run, faults);
}

/// Whether `not_what_its_name_says` may find anything. Most runs can then do without an inventory.
fn has_suspect_name(run: &RunFacts) -> bool {
    let is_suspect = |path: &str| path.ends_with(STORE_SUFFIX) || path.contains("TensileLibrary");
    let skipped = run.files.iter().flat_map(|file| &file.facts).flat_map(|facts| &facts.skipped);
    let places = skipped.map(|part| &part.place).chain(run.records().map(|record| &record.place));
    run.skipped.iter().any(|file| is_suspect(&file.path))
        || places.flat_map(Place::files).any(is_suspect)
}

/// A library opens its stores and its root indexes by name, so only that name shows that one of them is
/// damaged from its first byte on.
fn not_what_its_name_says(entry: &Entry) -> Option<PlacedFault> {
    let Contents::NoCode(instead) = entry.contents else { return None };
    let noun =
        if entry.path.file_name().ends_with(STORE_SUFFIX) && !instead.starts_with(AOTRITON_STORE) {
            AOTRITON_STORE
        } else if tensile_gpus::is_unreadable_root(entry) {
            "a Tensile index"
        } else {
            return None;
        };
    Some(entry.location.with(fault!(CodeUnread, "it has the name of {noun}, but is {instead}")))
}

/// Each PATH is an installation of its own.
fn check_root(inventory: &Inventory, checks: &Checks) -> Vec<PlacedFault> {
    let mut faults = Vec::new();
    if !checks.expected.is_empty() {
        faults.extend(expected::check_shared_code(inventory, &checks.expected));
        faults.extend(tensile_gpus::check(inventory, &checks.expected));
        faults.extend(wheels::check(inventory));
    }
    faults.extend(inventory.entries.iter().filter_map(not_what_its_name_says));
    if checks.wants(Rule::IndexDangling) {
        faults.extend(tensile::check(inventory, &checks.expected));
    }
    if let Some(rocm) = checks.rocm {
        faults.extend(hip_library::check(inventory, rocm));
    }
    faults
}
