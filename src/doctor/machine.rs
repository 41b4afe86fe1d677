//! What `doctor` has found out about a machine, before it reads any code.

use std::path::PathBuf;
use std::sync::Arc;

use crate::abi::{Gpu, Release, Setting, Target};

pub(crate) const OVERRIDE_VARIABLE: &str = "HSA_OVERRIDE_GFX_VERSION";

#[derive(Clone)]
pub(crate) struct MachineGpu {
    pub gpu: &'static Gpu,
    /// Its number in the driver's topology. A GPU of `--gpu` has none.
    pub node: Option<u32>,
    pub sramecc: Setting,
    pub xnack: Setting,
    pub set_override: Option<SetOverride>,
}

/// An override that is in force for a GPU.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct SetOverride {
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
        Target::with_possible_features(gpu, self.sramecc, self.xnack)
    }

    pub fn target(&self) -> Target {
        self.target_as(self.gpu)
    }
}

/// A folder or file to read.
pub(crate) struct Searched {
    pub path: PathBuf,
    /// What has named it, such as `VIRTUAL_ENV`. A PATH of the command line has nothing.
    pub named_by: Option<&'static str>,
}

pub(crate) struct FoundRocm {
    pub release: Release,
    /// The file that gives the release. For `--rocm` there is none.
    pub source: Option<PathBuf>,
}

pub(crate) struct Machine {
    pub gpus: Vec<MachineGpu>,
    /// The folder that the GPUs were read from, unless `--gpu` has named them.
    pub topology: Option<PathBuf>,
    pub searched: Vec<Searched>,
    pub rocm: Option<FoundRocm>,
}

/// An installed Python distribution.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Distribution {
    pub name: String,
    /// It or one that it requires has a copy of HIP's library, so it does not run on the machine's release.
    pub has_own_hip: bool,
    /// The normalized names of the distributions that it requires.
    pub requires: Arc<[String]>,
}
