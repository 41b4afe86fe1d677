//! The symbolic links in a folder. What a link leads to is read only if nothing else leads there.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use hashbrown::HashSet;

pub(super) enum Link {
    Broken,
    /// It leads in a circle.
    Loop,
    /// It leads to something that has its own name in the run, or that can hold no code.
    Covered {
        target: PathBuf,
    },
    ToFileOutside {
        real: PathBuf,
        metadata: Box<Metadata>,
    },
    ToFolderOutside,
}

/// `real_roots` has the PATHs of the run, without any symbolic link in them.
pub(super) fn follow(link: &Path, real_roots: &HashSet<PathBuf>) -> Link {
    let (real, metadata) = match (fs::canonicalize(link), fs::metadata(link)) {
        (Ok(real), Ok(metadata)) => (real, metadata),
        (_, Err(error)) if error.raw_os_error() == Some(libc::ELOOP) => return Link::Loop,
        _ => return Link::Broken,
    };
    let is_inside = |path: &Path| path.ancestors().any(|it| real_roots.contains(it));
    if is_inside(&real) {
        Link::Covered { target: real }
    } else if let Some(target) = next_step(link).filter(|next| is_inside(next)) {
        // Of `libk.so` and `libk.so.1`, only the link that itself leaves the folder is followed.
        Link::Covered { target }
    } else if metadata.is_dir() {
        Link::ToFolderOutside
    } else if metadata.is_file() && metadata.len() != 0 {
        Link::ToFileOutside { real, metadata: Box::new(metadata) }
    } else {
        // The files of /proc have no size, and reading one can block.
        Link::Covered { target: real }
    }
}

/// The path that a link names, in which only the last name may be a link again.
fn next_step(link: &Path) -> Option<PathBuf> {
    let target = link.parent()?.join(fs::read_link(link).ok()?);
    Some(fs::canonicalize(target.parent()?).ok()?.join(target.file_name()?))
}
