//! Work on bytes that knows nothing of GPUs.

pub(crate) mod allowance;
pub(crate) mod budget;
pub(crate) mod compression;
pub(crate) mod context;
pub(crate) mod demangle;
pub(crate) mod fields;
pub(crate) mod hash_queue;
pub(crate) mod inflater;
pub(crate) mod limits;
pub(crate) mod list;
mod md5;
pub(crate) mod name;
pub(crate) mod name_set;
pub(crate) mod pages;
pub(crate) mod pattern;
pub(crate) mod pieces;
pub(crate) mod size;
pub(crate) mod slash_path;
pub(crate) mod temporary;
pub(crate) mod threads;
pub(crate) mod unpack;
pub(crate) mod unversioned;
pub(crate) mod wording;
