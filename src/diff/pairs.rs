//! Which file and which kernel of the old build goes with which of the new.

use std::collections::BTreeMap;

use super::build::{Build, File, Instances, Kernels};
use crate::bytes::unversioned;

/// A name, from the new side if that has it, and what each side has under it.
type Pair<'b, T> = (&'b str, Option<&'b T>, Option<&'b T>);

pub(super) fn files<'b>(old: &'b Build, new: &'b Build) -> Vec<Pair<'b, File>> {
    let by = |key| by_name(Some(&old.files), Some(&new.files), key);
    let by_path = by(unversioned::path);
    if by_path.iter().any(|(_, before, after)| before.is_some() && after.is_some()) {
        return by_path;
    }
    // The whole build has moved, as into a top folder with another name.
    match (old.files.len(), new.files.len()) {
        (1, 1) => by(|_| String::new()),
        _ => by(|path| unversioned::path(path.rsplit('/').next().unwrap_or(path))),
    }
}

pub(super) fn kernels<'b>(
    old: Option<&'b Kernels>,
    new: Option<&'b Kernels>,
) -> Vec<Pair<'b, Instances>> {
    by_name(old, new, |name| unversioned::symbol(name).to_owned())
}

/// Equal names are paired first. The rest are paired in order where only a version or a hash differs.
fn by_name<'b, T>(
    old: Option<&'b BTreeMap<String, T>>,
    new: Option<&'b BTreeMap<String, T>>,
    stable: fn(&str) -> String,
) -> Vec<Pair<'b, T>> {
    let mut left = BTreeMap::<_, Vec<_>>::new();
    for (name, before) in old.into_iter().flatten().rev() {
        if new.is_none_or(|new| !new.contains_key(name)) {
            left.entry(stable(name)).or_default().push((name, before));
        }
    }
    let mut pairs = Vec::new();
    for (name, after) in new.into_iter().flatten() {
        let before = old
            .and_then(|old| old.get(name))
            .or_else(|| Some(left.get_mut(&stable(name))?.pop()?.1));
        pairs.push((&**name, before, Some(after)));
    }
    pairs.extend(left.into_values().flatten().map(|(name, before)| (&**name, Some(before), None)));
    pairs.sort_by_key(|&(name, ..)| name);
    pairs
}
