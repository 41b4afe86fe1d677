//! From the paths on the command line to the files to handle, each once and in a stable order.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hashbrown::HashMap;
use walkdir::WalkDir;

use super::contents::is_standard_stream;
use super::output::is_draft;
use super::problem::Problem;

pub(super) struct InputFile {
    pub path: PathBuf,
    /// For a file that a walk found, its path within the directory. Such a file may be skipped.
    pub within: Option<PathBuf>,
}

impl InputFile {
    pub fn is_named(&self) -> bool {
        self.within.is_none()
    }
}

/// When two paths count as one file.
#[derive(Clone, Copy)]
pub(super) enum Sameness {
    /// They lead to the same bytes.
    Contents,
    /// They lead to the same directory entry. A patch breaks hard links, so each needs its own.
    Entry,
}

#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Inode(u64, u64),
    Path(PathBuf),
}

#[derive(Default)]
pub(super) struct Inputs {
    pub files: Vec<InputFile>,
    pub problems: Vec<Problem>,
    /// Symbolic links, pipes, sockets and devices that a walk met.
    pub skipped: usize,
    pub bytes: u64,
    seen: HashMap<Identity, usize>,
}

impl Inputs {
    pub fn find(paths: &[PathBuf], sameness: Sameness) -> Self {
        let mut inputs = Self::default();
        for path in paths {
            if let Err(error) = inputs.add_named(path, sameness, paths.len() == 1) {
                inputs.problems.push(Problem::io(path, "read it", &error));
            }
        }
        inputs
    }

    fn add_named(&mut self, path: &Path, sameness: Sameness, is_alone: bool) -> io::Result<()> {
        let file = InputFile { path: path.to_owned(), within: None };
        if is_standard_stream(path) {
            self.add(file, Identity::Path(path.to_owned()));
            return Ok(());
        }
        let metadata = fs::metadata(path)?;
        // A pipe has no real path.
        let real = (!is_alone).then(|| fs::canonicalize(path).ok()).flatten();
        let real = real.unwrap_or_else(|| path.to_owned());
        if metadata.is_dir() {
            self.walk(path, &real, sameness);
        } else {
            self.bytes += metadata.len();
            self.add(file, identity(sameness, &metadata, real));
        }
        Ok(())
    }

    fn walk(&mut self, root: &Path, real_root: &Path, sameness: Sameness) {
        for entry in WalkDir::new(root).min_depth(1).sort_by_file_name() {
            match entry.and_then(|entry| Ok((entry.metadata()?, entry.into_path()))) {
                Ok((metadata, path)) if metadata.is_dir() || is_draft(&path) => {}
                Ok((metadata, _)) if !metadata.is_file() => self.skipped += 1,
                Ok((metadata, path)) => {
                    let within = path.strip_prefix(root).unwrap_or(&path).to_owned();
                    let identity = identity(sameness, &metadata, real_root.join(&within));
                    self.bytes += metadata.len();
                    self.add(InputFile { path, within: Some(within) }, identity);
                }
                Err(error) => {
                    let path = error.path().unwrap_or(root).to_owned();
                    // Files come and go in a tree that is being built.
                    match error.into_io_error() {
                        Some(error) if error.kind() != io::ErrorKind::NotFound => {
                            self.problems.push(Problem::io(&path, "read it", &error))
                        }
                        _ => {}
                    }
                }
            }
        }
    }

    fn add(&mut self, file: InputFile, identity: Identity) {
        let index = *self.seen.entry(identity).or_insert(self.files.len());
        match self.files.get_mut(index) {
            None => self.files.push(file),
            Some(earlier) if file.is_named() => earlier.within = None,
            Some(_) => {}
        }
    }
}

fn identity(sameness: Sameness, metadata: &Metadata, real: PathBuf) -> Identity {
    match sameness {
        Sameness::Contents => Identity::Inode(metadata.dev(), metadata.ino()),
        Sameness::Entry => Identity::Path(real),
    }
}
