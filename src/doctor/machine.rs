//! What `doctor` has found out about a machine, before it reads any code.

use std::path::{Path, PathBuf};

use super::python;
use crate::abi::{Gpu, Isa, Release, Setting, Target};
use crate::tree::Tree;

pub(crate) const OVERRIDE_VARIABLE: &str = "HSA_OVERRIDE_GFX_VERSION";
pub(crate) const VISIBLE_VARIABLE: &str = "ROCR_VISIBLE_DEVICES";

#[derive(Clone)]
pub(crate) struct MachineGpu {
    pub gpu: &'static Gpu,
    /// Its number among the nodes that the process may use, CPUs included. A GPU of `--gpu` has none.
    pub node: Option<u32>,
    /// Its number among the GPUs of those, as `ROCR_VISIBLE_DEVICES` counts.
    pub number: usize,
    /// It is 0 for a GPU that has none.
    pub unique_id: u64,
    pub sramecc: Setting,
    pub xnack: Setting,
    pub set_override: Option<SetVariable>,
}

/// A variable of the runtime that is in force.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct SetVariable {
    pub variable: String,
    pub value: String,
}

impl MachineGpu {
    /// The GPU whose code the runtime picks. It is `None` if the override names none.
    pub fn taken_for(&self) -> Option<&'static Gpu> {
        self.set_override.as_ref().map_or(Some(self.gpu), |it| Gpu::by_override(&it.value))
    }

    /// Whether the runtime gives it code in its own instruction set.
    pub fn gets_fitting_code(&self) -> bool {
        self.taken_for().is_some_and(|other| self.gpu.runs_code_of(other))
    }

    /// Its target id, if the runtime takes it for a GPU.
    pub fn target_as(&self, gpu: &Gpu) -> Target {
        // gfx125x has no mode of XNACK to choose.
        let xnack = if gpu.isa == Isa::Gfx12_5 { Setting::Any } else { self.xnack };
        Target::with_possible_features(gpu, self.sramecc, xnack)
    }

    pub fn target(&self) -> Target {
        self.target_as(self.gpu)
    }

    pub fn is_same_kind(&self, other: &Self) -> bool {
        self.target() == other.target() && self.set_override == other.set_override
    }
}

/// The GPUs of a machine, as a process sees them.
#[derive(Default)]
pub(crate) struct Gpus {
    /// They are in HIP's order.
    pub visible: Vec<MachineGpu>,
    pub hidden: Vec<MachineGpu>,
    /// The variables that hide some, or change their order.
    pub selection: Vec<SetVariable>,
    /// An override that is not three numbers keeps the runtime from starting.
    pub malformed_override: Option<SetVariable>,
    /// A GPU because of which the driver would refuse XNACK.
    pub without_xnack: Option<&'static Gpu>,
}

/// Why a folder or file is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// It is a PATH of the command line, or one leads to it.
    Named,
    Python,
    /// It is a folder outside the packages from which Python imports, as for an editable install.
    Sources,
    Rocm,
}

/// A folder or file to read.
pub(crate) struct Searched {
    pub path: PathBuf,
    pub role: Role,
    /// What has named it, such as `VIRTUAL_ENV`. A PATH of the command line has nothing.
    pub named_by: Option<&'static str>,
}

/// A folder in which Python finds packages.
#[derive(Clone)]
pub(crate) struct Site {
    pub folder: PathBuf,
    /// One Python imports from all sites with the same number, and prefers the earlier ones.
    pub environment: usize,
}

#[derive(Clone)]
pub(crate) struct FoundRocm {
    pub release: Release,
    /// The file that gives the release. For `--rocm` there is none.
    pub source: Option<PathBuf>,
}

pub(crate) struct Machine {
    pub gpus: Gpus,
    /// The folder that the GPUs were read from, unless `--gpu` has named them.
    pub topology: Option<PathBuf>,
    pub searched: Vec<Searched>,
    /// Not all of these are read. Some only have what a named package requires.
    pub sites: Vec<Site>,
    pub rocm: Option<FoundRocm>,
}

impl Machine {
    /// With `--gpu` it is another, of which only the files are known.
    pub fn is_this_one(&self) -> bool {
        self.topology.is_some()
    }

    pub fn release(&self) -> Option<Release> {
        self.rocm.as_ref().map(|rocm| rocm.release)
    }

    /// Where pip would install a wheel, as far as that is known.
    pub fn active_site(&self) -> Option<&Path> {
        let mut active = self.sites.iter().filter(|site| site.environment == 0);
        active.find(|site| python::is_site(&site.folder)).map(|site| &*site.folder)
    }

    /// Adds the sites that lie anywhere among the files. Each is an environment of its own.
    pub fn add_sites_of(&mut self, tree: &Tree) {
        let records =
            tree.files.iter().map(|file| &file.name.path).filter(|it| it.ends_with("RECORD"));
        let mut folders = Vec::from_iter(records.filter_map(|record| record.ancestors().nth(2)));
        folders.dedup();
        let first = self.sites.iter().map(|site| site.environment + 1).max().unwrap_or(1);
        for (environment, folder) in (first..).zip(folders) {
            self.sites.push(Site { folder: folder.to_owned(), environment });
        }
    }

    /// The release of `--rocm`.
    pub fn named_release(&self) -> Option<Release> {
        self.rocm.as_ref().filter(|rocm| rocm.source.is_none()).map(|rocm| rocm.release)
    }
}

/// Whether a release reads `HSA_OVERRIDE_GFX_VERSION_N`.
pub(crate) fn has_node_overrides(release: Option<Release>) -> bool {
    release.is_none_or(|release| release >= Release(6, 3))
}
