//! The files that a split library's search paths lead to.
//!
//! Those paths come from a file, so they may lead to nothing but a regular file that starts as a
//! kpack archive.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use super::contents::read_start;
use crate::container::{self, Pattern};
use crate::diagnostic::{Error, Result};
use crate::text::name::printable_path;

/// A regular file that is not empty.
pub(super) struct Lead {
    /// The path from the library's folder, as the library spells it.
    pub path: PathBuf,
    /// That folder and that path together.
    pub reached_as: String,
    /// The path without any symbolic link.
    pub real: PathBuf,
    pub metadata: Metadata,
}

/// What is not there leads nowhere. What is there but cannot be looked at is an error, since it would
/// otherwise count as absent.
pub(super) fn to_archives(library: &Path, pattern: &Pattern) -> Vec<Result<Lead>> {
    let folder = library.parent().unwrap_or(library);
    let paths = match candidates(folder, pattern) {
        Ok(paths) => paths,
        Err(error) => return vec![Err(error)],
    };
    let mut leads = Vec::new();
    for path in paths.into_iter().filter(|path| pattern.matches(path).is_some()) {
        let whole = folder.join(&path);
        match fs::canonicalize(&whole).and_then(|real| Ok((fs::metadata(&real)?, real))) {
            // The files of /proc have no size, and reading one can block.
            Ok((metadata, _)) if !metadata.is_file() || metadata.len() == 0 => {}
            Ok((metadata, real)) => {
                leads.push(Ok(Lead {
                    path: path.into(),
                    reached_as: printable_path(&whole),
                    real,
                    metadata,
                }));
            }
            Err(error) if is_refusal(&error) => {
                leads.push(Err(Error::io(&whole, "read it", &error)))
            }
            Err(_) => {}
        }
    }
    leads
}

/// A file that cannot be opened may be one. Reading it as an input then reports why it cannot.
pub(super) fn may_be_archive(path: &Path) -> bool {
    read_start(path, 8).is_none_or(|start| container::is_kpack(&start))
}

/// The pattern, with each name of the right folder in place of the name that has the placeholder.
fn candidates(folder: &Path, Pattern(pattern): &Pattern) -> Result<Vec<String>> {
    let Some(at) = pattern.find(Pattern::PLACEHOLDER) else { return Ok(vec![pattern.clone()]) };
    let before = &pattern[..pattern[..at].rfind('/').map_or(0, |slash| slash + 1)];
    let after = pattern[at..].find('/').map_or("", |slash| &pattern[at + slash..]);
    let entries = match fs::read_dir(folder.join(before)) {
        Ok(entries) => entries,
        Err(error) if is_refusal(&error) => {
            return Err(Error::io(&folder.join(before), "read it", &error));
        }
        Err(_) => return Ok(Vec::new()),
    };
    let mut paths = Vec::new();
    for entry in entries.flatten() {
        if let Some(name) = entry.file_name().to_str() {
            paths.push(format!("{before}{name}{after}"));
        }
    }
    paths.sort();
    Ok(paths)
}

/// Whether the machine has refused to look, as opposed to the path naming nothing.
fn is_refusal(error: &io::Error) -> bool {
    use io::ErrorKind::{InvalidFilename, InvalidInput, NotADirectory, NotFound};
    let names_nothing =
        matches!(error.kind(), NotFound | NotADirectory | InvalidFilename | InvalidInput);
    !names_nothing && error.raw_os_error() != Some(libc::ELOOP)
}
