//! Compares one kernel in two builds. Several bundles of a file can each have an *instance* of it.

use std::collections::BTreeMap;

use crate::report::{Change, FieldChange, Kernel, MEASURED, measured_fields};

/// Hashes that are the same for two builds of one kernel.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Identity {
    pub code: u64,
    pub arguments: u64,
}

/// Instances sort from the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Instance {
    /// They are in the order of `measured_fields`.
    values: [Option<u32>; MEASURED],
    identity: Identity,
}

impl Instance {
    pub fn of(kernel: &Kernel, identity: Identity) -> Self {
        let values = std::array::from_fn(|index| (measured_fields()[index].value)(kernel));
        Self { values, identity }
    }
}

/// How many bundles have each instance.
pub(super) type Instances = BTreeMap<Instance, usize>;

/// The instances of which one build has more than the other, from the best.
fn surplus<'i>(one: &'i Instances, other: &Instances) -> Vec<&'i Instance> {
    let mut surplus = Vec::new();
    for (instance, count) in one {
        let more = count.saturating_sub(other.get(instance).copied().unwrap_or(0));
        surplus.extend(std::iter::repeat_n(instance, more));
    }
    surplus
}

/// Gives a change for each instance that differs. `template` has the kernel's name, file and target.
pub(super) fn changes(old: &Instances, new: &Instances, template: &Change) -> Vec<Change> {
    let mut only_old = surplus(old, new);
    let mut only_new = surplus(new, old);
    // One more bundle with an instance that was there before is no change, so those are paired last.
    only_new.sort_by_key(|instance| !old.contains_key(instance));

    let mut changes = Vec::new();
    for new_instance in only_new.into_iter().rev() {
        let worst_old = old.keys().next_back().filter(|_| !old.contains_key(new_instance));
        if let Some(old_instance) = only_old.pop().or(worst_old) {
            changes.push(change(old_instance, new_instance, template));
        }
    }
    // No kernel needs more because an instance has gone, but its code is no longer there.
    let has_code_of =
        |gone: &&Instance| new.keys().any(|it| it.identity.code == gone.identity.code);
    only_old.dedup();
    if changes.is_empty() && !only_old.iter().all(has_code_of) {
        changes.push(Change { code_changed: true, ..template.clone() });
    }
    changes.dedup();
    changes
}

fn change(old: &Instance, new: &Instance, template: &Change) -> Change {
    let mut change = template.clone();
    for (index, field) in measured_fields().iter().enumerate() {
        if old.values[index] != new.values[index] {
            change
                .fields
                .insert(field.name, FieldChange { old: old.values[index], new: new.values[index] });
        }
    }
    change.code_changed = old.identity.code != new.identity.code;
    change.arguments_changed = old.identity.arguments != new.identity.arguments;
    change
}
