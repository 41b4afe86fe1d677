//! Standard output and standard error. Unlike `println!`, nothing here panics on a closed pipe.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::AsFd;
use std::path::Path;

use anstream::{AutoStream, ColorChoice};

use super::problem::Problem;
use crate::render::page::Medium;
use crate::render::summary::Summary;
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

    /// Where text goes.
    pub fn medium(self) -> Medium {
        let Some(file) = self.file().ok().filter(IsTerminal::is_terminal) else {
            return Medium::Pipe;
        };
        let told = || std::env::var("COLUMNS").ok()?.parse().ok();
        let measured = terminal_size::terminal_size_of(&file).map(|(width, _)| width.0.into());
        Medium::Terminal(measured.or_else(told).unwrap_or(80))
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

/// Beside a report for a program, the list goes to standard error.
pub(super) fn list_skipped(summary: &Summary, is_text: bool) -> Result<(), Problem> {
    if is_text { Stream::Output } else { Stream::Error }.print(|out| text::skipped(out, summary))
}

/// The warnings of a command whose report is about something else.
pub(super) fn warn_of<'o>(objects: impl Iterator<Item = &'o Object>) {
    let mut warned = objects.filter(|object| !object.findings.is_empty()).peekable();
    if warned.peek().is_some() {
        let _ = Stream::Error.print_styled(|out| text::findings(out, warned));
    }
}
