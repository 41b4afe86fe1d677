//! From the paths on the command line to the files to handle, each once and in a stable order.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use hashbrown::{HashMap, HashSet};
use walkdir::WalkDir;

use super::contents::is_standard_stream;
use super::identity::Inode;
use super::output::is_draft;
use super::problem::Problem;
use crate::bytes::name::printable_path;
use crate::report::Skipped;

#[derive(Clone)]
pub(super) struct InputFile {
    pub path: PathBuf,
    pub origin: Origin,
    /// The PATHs that lead to it, by their positions.
    pub roots: Vec<usize>,
}

#[derive(Clone)]
pub(super) enum Origin {
    Named,
    /// With its path within the directory. Such a file may be skipped.
    Walked(PathBuf),
    /// The other tree has a file at this path within it, and the walk found none.
    Expected(PathBuf),
    /// A kpack archive that only a library leads to, with its path from the library's folder.
    Led(Box<InputFile>, PathBuf),
}

impl InputFile {
    pub fn is_named(&self) -> bool {
        match &self.origin {
            Origin::Named => true,
            Origin::Walked(_) | Origin::Expected(_) => false,
            Origin::Led(library, _) => library.is_named(),
        }
    }

    fn within(&self) -> Option<&Path> {
        match &self.origin {
            Origin::Walked(within) | Origin::Expected(within) => Some(within),
            Origin::Named | Origin::Led(..) => None,
        }
    }

    /// As `FileReport::within`.
    pub fn within_root(&self) -> String {
        if is_standard_stream(&self.path) { String::new() } else { printable_path(self.relative()) }
    }

    fn relative(&self) -> &Path {
        self.within().or(self.path.file_name().map(Path::new)).unwrap_or(&self.path)
    }

    /// The file that goes with it.
    pub fn twin(&self, other: Other) -> PathBuf {
        match (&self.origin, other) {
            (Origin::Led(library, path), _) => library.twin(other).with_file_name(path),
            (_, Other::Tree(tree)) => tree.join(self.relative()),
            (_, Other::File(file)) => file.to_owned(),
        }
    }
}

/// What the inputs are compared with.
#[derive(Clone, Copy)]
pub(super) enum Other<'p> {
    File(&'p Path),
    Tree(&'p Path),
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
    Inode(Inode),
    Path(PathBuf),
}

#[derive(Default)]
pub(super) struct Inputs {
    pub files: Vec<InputFile>,
    pub problems: Vec<Problem>,
    /// Symbolic links, pipes, sockets and devices that a walk met.
    pub skipped: Vec<Skipped>,
    pub bytes: u64,
    pub roots: Vec<PathBuf>,
    pub inodes: HashSet<Inode>,
    seen: HashMap<Identity, usize>,
}

impl Inputs {
    pub fn find(paths: &[PathBuf], sameness: Sameness) -> Self {
        let mut inputs = Self::default();
        for path in paths {
            if let Err(error) = inputs.add_named(path, sameness, paths.len() == 1) {
                inputs.problems.push(Problem::io(path, "read it", &error));
            }
            inputs.roots.push(path.clone());
        }
        inputs
    }

    /// Adds the files that only `tree` has, as files of the first directory.
    pub fn expect_twins(&mut self, tree: &Path) {
        let Some(root) = self.roots.iter().position(|path| path.is_dir()) else { return };
        let paired: HashSet<_> =
            self.files.iter().map(|file| file.twin(Other::Tree(tree))).collect();
        let others = Self::find(&[tree.to_owned()], Sameness::Entry);
        self.problems.extend(others.problems);
        for other in others.files.iter().filter(|other| !paired.contains(&other.path)) {
            self.files.extend(other.within().map(|within| InputFile {
                path: self.roots[root].join(within),
                origin: Origin::Expected(within.to_owned()),
                roots: vec![root],
            }));
        }
    }

    fn add_named(&mut self, path: &Path, sameness: Sameness, is_alone: bool) -> io::Result<()> {
        if is_standard_stream(path) {
            self.add(path.to_owned(), Origin::Named, Identity::Path(path.to_owned()));
            return Ok(());
        }
        let metadata = fs::metadata(path)?;
        // A pipe has no real path.
        let real = (!is_alone).then(|| fs::canonicalize(path).ok()).flatten();
        let real = real.unwrap_or_else(|| path.to_owned());
        if metadata.is_dir() {
            self.walk(path, &real, sameness);
        } else {
            let identity = self.count(sameness, &metadata, real);
            self.add(path.to_owned(), Origin::Named, identity);
        }
        Ok(())
    }

    fn walk(&mut self, root: &Path, real_root: &Path, sameness: Sameness) {
        for entry in WalkDir::new(root).min_depth(1).sort_by_file_name() {
            match entry.and_then(|entry| Ok((entry.metadata()?, entry.into_path()))) {
                Ok((metadata, path)) if metadata.is_dir() || is_draft(&path) => {}
                Ok((metadata, path)) if !metadata.is_file() => {
                    let reason = match metadata.is_symlink() {
                        true => "a symbolic link",
                        false => "a pipe, socket or device",
                    };
                    self.skipped
                        .push(Skipped { path: printable_path(&path), reason: reason.into() });
                }
                Ok((metadata, path)) => {
                    let within = path.strip_prefix(root).unwrap_or(&path).to_owned();
                    let identity = self.count(sameness, &metadata, real_root.join(&within));
                    self.add(path, Origin::Walked(within), identity);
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

    fn add(&mut self, path: PathBuf, origin: Origin, identity: Identity) {
        let (index, root) =
            (*self.seen.entry(identity).or_insert(self.files.len()), self.roots.len());
        let Some(earlier) = self.files.get_mut(index) else {
            return self.files.push(InputFile { path, origin, roots: vec![root] });
        };
        earlier.roots.push(root);
        if let Origin::Named = origin {
            earlier.origin = origin;
        }
    }

    fn count(&mut self, sameness: Sameness, metadata: &Metadata, real: PathBuf) -> Identity {
        self.bytes += metadata.len();
        self.inodes.insert(Inode::of(metadata));
        match sameness {
            Sameness::Contents => Identity::Inode(Inode::of(metadata)),
            Sameness::Entry => Identity::Path(real),
        }
    }
}
