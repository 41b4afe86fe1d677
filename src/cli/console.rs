//! Standard output and standard error. Unlike `println!`, nothing here panics on a closed pipe.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::path::Path;

use anstream::{AutoStream, ColorChoice};

use super::problem::Problem;
use crate::render::text;
use crate::report::Object;

#[derive(Clone, Copy)]
pub(super) enum Stream {
    Output,
    Error,
}

impl Stream {
    /// Without the line buffering of `io::stdout`.
    pub fn file(self) -> io::Result<File> {
        let descriptor = match self {
            Self::Output => io::stdout().as_fd().try_clone_to_owned(),
            Self::Error => io::stderr().as_fd().try_clone_to_owned(),
        };
        descriptor.map(File::from)
    }

    /// Writes a report. A reader that has left, as `head` does, is no failure and does not change
    /// the verdict.
    pub fn print(
        self,
        write: impl FnOnce(&mut (dyn Write + 'static)) -> io::Result<()>,
    ) -> Result<(), Problem> {
        let written = self.file().and_then(|file| {
            let mut out = BufWriter::with_capacity(1 << 16, file);
            write(&mut out).and_then(|()| out.flush())
        });
        match written {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(Problem::io(Path::new(""), "write the report", &error))
            }
            _ => Ok(()),
        }
    }

    /// As `print`, for text with colour. That goes where the stream or the user does not want it.
    pub fn print_styled(
        self,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Problem> {
        let choice = self.file().map_or(ColorChoice::Never, |file| AutoStream::choice(&file));
        self.print(|out| write(&mut AutoStream::new(out, choice)))
    }
}

pub(super) fn complain(problem: &Problem) {
    let _ = io::stderr().write_all(format!("kdbind: error: {problem}\n").as_bytes());
}

pub(super) fn warn(problem: &Problem) {
    let _ = io::stderr().write_all(format!("kdbind: warning: {problem}\n").as_bytes());
}

/// The warnings of a patch.
pub(super) fn warn_of<'o>(objects: impl Iterator<Item = &'o Object>) {
    let mut warned = objects.filter(|object| !object.findings.is_empty()).peekable();
    if warned.peek().is_some() {
        let _ = Stream::Error
            .print_styled(|out| warned.try_for_each(|object| text::findings(out, object)));
    }
}
