//! What a run may use, and the work that uses most: threads, the budget of memory, inflation,
//! temporary files and the queue of hashes. Nothing here knows of GPUs.

pub(crate) mod allowance;
pub(crate) mod budget;
pub(crate) mod compression;
pub(crate) mod context;
pub(crate) mod hash_queue;
pub(crate) mod inflater;
pub(crate) mod limits;
pub(crate) mod md5;
pub(crate) mod pages;
pub(crate) mod temporary;
pub(crate) mod threads;
pub(crate) mod unpack;
