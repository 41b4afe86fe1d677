//! Reads fields out of bytes, and edits bytes without copying them.

pub(crate) mod fields;
pub(crate) mod pieces;
