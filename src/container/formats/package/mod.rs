//! Files that hold files. No member is written under its name, and no symbolic link is followed.

pub(in crate::container) mod compressed_file;
pub(in crate::container) mod deb;
pub(in crate::container) mod foreign;
mod parallel_xz;
pub(in crate::container) mod rpm;
pub(in crate::container) mod stream;
pub(in crate::container) mod tar;
mod tar_stream;
pub(in crate::container) mod zip;
