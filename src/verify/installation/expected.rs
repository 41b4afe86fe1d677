//! `--expect-target`: whether the runtime finds code for each GPU, wherever it looks for some.
//!
//! A member is judged alone, unless its path below the PATH names its GPU or it is a kpack archive. The
//! first kind is judged in its set. An archive is judged with its library, or else with all others.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashSet;

use super::gap::{Gap, blame};
use crate::abi::Target;
use crate::diagnostic::Fault;
use crate::text::wording::counted;
use crate::tree::gpu_names::names_gpu_of;
use crate::tree::sets::{PlacedSet, Set, Sets};
use crate::tree::{Installation, Location, MemberId, MemberOffer, PlacedFault, Tree, TreePath};
use crate::verify::checks::Checks;

fn is_in_a_set(path: TreePath, offer: &MemberOffer) -> bool {
    names_gpu_of(&Vec::from_iter(path.segments()).join("/"), &offer.targets_for_a_set)
}

/// Finds the gaps of each member that is judged alone.
pub(super) fn check_own_code(tree: &Tree, checks: &Checks) -> Vec<PlacedFault> {
    let mut faults = Vec::new();
    for (id, member) in tree.members() {
        let Some(offer) = member.contents.offer() else { continue };
        let name = &tree[member.file].name;
        let is_in_folder = tree.is_in_folder(member.file);
        let path = TreePath { file: &name.text_below_root(), is_in_folder, place: &member.place };
        if !is_in_a_set(path, offer) {
            faults.extend(gaps_in_member(id, offer, &checks.expected));
        }
    }
    faults
}

/// One missing GPU is one fault for a member, however many of its bundles lack it.
fn gaps_in_member(member: MemberId, offer: &MemberOffer, expected: &[Target]) -> Vec<PlacedFault> {
    let all = offer.choices.len();
    let noun =
        if offer.choices.iter().all(|choice| choice.is_bundle) { "bundles" } else { "parts" };
    let mut faults = Vec::new();
    for (index, &device) in expected.iter().enumerate() {
        let lacking =
            Vec::from_iter(offer.choices.iter().filter(|choice| !choice.is_covered[index]));
        let location = match lacking[..] {
            [] => continue,
            [only] => Location::within(member, &only.place),
            _ => Location::Member(member),
        };
        let gap = Gap { device, lacking: lacking.len(), of: all };
        let extent =
            if all == 1 { String::new() } else { format!(" in {} of {all} {noun}", gap.lacking) };
        let present = lacking.iter().flat_map(|choice| &choice.targets).copied();
        faults.push(location.with(gap.fault(&extent, present)));
    }
    faults
}

/// Finds the gaps of the code that is spread over several files.
pub(super) fn check_shared_code(installation: &Installation, checks: &Checks) -> Vec<PlacedFault> {
    let mut sets = Sets::default();
    let mut archives = Vec::new();
    let mut units: BTreeMap<&String, BTreeSet<&String>> = BTreeMap::new();
    let mut units_with_a_library = HashSet::<&String>::new();
    for member in installation.members() {
        if let Some(offer) = member.contents.offer().filter(|it| is_in_a_set(member.path, it)) {
            sets.add(member, offer.choices[0].targets.iter().copied());
        }
        for library in member.contents.split_libraries() {
            units_with_a_library.extend(&library.split.units);
        }
        for archive in member.contents.archives() {
            archives.push(member.location_of(&archive.place));
            for (unit, ids) in &archive.index.units {
                units.entry(unit).or_default().extend(ids);
            }
        }
    }
    units.retain(|unit, _| !units_with_a_library.contains(unit));
    // Beside a library, an archive's other units belong to libraries that nobody has installed.
    if checks.blames_files && !units_with_a_library.is_empty() {
        units.clear();
    }

    let mut faults = Vec::new();
    for &device in &checks.expected {
        if let Some(gap) = gap_in_archives(&units, device) {
            faults.extend(blame(installation.whole(), &archives, gap, checks));
        }
        faults.extend(gaps_in_sets(installation, &sets, device, checks));
    }
    faults
}

/// `units` has the target ids of each unit whose library is not in the PATH.
fn gap_in_archives(units: &BTreeMap<&String, BTreeSet<&String>>, device: Target) -> Option<Fault> {
    let runs = |id: &&String| Target::parse(id).is_some_and(|target| target.serves(device));
    let lacking = Vec::from_iter(units.values().filter(|ids| !ids.iter().any(runs)));
    let gap = Gap { device, lacking: lacking.len(), of: units.len() };
    let extent = format!(" for {} of {} bundles in kpack archives", gap.lacking, gap.of);
    (gap.lacking != 0).then(|| gap.fault_with_ids(&extent, lacking.into_iter().flatten().copied()))
}

/// A GPU that no set has is one fault of the whole PATH. Otherwise each set that lacks it has its own.
fn gaps_in_sets(
    installation: &Installation,
    sets: &Sets,
    device: Target,
    checks: &Checks,
) -> Vec<PlacedFault> {
    let all = Vec::from_iter(sets.0.values());
    if !all.is_empty() && !checks.blames_files && !all.iter().any(|set| set.serves(device)) {
        return vec![installation.whole().with(gap_in(&all, device))];
    }
    let mut faults = Vec::new();
    for PlacedSet { set, .. } in sets.lacking(device) {
        let folder = installation.location_of_folder(&set.segments);
        faults.extend(blame(folder, &set.files, gap_in(&[set], device), checks));
    }
    faults
}

fn gap_in(sets: &[&Set], device: Target) -> Fault {
    let files = sets.iter().map(|set| set.files.len()).sum();
    let extent = format!(" in {} named for a GPU", counted(files, "file"));
    let present = sets.iter().flat_map(|set| &set.targets).copied();
    Gap { device, lacking: files, of: files }.fault(&extent, present)
}
