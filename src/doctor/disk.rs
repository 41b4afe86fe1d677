//! This machine's files, as its dynamic loader finds them. None of them is run or loaded.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hashbrown::HashMap;

use super::loader_cache::LoaderCache;
use super::machine::Machine;
use crate::container::{self, Linkage, LoaderRole};
use crate::files::contents::Contents;
use crate::files::folder::absolute;
use crate::files::identity::Inode;
use crate::loader::dynamic::{self, Binary, Entry};
use crate::tree::Tree;

pub(super) struct Disk {
    /// Of another machine, only the places that are read are known.
    only_below: Option<Vec<PathBuf>>,
    pub library_path: Vec<PathBuf>,
    /// The libraries of `LD_PRELOAD`.
    pub preloaded: Vec<Binary>,
    cache: LoaderCache,
    by_inode: RefCell<HashMap<Inode, Entry>>,
    by_path: RefCell<HashMap<PathBuf, Entry>>,
}

/// The folders of `LD_LIBRARY_PATH`. An empty entry is the current directory.
pub(super) fn library_path() -> Vec<PathBuf> {
    paths_in("LD_LIBRARY_PATH", b":;")
}

fn paths_in(variable: &str, separators: &[u8]) -> Vec<PathBuf> {
    let Some(list) = std::env::var_os(variable).filter(|list| !list.is_empty()) else {
        return Vec::new();
    };
    let entries = list.as_bytes().split(|byte| separators.contains(byte));
    entries
        .filter_map(|it| std::path::absolute(Path::new(".").join(OsStr::from_bytes(it))).ok())
        .collect()
}

impl Disk {
    /// What the tree has read already is not read again.
    pub fn new(machine: &Machine, tree: &Tree) -> Self {
        let mut by_inode = HashMap::new();
        for (_, member) in tree.members().filter(|(_, member)| member.place.is_whole_file()) {
            if let Some(LoaderRole::Linked(linkage)) = &member.role
                && let Some(inode) = Inode::at(&tree[member.file].name.path)
            {
                by_inode.insert(inode, Entry::Linked(linkage.clone()));
            }
        }
        let (library_path, preloaded, cache, by_path) = Default::default();
        let only_below = Some(machine.searched.iter().map(|it| absolute(&it.path)).collect());
        let disk =
            Self { only_below, library_path, preloaded, cache, by_inode: by_inode.into(), by_path };
        if machine.is_this_one() { disk.with_this_machine() } else { disk }
    }

    fn with_this_machine(self) -> Self {
        let mut disk = Self {
            only_below: None,
            library_path: library_path(),
            cache: LoaderCache::read(),
            ..self
        };
        disk.preloaded =
            paths_in("LD_PRELOAD", b": ").iter().filter_map(|it| disk.binary(it)).collect();
        disk
    }

    /// The path must be absolute.
    pub fn entry(&self, path: &Path) -> Entry {
        self.by_path
            .borrow_mut()
            .entry(path.to_owned())
            .or_insert_with(|| self.look_at(path))
            .clone()
    }

    pub fn binary(&self, path: &Path) -> Option<Binary> {
        let Entry::Linked(linkage) = self.entry(path) else { return None };
        Some(Binary { path: path.to_owned(), linkage })
    }

    pub fn system_paths(&self, name: &str, user: &Linkage) -> Vec<PathBuf> {
        let defaults = dynamic::default_folders(user.platform);
        let mut paths = self.cache.paths_of(name).to_vec();
        if user.shuns_default_folders {
            paths.retain(|path| !defaults.iter().any(|folder| path.starts_with(folder)));
        } else {
            paths.extend(defaults.iter().map(|folder| folder.join(name)));
        }
        paths
    }

    fn look_at(&self, path: &Path) -> Entry {
        let metadata = match std::fs::metadata(path) {
            Ok(metadata) => metadata,
            Err(error) if error.raw_os_error() == Some(libc::ELOOP) => return Entry::Loop,
            Err(_) => return Entry::Absent,
        };
        let inode = Inode::of(&metadata);
        if let Some(known) = self.by_inode.borrow().get(&inode) {
            return known.clone();
        }
        let is_below =
            |places: &Vec<PathBuf>| places.iter().any(|it| absolute(path).starts_with(it));
        if !self.only_below.as_ref().is_none_or(is_below) {
            return Entry::Absent;
        }
        let entry = if metadata.is_file() { read(path) } else { Entry::NoLibrary };
        self.by_inode.borrow_mut().insert(inode, entry.clone());
        entry
    }
}

/// The loader passes over a file that it may not open.
fn read(path: &Path) -> Entry {
    let Ok(contents) = Contents::open_regular(path, &()) else { return Entry::Absent };
    match contents.read_by(|| Ok(container::role_of_elf(contents.bytes()))) {
        Ok(Some(LoaderRole::Linked(linkage))) => Entry::Linked(linkage),
        Ok(Some(_)) => Entry::Absent,
        Ok(None) => Entry::NoLibrary,
        Err(_) => Entry::Unknown,
    }
}
