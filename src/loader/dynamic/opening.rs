//! Which libraries the loader brings in for one file, and which it does not find.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hashbrown::HashMap;

use super::files::{Binary, BinaryId, Entry, Files};
use super::search_path;
use crate::abi::libraries;
use crate::container::SearchPath;

/// Lists of folders, such as that of one `DT_RPATH`, in the order of the search.
pub(crate) type SearchLists = Rc<[Rc<[PathBuf]>]>;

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
    /// How many names and paths it has tried.
    pub look_ups: usize,
}

/// Where one search has ended.
enum Hit {
    Library(Binary),
    NoLibrary(PathBuf),
    Unknown,
}

impl Opening {
    /// Unlike the loader, it goes on after a name that fails. It stops when it is past `most_look_ups`.
    pub fn of(first: Binary, files: &dyn Files, most_look_ups: usize) -> Self {
        let (loaded, needs, outcomes, positions) = Default::default();
        let mut opening = Self { loaded, needs, outcomes, positions, look_ups: 0 };
        opening.add(first, None, false);
        let mut next = 0;
        while let Some(user) = opening.loaded.get(next) {
            let linkage = user.binary.linkage.clone();
            let mut lists = None;
            for name in &linkage.needed {
                opening.look_ups += 1;
                if opening.look_ups > most_look_ups {
                    return opening;
                } else if opening.outcome(next, name).is_none() {
                    let lists = lists.get_or_insert_with(|| opening.lists_of(next, files));
                    let outcome = opening.find(name, next, lists, files);
                    opening.outcomes.insert(opening.key(next, name).into_owned(), outcome);
                    opening.needs.push(Need { name: name.clone(), by: next });
                }
            }
            next += 1;
        }
        opening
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
            format!("{}:{name}", origin(&self.loaded[by].binary).display()).into()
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

    /// Gives the position of the file, which is not loaded again if another path has led to it.
    fn add(&mut self, binary: Binary, parent: Option<usize>, is_guess: bool) -> usize {
        let position = *self.positions.entry(binary.id()).or_insert(self.loaded.len());
        if position != self.loaded.len() {
            return position;
        }
        let mut rpaths = parent.map_or_else(Rc::default, |it| self.loaded[it].rpaths.clone());
        if let SearchPath::Rpath(list) = &binary.linkage.search_path {
            let own =
                Rc::from(search_path::folders(list, origin(&binary), binary.linkage.platform));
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
    fn lists_of(&self, user: usize, files: &dyn Files) -> SearchLists {
        let Loaded { binary, rpaths, .. } = &self.loaded[user];
        if binary.linkage.is_for_windows() {
            return Rc::new([Rc::from([origin(&self.loaded[0].binary).to_owned()])]);
        }
        let library_path = Rc::from(files.library_path());
        match &binary.linkage.search_path {
            SearchPath::Runpath(list) => {
                let own = search_path::folders(list, origin(binary), binary.linkage.platform);
                Rc::new([library_path, own.into()])
            }
            SearchPath::Rpath(_) | SearchPath::None => {
                rpaths.iter().cloned().chain([library_path]).collect()
            }
        }
    }

    fn find(&mut self, name: &str, by: usize, lists: &SearchLists, files: &dyn Files) -> Outcome {
        let user = self.loaded[by].binary.clone();
        let candidates = self.candidates(name, &user, lists, files);
        self.look_ups += candidates.iter().map(Vec::len).sum::<usize>();
        let hit = candidates.into_iter().find_map(|paths| first_hit(paths, &user, files));
        let found = if let Some(Hit::Library(binary)) = &hit { Some(binary) } else { None };
        if let Some(earlier) = files.loaded_before(name, &user.linkage, found) {
            return Outcome::Loaded(self.add(earlier, Some(by), false));
        }
        match hit {
            Some(Hit::Library(binary)) => {
                let is_guess = user.linkage.is_for_windows() && origin(&binary) != lists[0][0];
                Outcome::Loaded(self.add(binary, Some(by), is_guess))
            }
            Some(Hit::NoLibrary(path)) => Outcome::Refused(path),
            Some(Hit::Unknown) => Outcome::Unknown,
            None if name.contains('/') => Outcome::NotFound(Rc::new([])),
            None => Outcome::NotFound(lists.clone()),
        }
    }

    /// The paths that the loader tries for a name, list by list.
    fn candidates(
        &self,
        name: &str,
        user: &Binary,
        lists: &SearchLists,
        files: &dyn Files,
    ) -> Vec<Vec<PathBuf>> {
        if user.linkage.is_for_windows() {
            let mut paths = files.dlls_named(name);
            paths.sort_by_key(|path| path.parent() != Some(&lists[0][0]));
            return vec![paths];
        } else if name.contains('/') {
            return vec![search_path::expand(name, origin(user), user.linkage.platform)];
        }
        let in_folders = |folders: &[PathBuf]| folders.iter().map(|it| it.join(name)).collect();
        let mut candidates = Vec::new();
        if self.loaded[0].binary.linkage.is_program || !libraries::is_in_every_process(name) {
            candidates.extend(lists.iter().map(|folders| in_folders(folders)));
        } else {
            candidates.push(in_folders(files.library_path()));
        }
        candidates.push(files.system_paths(name, &user.linkage));
        candidates
    }
}

fn origin(binary: &Binary) -> &Path {
    binary.path.parent().unwrap_or(&binary.path)
}

/// It is `None` if the search goes on with the next list.
fn first_hit(paths: Vec<PathBuf>, user: &Binary, files: &dyn Files) -> Option<Hit> {
    for path in paths {
        let linkage = match files.entry(&path) {
            Entry::Absent => continue,
            Entry::Loop => return None,
            Entry::Unknown => return Some(Hit::Unknown),
            Entry::NoLibrary => return Some(Hit::NoLibrary(path)),
            Entry::Linked(linkage) => linkage,
        };
        let is_own_platform = linkage.platform == user.linkage.platform;
        if is_own_platform && !linkage.is_program {
            return Some(Hit::Library(Binary { path, linkage }));
        } else if is_own_platform || linkage.is_for_windows() != user.linkage.is_for_windows() {
            return Some(Hit::NoLibrary(path));
        }
    }
    None
}
