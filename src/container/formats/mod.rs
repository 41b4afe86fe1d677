//! The formats of containers. Each implements `Format`, and none of them calls the walk.
//!
//! `entries` and `splice` are what they share to read a table of entries and to rebuild it.

pub(super) mod aks2;
pub(super) mod archive;
pub(super) mod data;
mod entries;
pub(super) mod host;
pub(super) mod kpack;
pub(super) mod offload;
pub(super) mod package;
mod python;
mod splice;
pub(super) mod tensile;
