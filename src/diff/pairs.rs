//! Which file and which kernel of the old build goes with which of the new.

use std::collections::{BTreeMap, BTreeSet};

use super::build::{Build, CodeByTarget};
use crate::text::slash_path::last_name;
use crate::text::unversioned;

/// A file or a kernel, as each build has it. At least one build does.
pub(super) struct Pair<'b, T> {
    /// This is the name in the new build, or else in the old one.
    pub name: &'b str,
    pub old: Option<&'b T>,
    pub new: Option<&'b T>,
}

impl<T> Pair<'_, T> {
    pub fn is_in_both(&self) -> bool {
        self.old.is_some() && self.new.is_some()
    }
}

pub(super) fn files<'b>(old: &'b Build, new: &'b Build) -> Vec<Pair<'b, CodeByTarget>> {
    static WITHOUT_SELECTED_CODE: CodeByTarget = CodeByTarget::new();

    let mut old_with_twin = BTreeSet::new();
    let mut new_with_twin = BTreeSet::new();
    for pair in by_place(&old.all_paths, &new.all_paths) {
        if let Some((old_path, new_path)) = pair.old.zip(pair.new) {
            old_with_twin.insert(old_path.as_str());
            new_with_twin.insert(new_path.as_str());
        }
    }
    // A file that has lost or gained all its code for the selected GPUs is still in both builds.
    let mut pairs = by_place(&old.files, &new.files);
    for pair in &mut pairs {
        if pair.new.is_none() && old_with_twin.contains(pair.name) {
            pair.new = Some(&WITHOUT_SELECTED_CODE);
        } else if pair.old.is_none() && new_with_twin.contains(pair.name) {
            pair.old = Some(&WITHOUT_SELECTED_CODE);
        }
    }
    pairs
}

fn by_place<'b, T>(old: &'b BTreeMap<String, T>, new: &'b BTreeMap<String, T>) -> Vec<Pair<'b, T>> {
    let pair_by = |key| by_name(Some(old), Some(new), key);
    let by_path = pair_by(unversioned::path);
    if by_path.iter().any(Pair::is_in_both) {
        return by_path;
    }
    // No path is in both builds, as when the top folder has been renamed.
    if old.len() == 1 && new.len() == 1 {
        // The two files are paired whatever their names are.
        return pair_by(|_| String::new());
    }
    pair_by(unversioned_base_name)
}

fn unversioned_base_name(path: &str) -> String {
    unversioned::path(last_name(path))
}

/// Pairs kernels, or handles.
pub(super) fn symbols<'b, T>(
    old: Option<&'b BTreeMap<String, T>>,
    new: Option<&'b BTreeMap<String, T>>,
) -> Vec<Pair<'b, T>> {
    by_name(old, new, |name| unversioned::symbol(name).to_owned())
}

/// Equal names are paired first. The rest are paired in order where only a version or a hash differs.
fn by_name<'b, T>(
    old: Option<&'b BTreeMap<String, T>>,
    new: Option<&'b BTreeMap<String, T>>,
    unversioned: fn(&str) -> String,
) -> Vec<Pair<'b, T>> {
    // These are the names that only the old build has. Each list is reversed, so `pop` gives its first.
    let mut unpaired = BTreeMap::<String, Vec<Pair<T>>>::new();
    for (name, item) in old.into_iter().flatten().rev() {
        if new.is_none_or(|new| !new.contains_key(name)) {
            let pair = Pair { name, old: Some(item), new: None };
            unpaired.entry(unversioned(name)).or_default().push(pair);
        }
    }
    let mut pairs = Vec::new();
    for (name, item) in new.into_iter().flatten() {
        let mut old_item = old.and_then(|old| old.get(name));
        if old_item.is_none()
            && let Some(similar) = unpaired.get_mut(&unversioned(name))
        {
            old_item = similar.pop().and_then(|pair| pair.old);
        }
        pairs.push(Pair { name, old: old_item, new: Some(item) });
    }
    pairs.extend(unpaired.into_values().flatten());
    pairs.sort_by_key(|pair| pair.name);
    pairs
}
