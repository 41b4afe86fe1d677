//! The standard streams, as plain files without the buffers of `std::io`.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;

/// Whether a path is `-`, which stands for standard input or output.
pub(crate) fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub(crate) fn input() -> io::Result<File> {
    io::stdin().as_fd().try_clone_to_owned().map(File::from)
}

pub(crate) fn output() -> io::Result<File> {
    io::stdout().as_fd().try_clone_to_owned().map(File::from)
}

pub(crate) fn error() -> io::Result<File> {
    io::stderr().as_fd().try_clone_to_owned().map(File::from)
}
