//! Standard output and standard error. Unlike `println!`, nothing here panics on a closed pipe.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::AsFd;
use std::path::Path;

use super::Problem;
use crate::report::{Object, text};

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

    /// Writes a report; `write` is told whether to use colour. A reader that has left, as `head`
    /// does, is no failure and does not change the verdict.
    pub fn print(
        self,
        write: impl FnOnce(&mut dyn Write, bool) -> io::Result<()>,
    ) -> Result<(), Problem> {
        let written: io::Result<()> = self.file().and_then(|file| {
            let colour: bool = file.is_terminal()
                && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
                && std::env::var_os("TERM").is_none_or(|terminal| terminal != "dumb");
            let mut out: BufWriter<File> = BufWriter::with_capacity(1 << 16, file);
            write(&mut out, colour).and_then(|()| out.flush())
        });
        match written {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(Problem::io(Path::new(""), "write the report", &error))
            }
            _ => Ok(()),
        }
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
            .print(|out, colour| warned.try_for_each(|object| text::findings(out, object, colour)));
    }
}
