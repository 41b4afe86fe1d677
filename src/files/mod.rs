//! Finding, mapping and safely writing files. All that is particular to Linux is here or in `link/`.

pub(crate) mod configuration;
pub(crate) mod contents;
pub(crate) mod discovery;
pub(crate) mod identity;
mod leads;
mod links;
pub(crate) mod mapping;
pub(crate) mod standard;
mod temporary;

#[cfg(feature = "cli")]
pub(crate) mod folder;
#[cfg(feature = "cli")]
pub(crate) mod heap;
#[cfg(feature = "cli")]
pub(crate) mod output;
#[cfg(feature = "cli")]
pub(crate) mod patch_lock;
#[cfg(feature = "cli")]
pub(crate) mod spool;
