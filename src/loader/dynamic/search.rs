//! The search for one needed name.

use std::path::PathBuf;
use std::rc::Rc;

use super::files::{Binary, Entry, Files};
use super::search_path;
use crate::abi::libraries;

/// Lists of folders, such as that of one `DT_RPATH`, in the order of the search.
pub(crate) type SearchLists = Rc<[Rc<[PathBuf]>]>;

/// Where a search has ended.
pub(super) enum Hit {
    Library(Binary),
    NoLibrary(PathBuf),
    Unknown,
}

pub(super) struct Search<'s> {
    /// The file that needs the library.
    pub user: &'s Binary,
    /// These come before the system's folders.
    pub lists: &'s SearchLists,
    pub files: &'s dyn Files,
    /// The process starts with the files of this opening, so not even the C library is there yet.
    pub is_in_program: bool,
}

impl Search<'_> {
    pub fn find(&self, name: &str) -> Option<Hit> {
        let Self { user, lists, files, is_in_program } = *self;
        if user.linkage.is_for_windows() {
            let mut paths = files.dlls_named(name);
            paths.sort_by_key(|path| path.parent() != Some(&lists[0][0]));
            return self.first_hit(paths);
        } else if name.contains('/') {
            return self.first_hit(search_path::expand(name, user.origin(), user.linkage.platform));
        }
        let in_folders =
            |folders: &[PathBuf]| self.first_hit(folders.iter().map(|it| it.join(name)));
        let hit = if is_in_program || !libraries::is_in_every_process(name) {
            lists.iter().find_map(|folders| in_folders(folders))
        } else {
            in_folders(files.library_path())
        };
        hit.or_else(|| self.first_hit(files.system_paths(name, &user.linkage)))
    }

    /// It is `None` if the search goes on with the next list.
    fn first_hit(&self, paths: impl IntoIterator<Item = PathBuf>) -> Option<Hit> {
        let user = &self.user.linkage;
        for path in paths {
            let linkage = match self.files.entry(&path) {
                Entry::Absent => continue,
                Entry::Loop => return None,
                Entry::Unknown => return Some(Hit::Unknown),
                Entry::NoLibrary => return Some(Hit::NoLibrary(path)),
                Entry::Linked(linkage) => linkage,
            };
            let is_own_platform = linkage.platform == user.platform;
            if is_own_platform && !linkage.is_program {
                return Some(Hit::Library(Binary { path, linkage }));
            } else if is_own_platform || linkage.is_for_windows() != user.is_for_windows() {
                return Some(Hit::NoLibrary(path));
            }
        }
        None
    }
}
