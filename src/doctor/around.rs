//! What the dynamic loader finds around the files of one package.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use hashbrown::{HashMap, HashSet};

use super::disk::Disk;
use super::distributions::Distribution;
use crate::abi::libraries;
use crate::container::Linkage;
use crate::files::folder::absolute;
use crate::loader::dynamic::{Binary, BinaryId, Entry, Files, KnownNeeds};
use crate::tree::LibraryView;
use crate::verify::opening::Imported;

/// The libraries of one installed distribution.
#[derive(Default)]
pub(super) struct Shelf {
    /// They are by their file names and their SONAMEs.
    by_name: HashMap<String, Binary>,
    ids: HashSet<BinaryId>,
    /// Its copy of HIP, if any of its own libraries needs one.
    pub hip: Option<Binary>,
}

impl Shelf {
    pub fn of(distribution: &Distribution, disk: &Disk) -> Self {
        let mut shelf = Self::default();
        let mut uses_hip = false;
        for binary in distribution.libraries.iter().filter_map(|path| disk.binary(path)) {
            let file_name = binary.file_name();
            uses_hip |=
                binary.linkage.hip_library().is_some() && !libraries::is_of_rocm(&file_name);
            if libraries::is_hip(&file_name) {
                shelf.hip = Some(binary.clone());
            }
            shelf.ids.insert(binary.id());
            for name in binary.linkage.soname.iter().cloned().chain([file_name]) {
                shelf.by_name.entry(name).or_insert_with(|| binary.clone());
            }
        }
        Self { hip: shelf.hip.filter(|_| uses_hip), ..shelf }
    }
}

pub(super) struct Around<'a> {
    pub disk: &'a Disk,
    /// It is set for files that are not on the disk, or are for Windows.
    pub view: Option<LibraryView<'a>>,
    /// What the other wheels that were named have loaded before.
    pub imported: &'a Imported,
    /// The package's own libraries, if it is installed.
    pub own: Option<Rc<Shelf>>,
    /// Those of its installed requirements, from the nearest.
    pub required: &'a [Rc<Shelf>],
    /// For a wheel, the site that pip would install it into.
    pub site: Option<&'a Path>,
    /// The Python that imports it.
    pub program: Option<&'a Binary>,
}

impl Files for Around<'_> {
    fn entry(&self, path: &Path) -> Entry {
        match self.view.map_or(Entry::Absent, |view| view.entry(path)) {
            Entry::Absent if path.is_absolute() => self.disk.entry(path),
            Entry::Absent => {
                self.site.map_or(Entry::Absent, |it| self.disk.entry(&absolute(&it.join(path))))
            }
            found => found,
        }
    }

    fn library_path(&self) -> &[PathBuf] {
        &self.disk.library_path
    }

    fn program(&self) -> Option<&Binary> {
        self.program
    }

    fn system_paths(&self, name: &str, user: &Linkage) -> Vec<PathBuf> {
        self.disk.system_paths(name, user)
    }

    /// Not every library of a requirement is loaded, so a package is taken to get its own copy.
    fn loaded_before(&self, name: &str, user: &Linkage, found: Option<&Binary>) -> Option<Binary> {
        let has_name = |binary: &&Binary| binary.linkage.soname.as_deref() == Some(name);
        let is_own = |found: &Binary| {
            self.own.as_ref().is_some_and(|it| it.ids.contains(&found.id()))
                || self.imported.is_own(found)
        };
        let of_requirement = || {
            let installed = || self.required.iter().find_map(|shelf| shelf.by_name.get(name));
            self.imported.library(name).or_else(installed).filter(|_| !found.is_some_and(is_own))
        };
        let earlier = self.disk.preloaded.iter().find(has_name).or_else(of_requirement)?;
        (earlier.linkage.platform == user.platform).then(|| earlier.clone())
    }

    fn known_needs(&self, _: &Binary) -> Option<&KnownNeeds> {
        None
    }

    fn dlls_named(&self, name: &str) -> Vec<PathBuf> {
        self.view.iter().flat_map(|view| view.paths_named(name)).collect()
    }
}
