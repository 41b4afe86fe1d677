//! The formats of `inspect`, besides JSON.

mod coverage;
pub(crate) mod dot;
mod enqueue_tree;
pub(crate) mod kernel_details;
pub(crate) mod kernels;
pub(crate) mod overview;
