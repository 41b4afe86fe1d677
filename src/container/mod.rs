//! From a file's bytes to the code objects inside, and back.
//!
//! Each format has a file that implements `format::Format`, and `recognition` tells which one some
//! bytes have. `walk` goes through the tree that they make, and knows none of them by name.

mod archive;
mod bundle;
mod compressed;
mod entries;
mod format;
mod host;
mod offload_binary;
mod place;
mod recognition;
mod row;
mod splice;
mod walk;

pub(crate) use place::Place;
pub(crate) use recognition::{is_code_object, is_recognized, is_unloadable_object};
pub(crate) use walk::{Item, Site, read, rewrite};
