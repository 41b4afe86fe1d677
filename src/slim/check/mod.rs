//! Compares a result with its original before it is written.
//!
//! It shares no code with the writers, so that one mistake cannot both make a wrong file and pass it. Only the
//! model of what HIP picks is the same, since there is just one.

mod findings;
mod host;
mod picks;
mod refusal;

pub(super) use findings::{Counts, same_findings};
pub(super) use host::same_host;
pub(super) use picks::Picker;
