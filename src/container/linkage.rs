//! What a file means to the dynamic loader, whether or not it has device code.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::abi::libraries;
use crate::diagnostic::{Fault, Rule};
use crate::text::python::Requirement;

/// The part that a file takes when a library is opened.
#[derive(Clone)]
pub(crate) enum LoaderRole {
    Linked(Arc<Linkage>),
    /// It is an ELF file of 32 bits, which the loader of a 64-bit process passes over.
    OtherClass,
    /// It is a hard link in a package, to the member at this path.
    HardLink(Arc<String>),
    /// It is the `METADATA` of a Python distribution, with what that requires.
    Requirements(Arc<Vec<Requirement>>),
    /// It is the `RECORD` of one, and lists these libraries.
    Record(Arc<Vec<String>>),
}

/// Only files of one platform can be in one process. The number is that of the file's header.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Platform {
    Linux { machine: u16 },
    Windows { machine: u16 },
}

/// The folders that a file names for its libraries, as the text with colons that it has.
#[derive(Clone, Default)]
pub(crate) enum SearchPath {
    #[default]
    None,
    /// `DT_RPATH` also holds for the libraries that the file brings in.
    Rpath(String),
    /// `DT_RUNPATH` holds for the file alone, and hides any `DT_RPATH`.
    Runpath(String),
}

/// A linked library or program: what it needs of other files, and what it offers to them.
pub(crate) struct Linkage {
    pub platform: Platform,
    pub is_program: bool,
    pub soname: Option<String>,
    /// They are in the order in which the loader looks for them. Those of a DLL are in lower case.
    pub needed: Vec<String>,
    pub search_path: SearchPath,
    /// `-z nodefaultlib` keeps the loader out of the system's default folders.
    pub shuns_default_folders: bool,
    /// The symbol versions without which it does not open, by the names of their libraries.
    pub needed_versions: BTreeMap<String, Vec<String>>,
    /// It is `None` for a file without versions, which the loader takes for any.
    pub defined_versions: Option<Vec<String>>,
    /// The undefined symbols that HIP or HSA should have, or the file's own device code.
    pub wanted: Vec<WantedSymbol>,
    /// The symbols of those kinds that it defines, each with the version of each definition.
    pub offered: BTreeMap<String, Vec<Option<String>>>,
    /// What keeps it from loading, whatever is around it.
    pub faults: Vec<Fault>,
}

pub(crate) struct WantedSymbol {
    pub name: String,
    pub version: Option<String>,
    /// The needed library that had it at the link, if the file records that.
    pub library: Option<String>,
}

impl Linkage {
    /// A library that needs and offers nothing.
    pub(super) fn new(platform: Platform) -> Self {
        Self {
            platform,
            is_program: false,
            soname: None,
            needed: Vec::new(),
            search_path: SearchPath::None,
            shuns_default_folders: false,
            needed_versions: BTreeMap::new(),
            defined_versions: None,
            wanted: Vec::new(),
            offered: BTreeMap::new(),
            faults: Vec::new(),
        }
    }

    pub fn is_for_windows(&self) -> bool {
        matches!(self.platform, Platform::Windows { .. })
    }

    /// Whether its tables may have more than was read of them.
    pub fn is_damaged(&self) -> bool {
        self.faults.iter().any(|fault| fault.rule != Rule::HostExecutableStack)
    }

    /// Whether it names a library of ROCm, or refers to device code.
    pub fn uses_rocm(&self) -> bool {
        self.needed.iter().any(|name| libraries::is_of_rocm(name))
            || self.wanted.iter().any(|symbol| libraries::is_fat_binary(&symbol.name))
    }

    /// The name under which it needs HIP's library.
    pub fn hip_library(&self) -> Option<&str> {
        self.needed.iter().map(String::as_str).rfind(|name| libraries::is_hip(name))
    }

    /// Whether the loader would bind a reference to one of its symbols. Only two versions can disagree.
    pub fn defines(&self, symbol: &WantedSymbol) -> bool {
        let fits = |version: &Option<String>| {
            version.is_none() || symbol.version.is_none() || *version == symbol.version
        };
        self.offered.get(&symbol.name).is_some_and(|versions| versions.iter().any(fits))
    }
}
