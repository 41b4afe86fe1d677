//! Orders the changes of `diff` for a reader, and joins those that are the same for several GPUs or files.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::{HashMap, HashSet};

use crate::report::{Change, ChangeKind, Difference, FieldChange};

/// One change of one kernel, wherever it has happened.
pub(super) struct ChangeGroup<'d> {
    pub change: &'d Change,
    /// The names of the gates that it fails.
    pub failed_gates: Vec<&'static str>,
    pub targets: BTreeSet<&'d str>,
    pub paths: BTreeSet<&'d str>,
}

/// All of a change but its GPU and its file.
#[derive(PartialEq, Eq, Hash)]
struct Sameness<'d> {
    kernel: &'d str,
    kind: ChangeKind,
    fields: &'d BTreeMap<&'static str, FieldChange>,
    code_changed: bool,
    arguments_changed: bool,
}

/// Groups are listed in the order of these variants.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    FailsGate,
    Worse,
    Removed,
    OtherArguments,
    Other,
}

fn weight(group: &ChangeGroup) -> Weight {
    let change = group.change;
    if !group.failed_gates.is_empty() {
        Weight::FailsGate
    } else if change.is_worse() {
        Weight::Worse
    } else if change.change == ChangeKind::Removed {
        Weight::Removed
    } else if change.arguments_changed {
        Weight::OtherArguments
    } else {
        Weight::Other
    }
}

pub(super) fn of(difference: &Difference) -> Vec<ChangeGroup<'_>> {
    let mut groups: Vec<ChangeGroup> = Vec::new();
    let mut positions = HashMap::new();
    for (index, change) in changes_to_list(difference) {
        let sameness = Sameness {
            kernel: &change.kernel,
            kind: change.change,
            fields: &change.fields,
            code_changed: change.code_changed,
            arguments_changed: change.arguments_changed,
        };
        let position = *positions.entry(sameness).or_insert(groups.len());
        if position == groups.len() {
            let failed = difference
                .failed_gates
                .iter()
                .filter(|gate| gate.changes.binary_search(&index).is_ok());
            groups.push(ChangeGroup {
                change,
                failed_gates: failed.map(|gate| gate.name).collect(),
                targets: BTreeSet::new(),
                paths: BTreeSet::new(),
            });
        }
        groups[position].targets.insert(&change.target);
        groups[position].paths.insert(&change.path);
    }
    groups.sort_by_cached_key(weight);
    groups
}

/// Leaves out the kernels of a GPU that was added or removed, since one line stands for them all.
fn changes_to_list(difference: &Difference) -> impl Iterator<Item = (usize, &Change)> {
    let mut reported = HashSet::new();
    for file in &difference.files {
        for target in file.targets.added.iter().chain(&file.targets.removed) {
            reported.insert([&file.path, target]);
        }
    }
    difference
        .changes
        .iter()
        .enumerate()
        .filter(move |(_, change)| !reported.contains(&[&change.path, &change.target]))
}
