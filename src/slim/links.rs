//! Keeps the links of a folder true: names of one file stay so, and a link goes with its target.

use std::cell::RefCell;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hashbrown::{HashMap, HashSet};
use walkdir::WalkDir;

use crate::files::discovery::DRAFT_PREFIX;
use crate::files::folder::absolute;

/// Where each file that has several names was written first, by the device and inode of its original.
#[derive(Default)]
pub(super) struct HardLinks(RefCell<HashMap<(u64, u64), PathBuf>>);

impl HardLinks {
    /// Makes `place` another name of what has become of `original`, or else has it written.
    pub fn link_or_write(
        &self,
        original: &Metadata,
        place: &Path,
        write: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        let inode = (original.dev(), original.ino());
        if let Some(first) = self.0.borrow().get(&inode) {
            let place = absolute(place);
            let link = tempfile::Builder::new()
                .prefix(DRAFT_PREFIX)
                .make_in(place.parent().unwrap_or(&place), |name| fs::hard_link(first, name))?;
            return Ok(link.persist(place)?);
        }
        write()?;
        if original.nlink() > 1 {
            self.0.borrow_mut().insert(inode, place.to_owned());
        }
        Ok(())
    }
}

/// The symbolic links below `roots` that lead to one of `files`.
pub(super) fn leading_to(files: &HashSet<&Path>, roots: &[PathBuf]) -> Vec<PathBuf> {
    let files = HashSet::<PathBuf>::from_iter(files.iter().flat_map(|file| file.canonicalize()));
    let mut links = Vec::new();
    for root in roots.iter().filter(|_| !files.is_empty()) {
        for entry in WalkDir::new(root).min_depth(1).into_iter().flatten() {
            if entry.path_is_symlink()
                && entry.path().canonicalize().is_ok_and(|it| files.contains(&it))
            {
                links.push(entry.into_path());
            }
        }
    }
    links
}
