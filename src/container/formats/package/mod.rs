//! Files that hold files. No member is written under its name, and no symbolic link is followed.

mod bzip2_streams;
pub(in crate::container) mod compressed_file;
pub(in crate::container) mod deb;
pub(in crate::container) mod foreign;
mod parallel_xz;
pub(crate) mod record;
pub(in crate::container) mod rpm;
mod rpm_header;
pub(in crate::container) mod stream;
pub(in crate::container) mod tar;
mod tar_end;
pub(in crate::container) mod tar_header;
mod tar_stream;
pub(in crate::container) mod zip;
pub(crate) mod zip_writer;
mod zstd_frames;
