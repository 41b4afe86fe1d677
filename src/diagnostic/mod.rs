//! What can be wrong with a file or a call.

mod catalog;
mod error;
mod explanation;
mod fault;
mod rule;
mod source;
mod subject;
mod symptoms;

pub(crate) use catalog::Rule;
pub use error::{Error, ErrorKind};
pub(crate) use error::{NoCode, Result};
pub(crate) use fault::{Fault, Unread, fault};
pub use rule::Severity;
pub(crate) use rule::{Blocks, RuleText};
pub use source::Source;
pub(crate) use subject::{OtherMode, Subject};
pub(crate) use symptoms::Symptom;
