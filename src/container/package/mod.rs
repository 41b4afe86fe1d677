//! Files that hold files. Nothing is unpacked to disk, and no link in them is followed.

pub(super) mod deb;
pub(super) mod foreign;
pub(super) mod stream;
pub(super) mod tar;
pub(super) mod zip;
