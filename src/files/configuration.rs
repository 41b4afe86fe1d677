//! Finds the files in which a project may keep its settings.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use crate::diagnostic::{Error, Result};

/// A folder that has one of these is the root of a repository.
const MARKS_OF_A_REPOSITORY: [&str; 4] = [".git", ".hg", ".jj", ".svn"];

/// The current directory, or a folder above it.
pub(crate) struct SearchedFolder {
    /// It is empty for the current directory, and else made of `..`.
    pub path: PathBuf,
    /// It is the current directory, or lies in the same repository. A file in any other folder may be
    /// anybody's, as in `/tmp`.
    pub is_of_project: bool,
}

/// The folders from the current directory up to the root of its repository, or else of the file system.
/// Above a submodule they go on, since its user may expect the settings of the project around it.
pub(crate) fn folders_to_search() -> Vec<SearchedFolder> {
    let depth = std::env::current_dir().map_or(1, |here| here.ancestors().count());
    let mut folders = Vec::new();
    let mut path = PathBuf::new();
    let mut height_of_root = None;
    for height in 0..depth {
        folders.push(SearchedFolder { path: path.clone(), is_of_project: false });
        if MARKS_OF_A_REPOSITORY.iter().any(|mark| path.join(mark).exists()) {
            height_of_root.get_or_insert(height);
            if !path.join(".git").is_file() {
                break;
            }
        }
        path.push("..");
    }
    for folder in &mut folders[..=height_of_root.unwrap_or(0)] {
        folder.is_of_project = true;
    }
    folders
}

/// A link that leads nowhere counts, so that reading it fails and the run does not go on without its
/// gates.
pub(crate) fn is_present(path: &Path) -> bool {
    !path.symlink_metadata().is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
}

/// Fails if a folder has a file that was meant to have this name, and has other letter case or a dot in front.
pub(crate) fn ensure_not_misnamed(folder: &Path, name: &str) -> Result<()> {
    for entry in fs::read_dir(Path::new(".").join(folder)).into_iter().flatten().flatten() {
        let found = entry.file_name();
        let is_alike = |found: &str| found.trim_start_matches('.').eq_ignore_ascii_case(name);
        if found != name && found.to_str().is_some_and(is_alike) {
            let text = format!(
                "kdbind does not read this file. Rename it to {name}, or name it with --config."
            );
            return Err(Error::unusable(&folder.join(found), text));
        }
    }
    Ok(())
}
