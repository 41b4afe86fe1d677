//! What the check of one code object leaves for later, besides its faults.

use crate::container::{Place, Registered};
use crate::diagnostic::Fault;
use crate::report::Description;
use crate::tree::ObjectNames;

/// What can be judged only beside the other objects of the member.
#[derive(Default)]
pub(super) struct Checked {
    /// Where its container records it, which pairs it with its `Label`.
    pub record: usize,
    /// The linked host file that it lies in.
    pub host_file: Option<Place>,
    /// Whether it has any kernel of that file's table for HIP. It is `None` if that was not checked.
    pub has_kernel_of_table: Option<bool>,
    /// What the release cannot run. That counts only if an expected GPU would load the object.
    pub release_faults: Vec<Fault>,
    /// It is `None` if the names are unknown, or if nobody asks for them.
    pub names: Option<Names>,
    pub names_for_others: Option<ObjectNames>,
    pub demands: Demands,
}

pub(super) enum Names {
    /// The names that the host registers and the object lacks.
    Missing(Vec<Registered>),
    /// The object's kernels, where it is unknown what the host registers.
    Present(Vec<Registered>),
}

/// What is kept of a code object until the end of the run.
#[derive(Clone, Default)]
pub(crate) struct Demands {
    /// The numbers of those `Checks::real_gpus` that have too few registers or too little LDS for it.
    pub too_large_for: Vec<u8>,
    /// The number of kernels whose instructions could not be decoded.
    pub undecoded_kernels: usize,
}

impl From<Demands> for Description {
    fn from(demands: Demands) -> Self {
        Self { undecoded_kernels: demands.undecoded_kernels, ..Self::default() }
    }
}
