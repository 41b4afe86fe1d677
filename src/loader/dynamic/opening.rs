//! Which libraries the loader brings in for one file, and which it does not find.

use std::borrow::Cow;
use std::path::PathBuf;
use std::rc::Rc;

use hashbrown::HashMap;

use super::files::{Binary, BinaryId, Files, KnownNeeds};
use super::search::{Hit, Search, SearchLists};
use super::search_path;
use crate::container::SearchPath;

/// One file in the process.
pub(crate) struct Loaded {
    /// It has the path under which it was found.
    pub binary: Binary,
    /// The position of the file that first needed it.
    pub parent: Option<usize>,
    /// The program may well take another copy, since nothing in the files leads to this one.
    pub is_guess: bool,
    /// Its own `DT_RPATH`, and those that it inherits.
    rpaths: SearchLists,
}

/// What has come of one needed name.
#[derive(Clone)]
pub(crate) enum Outcome {
    /// It is the file at this position.
    Loaded(usize),
    /// It has the folders that were searched before the system's.
    NotFound(SearchLists),
    /// The first file that the search gives is no library.
    Refused(PathBuf),
    /// The search has come to something that has not been read.
    Unknown,
}

/// A name that the loader has searched for.
pub(crate) struct Need {
    pub name: String,
    /// The position of the first file that needs it.
    pub by: usize,
}

pub(crate) struct Opening {
    /// They are in the order of the load, so the first is the file that was opened.
    pub loaded: Vec<Loaded>,
    /// They are in the order in which they first came up.
    pub needs: Vec<Need>,
    /// They are by `key`.
    outcomes: HashMap<String, Outcome>,
    positions: HashMap<BinaryId, usize>,
    rpaths_of_program: SearchLists,
    /// How many names and paths it has tried.
    pub look_ups: usize,
}

impl Opening {
    /// Unlike the loader, it goes on after a name that fails. It stops when it is past `most_look_ups`.
    pub fn of(first: Binary, files: &dyn Files, most_look_ups: usize) -> Self {
        let (loaded, needs, outcomes, positions, rpaths_of_program) = Default::default();
        let mut opening =
            Self { loaded, needs, outcomes, positions, rpaths_of_program, look_ups: 0 };
        opening.rpaths_of_program = files.program().and_then(own_rpath).into_iter().collect();
        opening.add(first, None, false);
        let mut next = 0;
        while next < opening.loaded.len() && opening.look_ups <= most_look_ups {
            match files.known_needs(&opening.loaded[next].binary) {
                Some(known) => opening.take_over(known, next),
                None => opening.load_needs(next, files, most_look_ups),
            }
            next += 1;
        }
        opening
    }

    fn load_needs(&mut self, by: usize, files: &dyn Files, most_look_ups: usize) {
        let linkage = self.loaded[by].binary.linkage.clone();
        let mut lists = None;
        for name in &linkage.needed {
            self.look_ups += 1;
            if self.look_ups <= most_look_ups && self.outcome(by, name).is_none() {
                let rpaths = &self.loaded[by].rpaths;
                let lists = lists.get_or_insert_with(|| self.lists_of(by, rpaths, files));
                let outcome = self.find(name, by, lists, files);
                self.record(name, by, outcome);
            }
        }
    }

    fn take_over(&mut self, known: &KnownNeeds, by: usize) {
        self.look_ups += known.len();
        for (name, library) in known {
            if self.outcome(by, name).is_none() {
                let position = library.clone().map(|library| self.add(library, Some(by), false));
                self.record(
                    name,
                    by,
                    position.map_or(Outcome::NotFound(Rc::new([])), Outcome::Loaded),
                );
            }
        }
    }

    fn record(&mut self, name: &str, by: usize, outcome: Outcome) {
        self.outcomes.insert(self.key(by, name).into_owned(), outcome);
        self.needs.push(Need { name: name.to_owned(), by });
    }

    /// What has come of a name that the file at a position needs.
    pub fn outcome(&self, by: usize, name: &str) -> Option<&Outcome> {
        self.outcomes.get(&*self.key(by, name))
    }

    /// The position of the file that such a name has led to.
    pub fn position_of(&self, by: usize, name: &str) -> Option<usize> {
        if let Outcome::Loaded(position) = self.outcome(by, name)? { Some(*position) } else { None }
    }

    /// A name means the same for every file, unless it has `$ORIGIN` in it.
    fn key<'n>(&self, by: usize, name: &'n str) -> Cow<'n, str> {
        if name.contains('$') {
            format!("{}:{name}", self.loaded[by].binary.origin().display()).into()
        } else {
            name.into()
        }
    }

    /// The files that lead to the one at a position, from the first up to that one.
    pub fn chain(&self, position: usize) -> Vec<&Binary> {
        let upwards = std::iter::successors(Some(position), |&at| self.loaded[at].parent);
        let mut chain = Vec::from_iter(upwards.map(|at| &self.loaded[at].binary));
        chain.reverse();
        chain
    }

    /// For each loaded file, whether it is at one of these positions or is needed from there.
    pub fn reached_from(&self, positions: impl Iterator<Item = usize>) -> Vec<bool> {
        let mut is_reached = vec![false; self.loaded.len()];
        let mut pending = Vec::from_iter(positions);
        while let Some(position) = pending.pop() {
            if !std::mem::replace(&mut is_reached[position], true) {
                let needed = &self.loaded[position].binary.linkage.needed;
                pending.extend(needed.iter().filter_map(|name| self.position_of(position, name)));
            }
        }
        is_reached
    }

    /// The positions of all files, each after those that it needs unless they need each other.
    pub fn needs_first(&self) -> Vec<usize> {
        let mut is_seen = vec![false; self.loaded.len()];
        let mut order = Vec::new();
        // Each has a file, and the number of its needs that have been looked at.
        let mut path = vec![(0, 0)];
        is_seen[0] = true;
        while let Some((position, done)) = path.pop() {
            let Some(name) = self.loaded[position].binary.linkage.needed.get(done) else {
                order.push(position);
                continue;
            };
            path.push((position, done + 1));
            if let Some(next) = self.position_of(position, name)
                && !std::mem::replace(&mut is_seen[next], true)
            {
                path.push((next, 0));
            }
        }
        order
    }

    /// Whether the file at a position finds some library of this name without the help of any other file.
    pub fn finds_by_itself(&self, by: usize, name: &str, files: &dyn Files) -> bool {
        let Loaded { binary, rpaths, .. } = &self.loaded[by];
        let own_count = usize::from(matches!(binary.linkage.search_path, SearchPath::Rpath(_)));
        let lists = self.lists_of(by, &rpaths[..own_count], files);
        let hit = self.search(binary, &lists, files).find(name);
        !binary.linkage.is_for_windows() && matches!(hit, Some(Hit::Library(_)))
    }

    fn search<'s>(
        &self,
        user: &'s Binary,
        lists: &'s SearchLists,
        files: &'s dyn Files,
    ) -> Search<'s> {
        Search { user, lists, files, is_in_program: self.loaded[0].binary.linkage.is_program }
    }

    /// Gives the position of the file, which is not loaded again if another path has led to it.
    fn add(&mut self, binary: Binary, parent: Option<usize>, is_guess: bool) -> usize {
        let position = *self.positions.entry(binary.id()).or_insert(self.loaded.len());
        if position != self.loaded.len() {
            return position;
        }
        let inherited = parent.map_or(&self.rpaths_of_program, |it| &self.loaded[it].rpaths);
        let mut rpaths = inherited.clone();
        if let Some(own) = own_rpath(&binary) {
            self.look_ups += rpaths.len();
            let others = rpaths.iter().filter(|other| **other != own).cloned();
            rpaths = std::iter::once(Rc::clone(&own)).chain(others).collect();
        }
        if let Some(soname) = &binary.linkage.soname {
            self.outcomes.entry_ref(soname).or_insert(Outcome::Loaded(position));
        }
        let is_guess = is_guess || parent.is_some_and(|parent| self.loaded[parent].is_guess);
        self.loaded.push(Loaded { binary, parent, is_guess, rpaths });
        position
    }

    /// Where the loader looks for the libraries of one file, before it comes to the system's folders.
    fn lists_of(&self, user: usize, rpaths: &[Rc<[PathBuf]>], files: &dyn Files) -> SearchLists {
        let binary = &self.loaded[user].binary;
        if binary.linkage.is_for_windows() {
            return Rc::new([Rc::from([self.loaded[0].binary.origin().to_owned()])]);
        }
        let library_path = Rc::from(files.library_path());
        match &binary.linkage.search_path {
            SearchPath::Runpath(list) => {
                let own = search_path::folders(list, binary.origin(), binary.linkage.platform);
                Rc::new([library_path, own.into()])
            }
            SearchPath::Rpath(_) | SearchPath::None => {
                rpaths.iter().cloned().chain([library_path]).collect()
            }
        }
    }

    fn find(&mut self, name: &str, by: usize, lists: &SearchLists, files: &dyn Files) -> Outcome {
        let user = self.loaded[by].binary.clone();
        let search = self.search(&user, lists, files);
        self.look_ups += lists.iter().map(|folders| folders.len()).sum::<usize>();
        let hit = search.find(name);
        let found = if let Some(Hit::Library(binary)) = &hit { Some(binary) } else { None };
        if let Some(earlier) = files.loaded_before(name, &user.linkage, found) {
            return Outcome::Loaded(self.add(earlier, Some(by), false));
        }
        match hit {
            Some(Hit::Library(binary)) => {
                let is_guess = user.linkage.is_for_windows() && binary.origin() != lists[0][0];
                Outcome::Loaded(self.add(binary, Some(by), is_guess))
            }
            Some(Hit::NoLibrary(path)) => Outcome::Refused(path),
            Some(Hit::Unknown) => Outcome::Unknown,
            None if name.contains('/') => Outcome::NotFound(Rc::new([])),
            None => Outcome::NotFound(lists.clone()),
        }
    }
}

fn own_rpath(binary: &Binary) -> Option<Rc<[PathBuf]>> {
    let SearchPath::Rpath(list) = &binary.linkage.search_path else { return None };
    Some(search_path::folders(list, binary.origin(), binary.linkage.platform).into())
}
