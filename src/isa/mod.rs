//! Reads as much of the instructions as it takes to follow addresses and to count registers.

pub(crate) mod decode;
mod encoding;
mod fields;
mod length;
pub(crate) mod pc_relative;
pub(crate) mod scalar_writes;
pub(crate) mod vector_registers;

pub(crate) use encoding::is_known;
