//! The paths of members, and the folders in which Tensile keeps its files.

use hashbrown::HashSet;

use crate::text::name::printable_path;
use crate::text::slash_path::last_name;
use crate::tree::sets::TENSILE_LIBRARIES;
use crate::tree::{Member, Tree};

pub(super) fn path_of(tree: &Tree, member: &Member) -> String {
    let file = printable_path(&tree[member.file].name.path);
    match member.place.member_path() {
        Some(inside) => format!("{file}/{inside}"),
        None => file,
    }
}

/// The folders that have an index of Tensile, and the library's own above them.
pub(super) fn tensile_folders(tree: &Tree) -> HashSet<String> {
    let mut folders = HashSet::new();
    for (_, member) in tree.members().filter(|(_, it)| it.contents.tensile_index().is_some()) {
        let path = path_of(tree, member);
        let of_library = folders_above(&path).find(|it| TENSILE_LIBRARIES.contains(&last_name(it)));
        folders.extend(of_library.or(folders_above(&path).next()).map(str::to_owned));
    }
    folders
}

/// The nearest comes first. The libraries keep their kernels no deeper than this.
fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').take(4).map(|(at, _)| &path[..at])
}

pub(super) fn is_in_any(path: &str, folders: &HashSet<String>) -> bool {
    folders_above(path).any(|folder| folders.contains(folder))
}
