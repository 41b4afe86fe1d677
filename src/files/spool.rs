//! A temporary file that is written and then read like an input, so that its size takes no memory.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Seek, Write};
use std::os::unix::fs::PermissionsExt;

use super::contents::Contents;
use crate::bytes::pieces::Pieces;
use crate::diagnostic::{Error, Result};
use crate::resources::context::Watcher;

/// So many bytes are copied before their pages can be given back.
pub(crate) const STEP: usize = 4 << 20;

pub(crate) struct Spool {
    file: BufWriter<File>,
    len: usize,
}

impl Spool {
    pub fn new() -> Result<Self> {
        let file = tempfile::tempfile().map_err(Self::failure)?;
        Ok(Self { file: BufWriter::with_capacity(1 << 16, file), len: 0 })
    }

    pub fn failure(error: io::Error) -> Error {
        let error =
            io::Error::new(error.kind(), format!("{error}; TMPDIR can name another folder"));
        Error::io(&tempfile::env::temp_dir(), "write a temporary file there", &error)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// `sources` are the files that the bytes borrow from.
    pub fn append(&mut self, bytes: &Pieces, sources: &[&dyn Watcher]) -> Result<()> {
        for step in bytes.slices().flat_map(|slice| slice.chunks(STEP)) {
            self.write_all(step).map_err(Self::failure)?;
            sources.iter().for_each(|source| source.passed(step.len()));
        }
        Ok(())
    }

    /// A copy of the result gets the `mode`.
    pub fn finish(self, mode: u32) -> Result<Contents<'static>> {
        let rewind = || {
            let mut file = self.file.into_inner().map_err(io::IntoInnerError::into_error)?;
            file.set_permissions(Permissions::from_mode(mode & 0o777))?;
            file.rewind().map(|()| file)
        };
        Contents::of(&tempfile::env::temp_dir(), Ok(rewind().map_err(Self::failure)?), &())
    }
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file.write(bytes)?;
        self.len += written;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
