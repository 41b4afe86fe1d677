//! Files that hold files. Nothing is unpacked to disk, and no symbolic link in them is followed.

pub(super) mod compressed_file;
pub(super) mod deb;
pub(super) mod foreign;
pub(super) mod rpm;
pub(super) mod stream;
pub(super) mod tar;
mod tar_stream;
pub(super) mod zip;
