//! The symbolic links in a folder. What a link leads to is read only if nothing else leads there.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use hashbrown::HashSet;

pub(super) enum Link {
    Broken,
    /// It leads to something that has its own name in the run, or that can hold no code.
    Covered,
    ToFileOutside {
        real: PathBuf,
        metadata: Box<Metadata>,
    },
    ToFolderOutside,
}

/// `real_roots` has the PATHs of the run, without any symbolic link in them.
pub(super) fn follow(link: &Path, real_roots: &HashSet<PathBuf>) -> Link {
    let (Ok(real), Ok(metadata)) = (fs::canonicalize(link), fs::metadata(link)) else {
        return Link::Broken;
    };
    let is_inside = |path: &Path| path.ancestors().any(|it| real_roots.contains(it));
    // Of `libk.so` and `libk.so.1`, only the link that itself leaves the folder is followed.
    if is_inside(&real) || next_step(link).is_some_and(|next| is_inside(&next)) {
        Link::Covered
    } else if metadata.is_dir() {
        Link::ToFolderOutside
    } else if metadata.is_file() && metadata.len() != 0 {
        Link::ToFileOutside { real, metadata: Box::new(metadata) }
    } else {
        // The files of /proc have no size, and reading one can block.
        Link::Covered
    }
}

/// The path that a link names, in which only the last name may be a link again.
fn next_step(link: &Path) -> Option<PathBuf> {
    let target = link.parent()?.join(fs::read_link(link).ok()?);
    Some(fs::canonicalize(target.parent()?).ok()?.join(target.file_name()?))
}
