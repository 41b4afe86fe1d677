//! What a file on the disk, or a member of a package, leaves for the rules that span several files.
//! Those rules see only these records, so they work alike in a directory and in a package.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::abi::Target;
use crate::container::{Host, Index, Place, Split, Stub, TensileIndex};
use crate::text::name_set::NameSet;

#[derive(Clone)]
pub(crate) struct Record {
    pub place: Place,
    pub kind: RecordKind,
}

#[derive(Clone)]
pub(crate) enum RecordKind {
    /// A library that needs kpack archives.
    SplitLibrary(Split),
    /// A kpack archive, which offers code to such libraries.
    Archive(Arc<Index>),
    /// A file that has device code of its own. It is recorded only when some GPUs are expected.
    Code(FileOffer),
    /// The code objects of a file that is no host file, in which an index may look for kernels.
    Kernels(Vec<ObjectKernels>),
    /// An index, which needs other indexes and kernels.
    TensileIndex(Arc<TensileIndex>),
    /// A host file that has device code or leads to some, and needs HIP's library.
    Host(Box<Host>),
    /// An empty file or a symbolic link in a package.
    Stub(Stub),
}

#[derive(Clone)]
pub(crate) struct ObjectKernels {
    pub target: Target,
    pub kernels: NameSet,
}

/// The GPUs that one file has code for.
#[derive(Clone)]
pub(crate) struct FileOffer {
    pub choices: Vec<ChoiceOffer>,
    /// The targets of its code, if the file could be one of a set that has a file for each GPU.
    pub targets_of_only_piece: Vec<Target>,
}

/// What one container from which a runtime picks has for the expected GPUs.
#[derive(Clone)]
pub(crate) struct ChoiceOffer {
    pub place: Place,
    pub is_bundle: bool,
    /// For each expected GPU, whether the runtime would find code that runs on it.
    pub is_covered: Vec<bool>,
    /// For each expected GPU, the positions in the file of the objects that it would load.
    pub picks: Vec<Vec<usize>>,
    /// The target ids that it has code for.
    pub targets: BTreeSet<String>,
}
