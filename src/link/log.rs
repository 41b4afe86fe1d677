//! `KDBIND_LOG`: proof that a link went through the wrapper.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::messages::Messages;
use crate::diagnostic::Error;
use crate::text::name::printable_path;

#[derive(Clone, Copy)]
pub(super) enum Outcome {
    /// That many handles.
    Bound(usize),
    /// A code object with nothing to bind.
    Unchanged,
    /// No freshly linked code object.
    Passed,
    /// The output may be a code object, and kdbind could not get at it.
    Missed,
    Failed,
    LinkerFailed,
}

/// Appends one line: outcome, handles, output and linker, with tabs between them.
pub(super) fn append(
    outcome: Outcome,
    output: Option<&Path>,
    linker: &Path,
    messages: &dyn Messages,
) {
    let Some(log) = std::env::var_os("KDBIND_LOG").filter(|log| !log.is_empty()).map(PathBuf::from)
    else {
        return;
    };
    let (word, handles) = match outcome {
        Outcome::Bound(handles) => ("bound", handles),
        Outcome::Unchanged => ("unchanged", 0),
        Outcome::Passed => ("passed", 0),
        Outcome::Missed => ("missed", 0),
        Outcome::Failed => ("failed", 0),
        Outcome::LinkerFailed => ("linker-failed", 0),
    };
    let output = output
        .filter(|&path| path != Path::new("-"))
        .and_then(|path| std::path::absolute(path).ok());
    let output = output.map_or_else(|| "-".to_owned(), |path| printable_path(&path));
    let line = format!("{word}\t{handles}\t{output}\t{}\n", printable_path(linker));
    // One write to a file that is open for appending does not mix with those of other links.
    let written = OpenOptions::new()
        .append(true)
        .create(true)
        .open(&log)
        .and_then(|mut file| file.write_all(line.as_bytes()));
    if let Err(error) = written {
        messages.warning(&Error::io(&log, "append to KDBIND_LOG", &error));
    }
}
