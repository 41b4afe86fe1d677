//! Reads as much of the instructions as it takes to follow addresses.

pub(crate) mod decode;
mod length;
pub(crate) mod pc_relative;
