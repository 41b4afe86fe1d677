//! What `patch`, `verify` and `inspect` find, as plain data.

mod describe;
mod model;

pub(crate) use model::Skipped;
pub use model::{Finding, Handle, HandleState, Kernel, Object, Report};
