//! Standard output and standard error. Unlike `println!`, nothing here panics on a closed pipe.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};

use anstream::{AutoStream, ColorChoice};

use crate::diagnostic::{Error, ErrorKind, Result};
use crate::files::standard;
use crate::link::Messages;
use crate::render::findings;
use crate::render::toolkit::ci_guard::CiGuard;
use crate::render::toolkit::page::Medium;
use crate::render::toolkit::wrap::Wrapping;
use crate::report::{Run, Skipped};

#[derive(Clone, Copy)]
pub(super) enum Stream {
    Output,
    Error,
}

impl Stream {
    fn file(self) -> io::Result<File> {
        match self {
            Self::Output => standard::output(),
            Self::Error => standard::error(),
        }
    }

    /// Writes a report. A reader that has left, as `head` does, is no failure and does not change
    /// the verdict.
    pub fn print(
        self,
        write: impl FnOnce(&mut (dyn Write + 'static)) -> io::Result<()>,
    ) -> Result<()> {
        let written = self.file().and_then(|file| {
            let mut out = BufWriter::with_capacity(1 << 16, CiGuard::new(file));
            write(&mut out).and_then(|()| out.flush())
        });
        match written {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(Error::new(ErrorKind::Io, format!("cannot write the report: {error}")))
            }
            _ => Ok(()),
        }
    }

    /// Where text goes.
    pub fn medium(self) -> Medium {
        let Some(file) = self.file().ok().filter(IsTerminal::is_terminal) else {
            return Medium::Pipe;
        };
        if let Some((width, _)) = terminal_size::terminal_size_of(&file) {
            return Medium::Terminal(width.0.into());
        }
        let columns = std::env::var("COLUMNS").unwrap_or_default();
        Medium::Terminal(columns.parse().unwrap_or(80))
    }

    /// As `print`, for text with colour. The colour is taken out where the stream or the user does not want it.
    /// On a terminal, lines are broken between words.
    pub fn print_styled(self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let choice = self.file().map_or(ColorChoice::Never, |file| AutoStream::choice(&file));
        self.print(|out| self.wrap(&mut AutoStream::new(out, choice), write))
    }

    /// As `print_styled`, for text that has no colour to take out.
    pub fn print_wrapped(self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        self.print(|out| self.wrap(out, write))
    }

    fn wrap(
        self,
        out: &mut dyn Write,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let Medium::Terminal(width) = self.medium() else { return write(out) };
        let mut wrapping = Wrapping::new(out, width);
        write(&mut wrapping)?;
        wrapping.flush()
    }
}

pub(super) fn complain(error: &Error) {
    tell(&format!("kdbind: error: {error}\n"));
}

pub(super) fn warn(warning: &Error) {
    tell(&format!("kdbind: warning: {warning}\n"));
}

fn tell(message: &str) {
    let _ = Stream::Error.wrap(&mut io::stderr().lock(), |out| out.write_all(message.as_bytes()));
}

/// Prints the failures of a run, and its warnings as a whole.
pub(super) fn tell_of_failures(run: &Run) {
    run.failures.iter().for_each(complain);
    run.warnings.iter().for_each(warn);
}

/// Prints those and the findings too, for a command whose report is about something else.
pub(super) fn tell_of_all(run: &Run) {
    run.failures.iter().for_each(complain);
    tell_of_links(run.skipped_to_name());
    if run.findings().next().is_some() {
        let _ = Stream::Error.print_styled(|out| findings::write(out, run.objects()));
    }
    run.warnings.iter().for_each(warn);
}

pub(super) fn tell_of_links<'s>(links: impl IntoIterator<Item = &'s Skipped>) {
    links.into_iter().for_each(|link| tell(&format!("kdbind: warning: {link}\n")));
}

/// Standard error, as the linker wrapper sees it.
pub(super) struct Console;

impl Messages for Console {
    fn error(&self, error: &Error) {
        complain(error);
    }

    fn warning(&self, warning: &Error) {
        warn(warning);
    }

    fn findings(&self, run: &Run) {
        tell_of_all(run);
    }
}
