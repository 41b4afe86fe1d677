//! What can be wrong with a file or a call.

mod catalog;
mod error;
mod explanation;
mod fault;
mod rule;
mod symptoms;

pub(crate) use catalog::Rule;
pub(crate) use error::Result;
pub use error::{Error, ErrorKind};
pub(crate) use fault::{Fault, Subject, Unread, fault};
pub use rule::Severity;
pub(crate) use rule::{Blocks, RuleText};
pub(crate) use symptoms::Symptom;
