//! The kpack archives that split libraries lead to. Their paths come from a file, so they may lead
//! to nothing but a regular file that starts as a kpack archive.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use hashbrown::{HashMap, HashSet};

use super::contents::{Contents, is_standard_stream, read_start};
use super::identity::Inode;
use super::inputs::{InputFile, Origin};
use super::problem::Problem;
use super::progress::Progress;
use crate::container::{self, Index, Located, Pattern};

#[derive(Default)]
pub(super) struct Archives(Mutex<HashMap<Inode, Archive>>);

struct Archive {
    file: InputFile,
    /// `None` if it cannot be read. Its turn as an input then says why.
    index: Option<Arc<Index>>,
    /// The first library in the order of paths, so that nothing depends on the threads.
    library: PathBuf,
}

impl Archives {
    pub fn locate(
        &self,
        library: &InputFile,
        pattern: &Pattern,
        progress: &Progress,
    ) -> Vec<Located> {
        let real =
            fs::canonicalize(&library.path).ok().filter(|_| !is_standard_stream(&library.path));
        let Some(folder) = real.as_deref().and_then(Path::parent) else { return Vec::new() };
        let located = |path: String| {
            let opened_for = pattern.matches(&path)?.map(str::to_owned);
            Some(Located { opened_for, index: self.index(library, folder, path.into(), progress)? })
        };
        candidates(folder, pattern).into_iter().filter_map(located).collect()
    }

    fn index(
        &self,
        library: &InputFile,
        folder: &Path,
        path: PathBuf,
        progress: &Progress,
    ) -> Option<Arc<Index>> {
        let real = fs::canonicalize(folder.join(&path)).ok()?;
        // The files of /proc have no size, and reading one can block.
        let metadata = fs::metadata(&real).ok().filter(|file| file.is_file() && file.len() != 0)?;
        let inode = Inode::of(&metadata);
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let index = match known.get(&inode) {
            Some(archive) if archive.library <= library.path => return archive.index.clone(),
            Some(archive) => archive.index.clone(),
            None => read_index(&real, progress)?,
        };
        let here = std::env::current_dir().ok().filter(|_| library.path.is_relative());
        let shown = here.and_then(|here| real.strip_prefix(here).ok()).unwrap_or(&real).to_owned();
        let origin = Origin::Led(Box::new(library.clone()), path);
        let file = InputFile { path: shown, origin, roots: library.roots.clone() };
        known.insert(inode, Archive { file, index: index.clone(), library: library.path.clone() });
        index
    }

    /// Takes those that are not inputs already.
    pub fn take_new(&self, inputs: &HashSet<Inode>) -> Vec<InputFile> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let new = known.drain().filter(|(inode, _)| !inputs.contains(inode));
        let mut files: Vec<_> = new.map(|(_, archive)| archive.file).collect();
        files.sort_by(|a, b| a.path.cmp(&b.path));
        files
    }
}

/// `None` for a file that is no archive.
fn read_index(path: &Path, progress: &Progress) -> Option<Option<Arc<Index>>> {
    container::is_kpack(&read_start(path, 8)?).then(|| {
        let contents = Contents::open(path, progress).ok()?;
        let index = contents.read_by(|| Ok::<_, Problem>(container::kpack_index(contents.bytes())));
        index.ok()?.map(Arc::new)
    })
}

/// The pattern, with each name of the right folder in place of the one that has the placeholder.
fn candidates(folder: &Path, Pattern(pattern): &Pattern) -> Vec<String> {
    let Some(at) = pattern.find(Pattern::PLACEHOLDER) else { return vec![pattern.clone()] };
    let before = &pattern[..pattern[..at].rfind('/').map_or(0, |slash| slash + 1)];
    let after = pattern[at..].find('/').map_or("", |slash| &pattern[at + slash..]);
    let names = fs::read_dir(folder.join(before)).into_iter().flatten().flatten();
    let mut paths: Vec<_> = names
        .filter_map(|entry| Some(format!("{before}{}{after}", entry.file_name().to_str()?)))
        .collect();
    paths.sort();
    paths
}
