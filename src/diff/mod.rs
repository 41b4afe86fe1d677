//! Compares two builds: their GPUs, their kernels, and what each kernel needs.

mod build;
mod pairs;

pub(crate) use build::{Build, read};

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use build::{File, Instances, Values};

use crate::abi::Target;

use crate::report::{
    Change, ChangeKind, Difference, FieldChange, FileChange, MEASURED, TargetChange,
    measured_fields,
};

pub(crate) fn compare(old: &Build, new: &Build) -> Difference {
    let all = |build: &'_ Build| build.files.values().flat_map(File::keys).cloned().collect();
    let mut difference =
        Difference { targets: targets(all(old), all(new)), ..Difference::default() };
    let nothing = File::new();
    for (path, before, after) in pairs::files(old, new) {
        let change = kind(before.is_some(), after.is_some());
        let [before, after] = [before, after].map(|file| file.unwrap_or(&nothing));
        difference.compared.has_old_target |= !before.is_empty();
        let targets = targets(before.keys().cloned().collect(), after.keys().cloned().collect());
        if targets != TargetChange::default() {
            difference.files.push(FileChange { path: path.to_owned(), change, targets });
        }
        for target in Target::sorted(before.keys().chain(after.keys())) {
            for (kernel, before, after) in pairs::kernels(before.get(target), after.get(target)) {
                difference.compared.has_old_kernel |= before.is_some();
                difference.compared.has_common_kernel |= before.is_some() && after.is_some();
                difference.changes.extend(changes(before, after).into_iter().map(|fields| {
                    Change {
                        path: path.to_owned(),
                        target: target.clone(),
                        kernel: kernel.to_owned(),
                        change: kind(before.is_some(), after.is_some()),
                        fields,
                    }
                }));
            }
        }
    }
    difference.changes.sort_by_cached_key(rank);
    difference
}

fn kind(is_old: bool, is_new: bool) -> ChangeKind {
    match (is_old, is_new) {
        (true, true) => ChangeKind::Changed,
        (true, false) => ChangeKind::Removed,
        (false, _) => ChangeKind::Added,
    }
}

fn targets(old: BTreeSet<String>, new: BTreeSet<String>) -> TargetChange {
    let only = |one: &BTreeSet<String>, other| Target::sorted(one.difference(other).cloned());
    TargetChange { added: only(&new, &old), removed: only(&old, &new) }
}

/// The changed fields of each instance of a kernel. One that came or went has none.
fn changes(
    old: Option<&Instances>,
    new: Option<&Instances>,
) -> Vec<BTreeMap<&'static str, FieldChange>> {
    let Some((old, new)) = old.zip(new) else { return vec![BTreeMap::new()] };
    let fields = |(new, old): (&Values, &Values)| {
        let values =
            measured_fields().iter().zip(old.iter().zip(new)).filter(|(_, (old, new))| old != new);
        values.map(|(measure, (&old, &new))| (measure.name, FieldChange { old, new })).collect()
    };
    // Of several instances, those that are not the same on both sides are paired from the worst.
    let forerunners = old
        .difference(new)
        .collect::<Vec<_>>()
        .into_iter()
        .rev()
        .chain(old.last().into_iter().cycle());
    new.difference(old).collect::<Vec<_>>().into_iter().rev().zip(forerunners).map(fields).collect()
}

/// A kernel that is gone, then each measure's losses from the largest, then the rest.
fn rank(change: &Change) -> (usize, Reverse<i64>) {
    let losses = measured_fields().iter().map(|measure| measure.loss(change));
    let (class, loss) = match (change.change, losses.enumerate().find(|&(_, loss)| loss > 0)) {
        (ChangeKind::Removed, _) => (0, 0),
        (_, Some((index, loss))) => (1 + index, loss),
        (ChangeKind::Added, None) => (1 + MEASURED, 0),
        (ChangeKind::Changed, None) => (2 + MEASURED, 0),
    };
    (class, Reverse(loss))
}
