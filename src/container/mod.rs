//! From a file's bytes to the code objects inside, and back.
//!
//! Each of the `formats` implements `format::Format`, and `recognition` tells which one some bytes
//! have. `walk` goes through the tree that they make, and knows none of them by name.

mod file;
mod format;
mod formats;
mod found;
mod hashes;
mod linkage;
mod member_queue;
mod place;
mod recognition;
mod surroundings;
mod walk;
mod walked;
mod watchers;

pub(crate) use file::{Input, read, rewrite};
pub(crate) use format::{BIND_AT_LINK_TIME, Fact, Label, Needs, SkipReason, Stub};
pub(crate) use formats::aks2::NOUN as AOTRITON_STORE;
pub(crate) use formats::kpack::archive::is_kpack;
pub(crate) use formats::kpack::split::{Index, Pattern, Split};
#[cfg(feature = "cli")]
pub(crate) use formats::offload::repack;
#[cfg(feature = "cli")]
pub(crate) use formats::package::{record, zip_writer};
pub(crate) use formats::tensile::{IndexedKernel, TensileIndex};
pub(crate) use found::{Found, Item, SkippedPart};
pub(crate) use hashes::{HashTime, PendingHash};
pub(crate) use linkage::{Linkage, LoaderRole, Platform, SearchPath, WantedSymbol};
pub(crate) use place::Place;
pub(crate) use recognition::{
    MAGIC_LEN, is_code_object, is_recognized, is_unloadable_object, role_of_elf,
};
pub(crate) use surroundings::{Compression, Host, Registered, Surroundings};
