//! A file on the disk or in a package: what it offers, and what it needs of other members.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::kpack::{Archive, SplitLibrary};
use super::location::{FileId, MemberId, ObjectId, Start};
use crate::abi::Target;
use crate::container::{Linkage, LoaderRole, Place, TensileIndex};
use crate::diagnostic::NoCode;
use crate::text::name_set::NameSet;

/// A wheel can have 90,000 of these, so only those with something for a GPU take more memory.
#[derive(Clone)]
pub(crate) struct Member {
    /// The file on the disk that it is, or is in.
    pub file: FileId,
    pub place: Place,
    pub contents: Contents,
    /// Only `verify` finds it out.
    pub role: Option<LoaderRole>,
}

#[derive(Clone)]
pub(crate) enum Contents {
    Gpu(Box<GpuContents>),
    /// It has been read, and has nothing for a GPU.
    NoCode(NoCode),
    /// It is a symbolic link, and leads to this path. An absolute one starts at the top of the tree.
    Link(Box<str>),
    /// It may be anything: it is excluded, is a link out of the tree, or could not be read.
    Unknown,
    /// Nothing is known of it but its parts, which are other members or have no code.
    Container,
}

/// Only `verify` gives a member its `offer`, its `kernels` and its `hosts`.
#[derive(Clone)]
pub(crate) struct GpuContents {
    /// They are in file order.
    pub objects: Vec<ObjectId>,
    /// What it has for the expected GPUs, if any are expected.
    pub offer: Option<MemberOffer>,
    /// The kernels that a Tensile index may look for in it.
    pub kernels: Vec<ObjectKernels>,
    pub tensile_index: Option<Arc<TensileIndex>>,
    /// Each of the next three has at most one, the member itself, unless that is a static archive.
    pub archives: Vec<Archive>,
    pub split_libraries: Vec<SplitLibrary>,
    pub hosts: Vec<HostFile>,
    pub is_partly_unread: bool,
}

/// A code object, which may be too damaged to have a target and a version.
#[derive(Clone)]
pub(crate) struct TreeObject {
    pub member: MemberId,
    pub place: Place,
    pub target: Option<Target>,
    pub version: Option<u8>,
    /// The container from which a runtime picks it, or else its member.
    pub choice: Place,
    /// Its share of the compressed bundle that it is in, or else its size.
    pub shipped_bytes: u64,
}

/// A linked host file that has device code or leads to some.
#[derive(Clone)]
pub(crate) struct HostFile {
    pub place: Place,
    pub linkage: Arc<Linkage>,
}

#[derive(Clone)]
pub(crate) struct ObjectKernels {
    pub target: Target,
    pub kernels: NameSet,
}

/// The GPUs that one member has code for.
#[derive(Clone)]
pub(crate) struct MemberOffer {
    pub choices: Vec<ChoiceOffer>,
    /// The targets of its code, if the member could be one of a set that has a file for each GPU.
    pub targets_for_a_set: Vec<Target>,
}

/// What one container from which a runtime picks has for the expected GPUs.
#[derive(Clone)]
pub(crate) struct ChoiceOffer {
    pub place: Place,
    pub is_bundle: bool,
    /// For each expected GPU, whether the runtime would find code that runs on it.
    pub is_covered: Vec<bool>,
    /// For each expected GPU, the objects that it would load.
    pub picks: Vec<Vec<ObjectId>>,
    /// The targets that it has code for.
    pub targets: BTreeSet<Target>,
}

impl Member {
    pub(super) fn new(place: Place, contents: Contents) -> Self {
        Self { file: FileId(0), place, contents, role: None }
    }

    pub fn linkage(&self) -> Option<&Linkage> {
        if let Some(LoaderRole::Linked(linkage)) = &self.role { Some(linkage) } else { None }
    }

    pub fn uses_rocm(&self) -> bool {
        self.linkage().is_some_and(Linkage::uses_rocm)
    }

    pub(super) fn shift_to(&mut self, start: Start) {
        self.file.0 += start.file;
        let Contents::Gpu(contents) = &mut self.contents else { return };
        let choices = contents.offer.iter_mut().flat_map(|offer| &mut offer.choices);
        let picks = choices.flat_map(|choice| &mut choice.picks).flatten();
        for object in contents.objects.iter_mut().chain(picks) {
            object.0 += start.object;
        }
    }
}

/// Each of these gives nothing for a member that has nothing for a GPU.
impl Contents {
    fn gpu(&self) -> Option<&GpuContents> {
        if let Self::Gpu(contents) = self { Some(contents) } else { None }
    }

    pub fn objects(&self) -> &[ObjectId] {
        self.gpu().map_or(&[], |gpu| &gpu.objects)
    }

    pub fn offer(&self) -> Option<&MemberOffer> {
        self.gpu()?.offer.as_ref()
    }

    pub fn kernels(&self) -> &[ObjectKernels] {
        self.gpu().map_or(&[], |gpu| &gpu.kernels)
    }

    pub fn tensile_index(&self) -> Option<&TensileIndex> {
        self.gpu()?.tensile_index.as_deref()
    }

    pub fn archives(&self) -> &[Archive] {
        self.gpu().map_or(&[], |gpu| &gpu.archives)
    }

    pub fn split_libraries(&self) -> &[SplitLibrary] {
        self.gpu().map_or(&[], |gpu| &gpu.split_libraries)
    }

    pub fn hosts(&self) -> &[HostFile] {
        self.gpu().map_or(&[], |gpu| &gpu.hosts)
    }

    /// Whether it has device code, itself or in kpack archives. An index only names code.
    pub fn has_device_code(&self) -> bool {
        self.gpu().is_some_and(GpuContents::has_device_code)
    }

    /// Whether it may have more than is known of it.
    pub fn is_unknown(&self) -> bool {
        match self {
            Self::Gpu(contents) => contents.is_partly_unread,
            Self::Link(_) | Self::Unknown => true,
            Self::NoCode(_) | Self::Container => false,
        }
    }
}

impl GpuContents {
    pub(super) fn has_device_code(&self) -> bool {
        let has_kpack_code = !self.archives.is_empty() || !self.split_libraries.is_empty();
        !self.objects.is_empty() || self.offer.is_some() || has_kpack_code
    }
}
