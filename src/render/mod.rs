//! Turns reports into text. Each command has a folder, and `toolkit` has the tables and pages that
//! they share. The C interface needs only JSON and the text of `verify`.

pub(crate) mod findings;
pub(crate) mod json;
mod totals;
pub(crate) mod verify;

#[cfg(feature = "cli")]
pub(crate) mod diff;
#[cfg(feature = "cli")]
pub(crate) mod inspect;
#[cfg(feature = "cli")]
pub(crate) mod patch;
#[cfg(feature = "cli")]
pub(crate) mod toolkit;
