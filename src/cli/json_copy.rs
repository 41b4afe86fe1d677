//! The hidden flag through which the Python package gets a report twice from one run: as JSON in a
//! file, and for people on standard output.
//!
//! The package ships with the program, so the flag is no promise to users.

use std::fs::OpenOptions;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use clap::Args;

use crate::diagnostic::{Error, Result};

#[derive(Args)]
pub(super) struct JsonCopy {
    /// A file that exists, and to which the report is appended.
    #[arg(long, hide = true)]
    json_copy: Option<PathBuf>,
}

impl JsonCopy {
    pub fn write(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let Some(path) = &self.json_copy else { return Ok(()) };
        let written = OpenOptions::new().append(true).open(path).and_then(|file| {
            let mut out = BufWriter::new(file);
            write(&mut out)?;
            out.flush()
        });
        written.map_err(|error| Error::io(path, "write the report to it", &error))
    }
}
