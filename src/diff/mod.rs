//! Compares two builds: their GPUs, their handles, their kernels, and each kernel's needs, instructions and arguments.

mod build;
mod changes;
mod handles;
mod instances;
mod pairs;

pub(crate) use build::{Build, Measured, read};
pub(crate) use changes::{Changes, Compared};

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use build::CodeByTarget;
use pairs::Pair;

use crate::abi::Target;
use crate::report::{Change, ChangeKind, FileChange, HandleState, TargetChange, measured_fields};

pub(crate) fn compare(old: &Build, new: &Build) -> Changes {
    let targets = target_change(all_targets(old), all_targets(new));
    let mut changes = Changes { targets, ..Changes::default() };
    for file in pairs::files(old, new) {
        compare_file(&file, &mut changes);
    }
    changes.kernels.sort_by_cached_key(rank);
    changes.handles.sort_by_key(|change| change.new == HandleState::Bound);
    changes
}

fn all_targets(build: &Build) -> BTreeSet<Target> {
    build.files.values().flat_map(CodeByTarget::keys).copied().collect()
}

fn compare_file(file: &Pair<CodeByTarget>, changes: &mut Changes) {
    let empty = CodeByTarget::new();
    let old = file.old.unwrap_or(&empty);
    let new = file.new.unwrap_or(&empty);
    changes.compared.has_old_target |= !old.is_empty();

    let targets = target_change(old.keys().copied().collect(), new.keys().copied().collect());
    if targets != TargetChange::default() {
        let path = file.name.to_owned();
        changes.files.push(FileChange { path, change: kind(file), targets });
    }
    for target in Target::in_order(old.keys().chain(new.keys()).copied()) {
        let id = target.to_string();
        let [old_code, new_code] = [old, new].map(|file| file.get(&target));
        if let Some((old, new)) = old_code.zip(new_code) {
            changes.handles.extend(handles::changes(&old.handles, &new.handles, file.name, &id));
        }
        let [old_kernels, new_kernels] = [old_code, new_code].map(|code| Some(&code?.kernels));
        for kernel in pairs::symbols(old_kernels, new_kernels) {
            changes.compared.has_old_kernel |= kernel.old.is_some();
            changes.compared.has_common_kernel |= kernel.is_in_both();
            if kernel.old == kernel.new {
                continue;
            }
            let change = Change {
                path: file.name.to_owned(),
                target: id.clone(),
                kernel: kernel.name.to_owned(),
                change: kind(&kernel),
                fields: BTreeMap::new(),
                code_changed: false,
                arguments_changed: false,
            };
            match kernel.old.zip(kernel.new) {
                Some((old, new)) => changes.kernels.extend(instances::changes(old, new, &change)),
                None => changes.kernels.push(change),
            }
        }
    }
}

fn kind<T>(pair: &Pair<T>) -> ChangeKind {
    if pair.old.is_none() {
        ChangeKind::Added
    } else if pair.new.is_none() {
        ChangeKind::Removed
    } else {
        ChangeKind::Changed
    }
}

fn target_change(old: BTreeSet<Target>, new: BTreeSet<Target>) -> TargetChange {
    let only_in = |one: &BTreeSet<Target>, other| {
        Target::sorted(one.difference(other).map(Target::to_string))
    };
    TargetChange { added: only_in(&new, &old), removed: only_in(&old, &new) }
}

/// Changes are listed in the order of these variants.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Removed,
    /// These are sorted by the first field that got worse, and then from the largest loss.
    Worse {
        field_index: usize,
        loss: Reverse<i64>,
    },
    Added,
    NoWorse,
}

fn rank(change: &Change) -> Rank {
    if change.change == ChangeKind::Removed {
        return Rank::Removed;
    }
    for (field_index, field) in measured_fields().iter().enumerate() {
        let loss = field.loss(change);
        if loss > 0 {
            return Rank::Worse { field_index, loss: Reverse(loss) };
        }
    }
    if change.change == ChangeKind::Added { Rank::Added } else { Rank::NoWorse }
}
