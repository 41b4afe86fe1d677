//! Finds the archives of each split library: in its package if it is in one, or else in its folder.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;

use super::split::{Folder, Index, Located, Pattern};
use crate::bytes::budget::Allowance;
use crate::bytes::name::{Quoted, printable};
use crate::container::format::Fact;
use crate::container::found::{Found, Item};
use crate::container::place::Place;
use crate::diagnostic::{Subject, fault};

/// What trying one archive for one library counts as, in inflated bytes.
const LOOK_UP_WORK: u64 = 1 << 10;

/// The archives of one package, by their paths.
type Archives = BTreeMap<String, Arc<Index>>;

pub(in crate::container) fn locate_archives<T>(
    found: &mut Found<T>,
    folder: Option<&dyn Folder>,
    allowance: &Allowance,
) {
    let mut packages: HashMap<Place, Archives> = HashMap::new();
    for item in &found.items {
        if let Item::Fact(place, Fact::Index(index)) = item
            && let Some((package, path)) = place.as_member()
        {
            packages
                .entry(package)
                .or_default()
                .extend(plain(path).map(|path| (path, index.clone())));
        }
    }
    let mut missing = Vec::new();
    for item in &mut found.items {
        let Item::Fact(place, Fact::Split(split)) = item else { continue };
        let locate = |pattern: &Pattern| match (place.as_member(), folder) {
            (Some((package, library)), _) => {
                in_package(packages.get(&package)?, library, pattern, allowance)
            }
            (None, Some(folder)) if place.is_whole_file() => Some(folder.archives(pattern)),
            (None, _) => None,
        };
        split.archives = split.patterns.iter().filter_map(locate).flatten().collect();
        if split.archives.is_empty() {
            let paths = split.patterns.iter().map(|it| Quoted(it.0.as_bytes()).to_string());
            let paths = Vec::from_iter(paths).join(" or ");
            let fault =
                fault!(KpackMissing, "the library's device code is in no kpack archive at {paths}");
            missing.push(Item::Fault(place.clone(), fault.about(Subject::Bundle)));
        }
    }
    found.items.extend(missing);
}

/// An absolute path starts at the package's root, as it does when a Debian package is installed.
fn in_package(
    archives: &Archives,
    library: &str,
    pattern: &Pattern,
    allowance: &Allowance,
) -> Option<Vec<Located>> {
    let path = printable(pattern.0.as_bytes());
    let pattern =
        Pattern(plain(&if path.starts_with('/') { path } else { format!("{library}/../{path}") })?);
    let start = pattern.0.split(Pattern::PLACEHOLDER).next()?;
    let near = archives
        .range(start.to_owned()..)
        .take_while(|(path, _)| path.starts_with(start) && allowance.spend(LOOK_UP_WORK).is_ok());
    let located = |(path, index): (&String, &Arc<Index>)| {
        Some(Located {
            opened_for: pattern.matches(path)?.map(str::to_owned),
            index: index.clone(),
        })
    };
    Some(near.filter_map(located).collect())
}

/// Without `.` and `..`. `None` if it leads out of the package.
fn plain(path: &str) -> Option<String> {
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." => _ = names.pop()?,
            _ => names.push(name),
        }
    }
    Some(names.join("/"))
}
