//! What the walk needs of temporary files. `files/` provides them, and only to the runs over paths,
//! so the functions that take bytes touch no file.

use std::io::{self, Read};

pub(crate) trait TemporaryFiles: Sync {
    /// Copies a stream into a file without a name, and maps that. It fails only if the stream does.
    fn store(&self, stream: &mut dyn Read, size: Option<u64>) -> io::Result<Stored>;
}

pub(crate) enum Stored {
    Whole(Box<dyn MappedFile>),
    /// The file could not be made, filled or mapped.
    Failed {
        /// The bytes that have been taken from the stream.
        taken: Box<dyn Read>,
        /// A clause that names the folder and the error.
        cause: String,
    },
}

pub(crate) trait MappedFile: Send + Sync {
    fn bytes(&self) -> &[u8];

    /// That many bytes have been looked at. Now and then the file gives back its pages.
    fn passed(&self, count: usize);

    /// Whether the disk has failed, so that zeros have been read in place of the bytes.
    fn is_lost(&self) -> bool;
}
