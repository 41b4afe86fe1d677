//! Files that hold files. No member is written under its name, and no symbolic link is followed.

pub(super) mod compressed_file;
pub(super) mod deb;
pub(super) mod foreign;
mod parallel_xz;
pub(super) mod rpm;
pub(super) mod stream;
pub(super) mod tar;
mod tar_stream;
pub(super) mod zip;
