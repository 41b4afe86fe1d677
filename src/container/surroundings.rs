//! What the walk knows of the containers around some bytes.

use std::sync::Arc;

use hashbrown::HashMap;

use super::linkage::Linkage;
use super::place::Place;
use crate::abi::{Feature, Target};
use crate::text::name_set::NameSet;

/// A linked host file that has device code or should have some, as the runtimes see it.
#[derive(Clone)]
pub(crate) struct Host {
    pub linkage: Arc<Linkage>,
    pub openmp_kernels: Vec<Registered>,
    /// The kernels of HIP that its table lists, which come from objects of `-fgpu-rdc`.
    pub hip_table: NameSet,
    /// The number of those, if it registers no device code at all.
    pub unlinked_kernels: usize,
}

/// A kernel or variable that a host file asks HIP for.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Registered {
    pub is_variable: bool,
    pub name: Box<[u8]>,
}

/// How a compressed bundle is encoded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Compression {
    pub version: u16,
    pub is_zstd: bool,
}

impl Compression {
    pub fn feature(self) -> Feature<'static> {
        match self {
            Self { version: 1, is_zstd: true } => Feature::ZstdInVersion1,
            Self { version, .. } => Feature::CompressedBundle(version),
        }
    }
}

/// One bundle of a host file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum BundleId {
    /// It lies at this offset in the file.
    Offset(usize),
    /// kpack has moved it into archives, under this number.
    Unit(u32),
}

/// What a host file registers for each bundle.
pub(super) type Registry = HashMap<BundleId, Arc<[Registered]>>;

/// A position inside a host file, on the way from that file to one of its bundles.
#[derive(Clone)]
pub(super) struct InHost {
    registry: Arc<Registry>,
    offset: usize,
}

impl InHost {
    pub fn advanced_by(&self, distance: usize) -> Self {
        Self { registry: self.registry.clone(), offset: self.offset + distance }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Surroundings {
    pub place: Place,
    /// The container from which a runtime picks one object for its GPU. Without one, the file or
    /// the package's member.
    pub choice: Place,
    /// The target that its entry's id gives.
    pub claim: Option<Target>,
    /// Where its container records it.
    pub record: usize,
    /// All that the host registers for its bundle, if that is known.
    pub registered: Option<Arc<[Registered]>>,
    /// The linked host file that it lies in. This is known only to a job that needs the installation.
    pub host_file: Option<Place>,
    /// The `hip_table` of that file, unless that is empty.
    pub hip_table: Option<NameSet>,
    /// It is set between a host file whose registrations are known and its bundles.
    pub(super) host: Option<InHost>,
    /// How the bundle that it is in is compressed, if it is.
    pub compression: Option<Compression>,
    /// The bytes that a code object takes in its file, where it may have a share of a compressed
    /// bundle. It is known only in the result of the walk, and not yet to the job.
    pub shipped_bytes: u64,
    /// The most bytes that a code object may have here, if it is in a host file and not compressed.
    pub size_limit: Option<usize>,
    /// Nothing here can be patched.
    pub is_read_only: bool,
    /// The number of packages around it.
    pub(super) packages: usize,
    /// The number of containers around it that are not packages.
    pub(super) depth: usize,
    pub(super) is_decoded: bool,
}

impl Surroundings {
    /// Makes these bytes the container from which a runtime picks. A host file brings its `registry`,
    /// and a bundle looks itself up in that of the host file around it.
    pub(super) fn start_choice(&mut self, registry: Option<Arc<Registry>>) {
        self.choice = self.place.clone();
        self.registered = self
            .host
            .as_ref()
            .and_then(|host| host.registry.get(&BundleId::Offset(host.offset)).cloned());
        self.host = registry.map(|registry| InHost { registry, offset: 0 });
    }
}
