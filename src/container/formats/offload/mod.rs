//! The containers that LLVM makes for offloading, and the search for them in other data.

pub(in crate::container) mod bitcode;
pub(in crate::container) mod bundle;
mod compressed;
pub(in crate::container) mod embedded;
mod offload_binary;
#[cfg(feature = "cli")]
pub(crate) mod repack;
pub(in crate::container) mod sequence;
pub(in crate::container) mod signature;
