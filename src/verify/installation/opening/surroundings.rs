//! What the loader finds around one file of the tree.

use std::path::{Path, PathBuf};

use hashbrown::{HashMap, HashSet};

use super::settled::Settled;
use crate::container::Linkage;
use crate::loader::dynamic::{self, Binary, BinaryId, Entry, Files, KnownNeeds};
use crate::tree::{
    DistributionId, Distributions, LibraryIndex, LibraryView, in_tree, installed_path,
};

/// What Python has loaded before it comes to the libraries of one distribution.
#[derive(Default)]
pub(crate) struct Imported {
    /// The libraries of its requirements, by their file names and their SONAMEs.
    by_name: HashMap<String, Binary>,
    own: HashSet<BinaryId>,
    /// The requirements of which the tree has just one build.
    pub certain: Vec<DistributionId>,
    /// The libraries of the others.
    pub uncertain: HashSet<BinaryId>,
}

impl Imported {
    pub fn before(id: DistributionId, distributions: &Distributions, index: &LibraryIndex) -> Self {
        let files_of = |id| distributions.libraries(id).iter().map(|&at| &index.linked[at]);
        let own = files_of(id).map(|file| BinaryId::of(file.linkage)).collect();
        let mut imported = Self { own, ..Self::default() };
        for builds in distributions.required_by(id, index) {
            if let [only] = builds[..] {
                imported.certain.push(only);
            }
            for file in builds.iter().flat_map(|&build| files_of(build)) {
                let path = in_tree(installed_path(&file.member));
                let binary = Binary { path, linkage: file.linkage.clone() };
                if builds.len() > 1 {
                    imported.uncertain.insert(binary.id());
                }
                for name in file.names() {
                    imported.by_name.entry_ref(name).or_insert_with(|| binary.clone());
                }
            }
        }
        imported
    }

    pub fn library(&self, name: &str) -> Option<&Binary> {
        self.by_name.get(name)
    }

    /// Whether a file is one of the distribution's own.
    pub fn is_own(&self, file: &Binary) -> bool {
        self.own.contains(&file.id())
    }
}

#[derive(Clone, Copy)]
pub(super) struct Surroundings<'s> {
    pub view: LibraryView<'s>,
    pub imported: &'s Imported,
    pub settled: &'s Settled,
}

impl Files for Surroundings<'_> {
    fn entry(&self, path: &Path) -> Entry {
        self.view.entry(path)
    }

    fn library_path(&self) -> &[PathBuf] {
        &[]
    }

    fn program(&self) -> Option<&Binary> {
        None
    }

    /// The tree may be a system, or a part of one.
    fn system_paths(&self, name: &str, user: &Linkage) -> Vec<PathBuf> {
        let mut folders = vec![PathBuf::from("/usr/local/lib")];
        if !user.shuns_default_folders {
            folders.extend(dynamic::default_folders(user.platform));
        }
        let mut paths = Vec::from_iter(folders.iter().map(|folder| folder.join(name)));
        if self.view.index.configures_loader() {
            // Of several, it is not known which the cache would give.
            let copies =
                Vec::from_iter(self.view.paths_named(name).filter(|it| it.ends_with(name)).take(2));
            paths.extend(copies.iter().filter(|_| copies.len() == 1).cloned());
        }
        paths
    }

    /// Not every library of a requirement is loaded, so a distribution is taken to get its own copy.
    fn loaded_before(&self, name: &str, user: &Linkage, found: Option<&Binary>) -> Option<Binary> {
        let is_own = found.is_some_and(|found| self.imported.is_own(found));
        let earlier = self.imported.library(name)?;
        (!is_own && earlier.linkage.platform == user.platform).then(|| earlier.clone())
    }

    fn known_needs(&self, library: &Binary) -> Option<&KnownNeeds> {
        self.settled.get(library)
    }

    fn dlls_named(&self, name: &str) -> Vec<PathBuf> {
        self.view.paths_named(name).collect()
    }
}
