//! What more than one command needs to know of a loaded object.

pub(crate) mod comparison;
pub(crate) mod exposure;
pub(crate) mod graph;
pub(crate) mod handle_claims;
pub(crate) mod handle_state;
pub(crate) mod occupancy;
pub(crate) mod pairing;
pub(crate) mod requirements;
pub(crate) mod selection;
pub(crate) mod source_lines;
pub(crate) mod usage;
