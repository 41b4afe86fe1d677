//! Turns reports into text. The C interface needs only JSON and the text of findings.

pub(crate) mod json;

pub(crate) mod text;

#[cfg(feature = "cli")]
mod advice;
#[cfg(feature = "cli")]
pub(crate) mod baseline;
#[cfg(feature = "cli")]
mod change_groups;
#[cfg(feature = "cli")]
pub(crate) mod changes;
#[cfg(feature = "cli")]
pub(crate) mod ci_guard;
#[cfg(feature = "cli")]
pub(crate) mod comment;
#[cfg(feature = "cli")]
mod coverage;
#[cfg(feature = "cli")]
pub(crate) mod doctor;
#[cfg(feature = "cli")]
pub(crate) mod doctor_json;
#[cfg(feature = "cli")]
pub(crate) mod dot;
#[cfg(feature = "cli")]
mod handle_changes;
#[cfg(feature = "cli")]
pub(crate) mod junit;
#[cfg(feature = "cli")]
pub(crate) mod kernel_details;
#[cfg(feature = "cli")]
pub(crate) mod kernels;
#[cfg(feature = "cli")]
mod names;
#[cfg(feature = "cli")]
pub(crate) mod overview;
#[cfg(feature = "cli")]
pub(crate) mod page;
#[cfg(feature = "cli")]
pub(crate) mod sarif;
#[cfg(feature = "cli")]
mod table;
#[cfg(feature = "cli")]
pub(crate) mod tree;
#[cfg(feature = "cli")]
mod worst;
#[cfg(feature = "cli")]
pub(crate) mod wrap;
