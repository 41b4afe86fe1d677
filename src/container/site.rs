//! Where a walk is.

use super::place::Place;
use crate::abi::Target;

#[derive(Clone, Default)]
pub(crate) struct Site {
    pub place: Place,
    /// The container from which a runtime picks one object for its GPU. Without one, the file or
    /// the package's member.
    pub choice: Place,
    /// The target that its entry's id gives.
    pub claim: Option<Target>,
    /// Nothing here can be patched.
    pub is_read_only: bool,
    pub(super) packages: usize,
    /// Containers that are no packages.
    pub(super) depth: usize,
    pub(super) is_decoded: bool,
}
