//! From a file's bytes to the code objects inside, and back.
//!
//! Each format has a file that implements `format::Format`, and `recognition` tells which one some
//! bytes have. `walk` goes through the tree that they make, and knows none of them by name.

mod aks2;
mod archive;
mod bitcode;
mod bundle;
mod compressed;
mod data;
mod embedded;
mod entries;
mod file;
mod format;
mod found;
mod hashes;
mod host;
mod kpack;
mod member_queue;
mod offload_binary;
mod package;
mod place;
mod recognition;
mod sequence;
mod signature;
mod splice;
mod surroundings;
mod tensile;
mod walk;
mod walked;
mod watchers;

pub(crate) use aks2::NOUN as AOTRITON_STORE;
pub(crate) use file::{Input, read, rewrite};
pub(crate) use format::{BIND_AT_LINK_TIME, Fact, Label, Needs, Stub};
pub(crate) use found::{EXCLUDED, Found, Item, SkippedPart};
pub(crate) use hashes::{HashTime, PendingHash};
pub(crate) use kpack::archive::is_kpack;
pub(crate) use kpack::split::{Index, Located, LookUp, ObjectNames, Pattern, Split};
pub(crate) use place::Place;
pub(crate) use recognition::{MAGIC_LEN, is_code_object, is_recognized, is_unloadable_object};
pub(crate) use surroundings::{Compression, Host, Registered, Surroundings};
pub(crate) use tensile::{IndexedKernel, TensileIndex};
