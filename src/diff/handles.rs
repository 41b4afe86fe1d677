//! Compares the handles of one target in two builds. Several bundles can each have one of a name.

use super::build::Handles;
use super::pairs;
use crate::report::{HandleChange, HandleState};

/// Gives a change for each handle of both builds whose contents now come from elsewhere.
pub(super) fn changes(old: &Handles, new: &Handles, path: &str, target: &str) -> Vec<HandleChange> {
    let mut changes = Vec::new();
    for handle in pairs::symbols(Some(old), Some(new)) {
        let Some((old_states, new_states)) = handle.old.zip(handle.new) else { continue };
        let lost = surplus(old_states, new_states);
        let gained = surplus(new_states, old_states);
        for (old, new) in lost.into_iter().zip(gained) {
            let symbol = handle.name.to_owned();
            changes.push(HandleChange {
                path: path.into(),
                target: target.into(),
                symbol,
                old,
                new,
            });
        }
    }
    changes.dedup();
    changes
}

/// Lists each state as many times as `one` has it more often than `other`.
fn surplus(one: &[HandleState], other: &[HandleState]) -> Vec<HandleState> {
    let mut surplus = Vec::new();
    for state in [HandleState::Bound, HandleState::Runtime, HandleState::Orphan] {
        let count = |states: &[HandleState]| states.iter().filter(|&&it| it == state).count();
        surplus.extend(std::iter::repeat_n(state, count(one).saturating_sub(count(other))));
    }
    surplus
}
