//! Where a walk is.

use std::sync::Arc;

use hashbrown::HashMap;

use super::place::Place;
use crate::abi::{Feature, Target};

/// A kernel or variable that a host file asks HIP for.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Registered {
    pub is_variable: bool,
    pub name: Box<[u8]>,
}

/// Of a compressed bundle.
#[derive(Clone, Copy)]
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

/// What a host file registers for each bundle, by the bundle's offset in it.
pub(super) type Registry = HashMap<usize, Arc<[Registered]>>;

#[derive(Clone, Default)]

pub(crate) struct Site {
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
    /// Between a host file and its bundles: its registry, and the offset in it.
    pub(super) host: Option<(Arc<Registry>, usize)>,
    /// Of the bundle that it is in.
    pub compression: Option<Compression>,
    /// Nothing here can be patched.
    pub is_read_only: bool,
    pub(super) packages: usize,
    /// Containers that are no packages.
    pub(super) depth: usize,
    pub(super) is_decoded: bool,
}
