//! What a caller can ask of a patch.

use crate::diagnostic::{Error, ErrorKind, Result};
use crate::resources::limits::DEFAULT_MAX_INFLATED;
use crate::text::name::Quoted;

/// Which symbols a patch makes local.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hide {
    /// The bound handles.
    Handles,
    /// The bound handles and their kernels, which also leave the metadata. The host can no longer
    /// launch those kernels.
    Kernels,
}

/// The options of [`patch`](crate::patch).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PatchOptions {
    /// Binds, but leaves the keys in the metadata, so that the runtime still fills the handles too.
    /// It excludes `hide`.
    pub keep_metadata: bool,
    /// Makes symbols local once nothing needs to look them up.
    pub hide: Option<Hide>,
    /// Pairs of a handle that no kernel names and the kernel to bind it to. A bare code object
    /// must have each handle; an object in a container that lacks one is not affected by it.
    pub bind: Vec<(Vec<u8>, Vec<u8>)>,
    /// The most inflated bytes that may be held at once, such as a library and a bundle in it.
    pub max_inflated: u64,
}

impl Default for PatchOptions {
    fn default() -> Self {
        Self {
            keep_metadata: false,
            hide: None,
            bind: Vec::new(),
            max_inflated: DEFAULT_MAX_INFLATED,
        }
    }
}

impl PatchOptions {
    pub(crate) fn validate(&self) -> Result<()> {
        let invalid = |text: String| Err(Error::new(ErrorKind::InvalidOption, text));
        if self.keep_metadata && self.hide.is_some() {
            return invalid("--keep-metadata and --hide exclude each other.".to_owned());
        }
        let mut pairs: Vec<_> = self.bind.iter().collect();
        pairs.sort();
        match pairs.windows(2).find(|two| two[0].0 == two[1].0 && two[0].1 != two[1].1) {
            Some(two) => invalid(format!("--bind gives handle {} two kernels.", Quoted(&two[0].0))),
            None => Ok(()),
        }
    }
}
