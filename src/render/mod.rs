//! One file for each output format. The C interface needs only two of them.

#[cfg(feature = "cli")]
pub(crate) mod dot;
pub(crate) mod json;
#[cfg(feature = "cli")]
pub(crate) mod junit;
#[cfg(feature = "cli")]
pub(crate) mod sarif;
pub(crate) mod summary;
#[cfg(feature = "cli")]
pub(crate) mod table;
pub(crate) mod text;
