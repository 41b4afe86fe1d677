//! Compares two builds: their GPUs, their handles, their kernels, and each kernel's needs, instructions and arguments.

mod build;
mod handles;
mod instances;
mod pairs;

pub(crate) use build::{Build, read};

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use build::CodeByTarget;
use pairs::Pair;

use crate::abi::Target;
use crate::report::{
    Change, ChangeKind, Difference, FileChange, HandleState, TargetChange, measured_fields,
};

pub(crate) fn compare(old: &Build, new: &Build) -> Difference {
    let targets = target_change(all_targets(old), all_targets(new));
    let mut difference = Difference { targets, ..Difference::default() };
    for file in pairs::files(old, new) {
        compare_file(&file, &mut difference);
    }
    difference.changes.sort_by_cached_key(rank);
    difference.handles.sort_by_key(|change| change.new == HandleState::Bound);
    difference
}

fn all_targets(build: &Build) -> BTreeSet<String> {
    build.files.values().flat_map(CodeByTarget::keys).cloned().collect()
}

fn compare_file(file: &Pair<CodeByTarget>, difference: &mut Difference) {
    let empty = CodeByTarget::new();
    let old = file.old.unwrap_or(&empty);
    let new = file.new.unwrap_or(&empty);
    difference.compared.has_old_target |= !old.is_empty();

    let targets = target_change(old.keys().cloned().collect(), new.keys().cloned().collect());
    if targets != TargetChange::default() {
        let path = file.name.to_owned();
        difference.files.push(FileChange { path, change: kind(file), targets });
    }
    for target in Target::sorted(old.keys().chain(new.keys())) {
        let [old_code, new_code] = [old, new].map(|file| file.get(target));
        if let Some((old, new)) = old_code.zip(new_code) {
            difference.handles.extend(handles::changes(
                &old.handles,
                &new.handles,
                file.name,
                target,
            ));
        }
        let [old_kernels, new_kernels] = [old_code, new_code].map(|code| Some(&code?.kernels));
        for kernel in pairs::symbols(old_kernels, new_kernels) {
            difference.compared.has_old_kernel |= kernel.old.is_some();
            difference.compared.has_common_kernel |= kernel.is_in_both();
            if kernel.old == kernel.new {
                continue;
            }
            let change = Change {
                path: file.name.to_owned(),
                target: target.clone(),
                kernel: kernel.name.to_owned(),
                change: kind(&kernel),
                fields: BTreeMap::new(),
                code_changed: false,
                arguments_changed: false,
                failed_gates: Vec::new(),
            };
            match kernel.old.zip(kernel.new) {
                Some((old, new)) => {
                    difference.changes.extend(instances::changes(old, new, &change))
                }
                None => difference.changes.push(change),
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

fn target_change(old: BTreeSet<String>, new: BTreeSet<String>) -> TargetChange {
    TargetChange {
        added: Target::sorted(new.difference(&old).cloned()),
        removed: Target::sorted(old.difference(&new).cloned()),
    }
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
