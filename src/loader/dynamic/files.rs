//! The questions that the model asks of a tree or of a machine.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::container::Linkage;
use crate::text::name::printable_path;

/// A linked file, and a path that leads to it.
#[derive(Clone)]
pub(crate) struct Binary {
    pub path: PathBuf,
    pub linkage: Arc<Linkage>,
}

/// It is the same for all links to one file, which the loader loads only once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct BinaryId(usize);

impl BinaryId {
    pub fn of(linkage: &Arc<Linkage>) -> Self {
        Self(Arc::as_ptr(linkage) as usize)
    }
}

impl Binary {
    pub fn id(&self) -> BinaryId {
        BinaryId::of(&self.linkage)
    }

    /// What `$ORIGIN` stands for in it.
    pub fn origin(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// The last name of its path.
    pub fn file_name(&self) -> String {
        printable_path(self.path.file_name().unwrap_or_default().as_ref())
    }

    pub fn has(&self, linkage: &Arc<Linkage>) -> bool {
        Arc::ptr_eq(&self.linkage, linkage)
    }
}

/// Some of the names that are needed below a library, each with the file that it leads to, if any.
pub(crate) type KnownNeeds = BTreeMap<String, Option<Binary>>;

/// What a path leads to.
#[derive(Clone)]
pub(crate) enum Entry {
    /// Nothing is there, or a file that the loader passes over.
    Absent,
    /// Symbolic links lead in a circle. The loader then gives up the rest of that list of folders.
    Loop,
    Linked(Arc<Linkage>),
    /// A file or folder that is no linked file. The loader stops there with an error.
    NoLibrary,
    /// Something is there that has not been read.
    Unknown,
}

/// A relative path starts at the top of the tree, and an absolute one at that of the machine.
pub(crate) trait Files {
    /// Follows symbolic links.
    fn entry(&self, path: &Path) -> Entry;

    /// The folders of `LD_LIBRARY_PATH`.
    fn library_path(&self) -> &[PathBuf];

    /// The program that opens the file, if it is known. Every library inherits its `DT_RPATH`.
    fn program(&self) -> Option<&Binary>;

    /// The paths that the loader's cache and its default folders give for a name, in their order.
    fn system_paths(&self, name: &str, user: &Linkage) -> Vec<PathBuf>;

    /// The library of this name that the process has loaded before. It is asked for with the one that the
    /// search would give, if any.
    fn loaded_before(&self, name: &str, user: &Linkage, found: Option<&Binary>) -> Option<Binary>;

    /// If this gives anything, it takes the place of all that a library needs.
    fn known_needs(&self, library: &Binary) -> Option<&KnownNeeds>;

    /// The DLLs of this name, which is in lower case, in any folder.
    fn dlls_named(&self, name: &str) -> Vec<PathBuf>;
}
