//! What `patch`, `verify`, `inspect` and `diff` find, as plain data.

mod describe;
mod difference;
mod fingerprint;
mod kernels;
mod measure;
mod model;

pub use difference::{Change, ChangeKind, Difference, FieldChange, FileChange, TargetChange};
pub(crate) use fingerprint::Fingerprints;
pub(crate) use kernels::kernels;
pub(crate) use measure::{Gate, MEASURES, Measure};
pub(crate) use model::{Extent, Skipped};
pub use model::{Finding, Handle, HandleState, Kernel, Object, Report};
