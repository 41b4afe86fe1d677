//! Keeps the work linear where many files need the same libraries.
//!
//! A library is *settled* if all that it needs comes out the same whichever file brings it in, and
//! nothing was to be said of that. A later opening does not go through its needs again. It only takes
//! over the few that other files may depend on, such as HIP.

use std::collections::BTreeMap;
use std::path::PathBuf;

use hashbrown::HashMap;

use crate::abi::libraries;
use crate::loader::dynamic::{Binary, Entry, Files, KnownNeeds, Opening, Outcome};
use crate::tree::LibraryView;

/// A library below which so many matter to others is not worth settling.
const MOST_KNOWN: usize = 64;

/// The settled libraries of one package, by the paths under which they were found.
#[derive(Default)]
pub(super) struct Settled(HashMap<PathBuf, KnownNeeds>);

/// What one opening has shown.
pub(super) struct Evidence<'e> {
    pub opening: &'e Opening,
    pub files: &'e dyn Files,
    pub view: LibraryView<'e>,
    /// For each loaded file, whether its faults have been reported.
    pub matters: &'e [bool],
    pub has_own_hip: bool,
}

impl Settled {
    pub fn get(&self, binary: &Binary) -> Option<&KnownNeeds> {
        self.0.get(&binary.path)
    }

    /// The libraries of an opening that are not settled yet, and could be.
    pub fn found_in(&self, evidence: &Evidence) -> Self {
        let mut new = Self::default();
        for position in evidence.opening.needs_first() {
            let binary = &evidence.opening.loaded[position].binary;
            if evidence.matters[position]
                && self.get(binary).is_none()
                && let Some(known) = evidence.known_below(position, &[self, &new])
            {
                new.0.insert(binary.path.clone(), known);
            }
        }
        new
    }

    pub fn add(&mut self, new: Self) {
        self.0.extend(new.0);
    }
}

impl Evidence<'_> {
    /// It is `None` if the file at this position cannot be settled.
    fn known_below(&self, position: usize, settled: &[&Settled]) -> Option<KnownNeeds> {
        let mut known = BTreeMap::new();
        for name in &self.opening.loaded[position].binary.linkage.needed {
            let is_of_system = libraries::is_on_any_system(name);
            match self.opening.outcome(position, name)? {
                Outcome::Loaded(itself) if *itself == position => {}
                Outcome::Loaded(other) => {
                    let library = &self.opening.loaded[*other].binary;
                    known.extend(settled.iter().find_map(|it| it.get(library))?.clone());
                    if !self.is_only_one(name, library)
                        || !self.opening.finds_by_itself(position, name, self.files)
                    {
                        return None;
                    } else if libraries::is_of_rocm(name) || !library.linkage.offered.is_empty() {
                        known.insert(name.clone(), Some(library.clone()));
                    }
                }
                _ if self.view.paths_named(name).next().is_some() => return None,
                Outcome::NotFound(_) if is_of_system => {}
                Outcome::NotFound(_) if !self.has_own_hip => _ = known.insert(name.clone(), None),
                Outcome::NotFound(_) | Outcome::Refused(_) | Outcome::Unknown => return None,
            }
        }
        (known.len() <= MOST_KNOWN).then_some(known)
    }

    /// Whether no search for the name can lead to anything else, or to another folder.
    fn is_only_one(&self, name: &str, library: &Binary) -> bool {
        let paths = Vec::from_iter(self.view.paths_named(name).take(MOST_KNOWN));
        let is_the_same = |path: &PathBuf| {
            path.parent() == paths[0].parent()
                && matches!(self.view.entry(path), Entry::Linked(it) if library.has(&it))
        };
        (1..MOST_KNOWN).contains(&paths.len()) && paths.iter().all(is_the_same)
    }
}
