//! `--expect-target`: whether the runtime finds code for each GPU, wherever it looks for some.
//!
//! A file is judged alone, unless its path below the PATH names its GPU or it is a kpack archive. The
//! first kind is judged in its set. An archive is judged with its library, or else with all others.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashSet;

use super::gap::{Gap, any_runs_on};
use super::gpu_names::names_gpu_of;
use super::inventory::{Contents, Inventory, PlacedFault, TreePath};
use super::sets::Sets;
use crate::abi::Target;
use crate::container::Place;
use crate::diagnostic::Fault;
use crate::report::{FileFacts, FileName, FileOffer, RecordKind};
use crate::text::wording::counted;

fn is_in_a_set(path: &TreePath, offer: &FileOffer) -> bool {
    names_gpu_of(&path.0.join("/"), &offer.targets_of_only_piece)
}

/// Adds the gaps of each file or member that is judged alone.
pub(super) fn check_own_code(name: &FileName, facts: &mut FileFacts, expected: &[Target]) {
    let records = std::mem::take(&mut facts.records);
    for record in &records {
        if let RecordKind::Code(offer) = &record.kind
            && !is_in_a_set(&TreePath::of(name, &record.place), offer)
        {
            check_offer(&record.place, offer, expected, facts);
        }
    }
    facts.records = records;
}

/// One missing GPU is one fault for a file, however many of its bundles lack it.
fn check_offer(file: &Place, offer: &FileOffer, expected: &[Target], facts: &mut FileFacts) {
    let all = offer.choices.len();
    let noun =
        if offer.choices.iter().all(|choice| choice.is_bundle) { "bundles" } else { "parts" };
    for (index, &device) in expected.iter().enumerate() {
        let lacking =
            Vec::from_iter(offer.choices.iter().filter(|choice| !choice.is_covered[index]));
        let place = match lacking[..] {
            [] => continue,
            [only] => &only.place,
            _ => file,
        };
        let gap = Gap { device, lacking: lacking.len(), of: all };
        let extent =
            if all == 1 { String::new() } else { format!(" in {} of {all} {noun}", gap.lacking) };
        facts.add_fault(
            place.clone(),
            gap.fault(&extent, lacking.iter().flat_map(|choice| &choice.targets)),
        );
    }
}

/// Finds the gaps of the code that is spread over several files.
pub(super) fn check_shared_code(inventory: &Inventory, expected: &[Target]) -> Vec<PlacedFault> {
    let mut sets = Sets::default();
    let mut archives = Vec::new();
    let mut units: BTreeMap<&String, BTreeSet<String>> = BTreeMap::new();
    let mut units_with_a_library = HashSet::<&String>::new();
    for entry in &inventory.entries {
        match entry.contents {
            Contents::Record(RecordKind::Code(offer)) if is_in_a_set(&entry.path, offer) => {
                sets.add(entry, offer.choices[0].targets.iter().cloned());
            }
            Contents::Record(RecordKind::SplitLibrary(split)) => {
                units_with_a_library.extend(&split.units)
            }
            Contents::Record(RecordKind::Archive(index)) => {
                archives.push(entry.location.clone());
                for (unit, targets) in &index.units {
                    units.entry(unit).or_default().extend(targets.iter().cloned());
                }
            }
            _ => {}
        }
    }
    units.retain(|unit, _| !units_with_a_library.contains(unit));

    let mut faults = Vec::new();
    for &device in expected {
        // Beside a library, an archive's other units belong to libraries that nobody has installed.
        let is_unused = inventory.blames_files && !units_with_a_library.is_empty();
        if let Some(gap) = gap_in_archives(&units, device).filter(|_| !is_unused) {
            faults.extend(inventory.blame(&[], &archives, gap));
        }
        faults.extend(gaps_in_sets(inventory, &sets, device));
    }
    faults
}

/// `units` has the targets of each unit whose library is not in the PATH.
fn gap_in_archives(units: &BTreeMap<&String, BTreeSet<String>>, device: Target) -> Option<Fault> {
    let lacking = Vec::from_iter(units.values().filter(|ids| !any_runs_on(ids, device)));
    let gap = Gap { device, lacking: lacking.len(), of: units.len() };
    let extent = format!(" for {} of {} bundles in kpack archives", gap.lacking, gap.of);
    (gap.lacking != 0).then(|| gap.fault(&extent, lacking.into_iter().flatten()))
}

/// A GPU that no set has is one fault of the whole PATH. Otherwise each set that lacks it has its own.
fn gaps_in_sets(inventory: &Inventory, sets: &Sets, device: Target) -> Vec<PlacedFault> {
    let gap_in = |files: usize, targets: &mut dyn Iterator<Item = &String>| {
        let extent = format!(" in {} named for a GPU", counted(files, "file"));
        Gap { device, lacking: files, of: files }.fault(&extent, targets)
    };
    let all = sets.0.values();
    if all.len() != 0
        && !inventory.blames_files
        && !all.clone().any(|set| any_runs_on(&set.targets, device))
    {
        let gap = gap_in(
            all.clone().map(|set| set.files.len()).sum(),
            &mut all.flat_map(|set| &set.targets),
        );
        return vec![inventory.at(Vec::new()).with(gap)];
    }
    let mut faults = Vec::new();
    for lacking in sets.lacking(device) {
        let gap = gap_in(lacking.set.files.len(), &mut lacking.set.targets.iter());
        faults.extend(inventory.blame(&lacking.set.segments, &lacking.set.files, gap));
    }
    faults
}
