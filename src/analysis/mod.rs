//! What follows from loaded objects, before any command judges or changes them.

mod blocks;
mod changeable;
pub(crate) mod code_identity;
pub(crate) mod comparison;
pub(crate) mod graph;
pub(crate) mod handle_claims;
pub(crate) mod handle_list;
pub(crate) mod handle_state;
pub(crate) mod kernel_list;
pub(crate) mod memory;
pub(crate) mod occupancy;
pub(crate) mod pairing;
pub(crate) mod requirements;
pub(crate) mod selection;
mod slid_tables;
pub(crate) mod source_lines;
pub(crate) mod usage;
