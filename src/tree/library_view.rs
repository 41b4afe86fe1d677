//! The tree as a file system, as the files of one package would see it once it is installed.

use std::path::{Path, PathBuf};

use super::installation::InstalledMember;
use super::library_index::{LibraryIndex, PackageId};
use super::member::Contents;
use crate::container::{LoaderRole, Platform};
use crate::loader::dynamic::{Binary, Entry};
use crate::text::name::printable_path;
use crate::text::slash_path;

/// Linux follows so many links in one path.
const MOST_LINKS: usize = 40;

#[derive(Clone, Copy)]
pub(crate) struct LibraryView<'v> {
    pub index: &'v LibraryIndex<'v>,
    pub package: PackageId,
}

/// Where a walk along a path has ended.
enum Step {
    End(Entry),
    /// It starts over with this path from the top of the tree.
    Link(String),
}

impl LibraryView<'_> {
    /// What a path leads to. A relative one starts at the top of the tree.
    pub fn entry(&self, path: &Path) -> Entry {
        let Some(mut path) = self.below_top(path) else { return Entry::Absent };
        for _ in 0..=MOST_LINKS {
            match self.walk(&path) {
                Step::End(entry) => return entry,
                Step::Link(next) => path = next,
            }
        }
        Entry::Loop
    }

    /// The paths in the tree that have a last name or a SONAME, whatever its letter case.
    pub fn paths_named(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        let paths = self.index.paths_named(name);
        paths.filter(|path| !self.index.at(path, self.package).is_empty()).map(|it| in_tree(it))
    }

    /// The first library for a platform that has exactly this name or SONAME, wherever it lies.
    pub fn library_named(&self, name: &str, platform: Platform) -> Option<Binary> {
        let name = slash_path::last_name(name);
        self.paths_named(name).find_map(|path| {
            let Entry::Linked(linkage) = self.entry(&path) else { return None };
            let has_name = path.ends_with(name) || linkage.soname.as_deref() == Some(name);
            (has_name && linkage.platform == platform).then_some(Binary { path, linkage })
        })
    }

    /// Whether the tree has a file of this name, or with more numbers after it, or one with this SONAME.
    pub fn has_version_of(&self, name: &str) -> bool {
        self.paths_named(name).next().is_some() || self.index.has_longer_name(name, self.package)
    }

    /// The folder on the disk that the tree is, unless the view is that of a package.
    pub fn real_folder(&self) -> Option<&Path> {
        self.index.real_folder.filter(|_| self.index.package(self.package).kind.is_empty())
    }

    /// An absolute path leads into the tree where that lies on the disk. Otherwise the tree may be what a
    /// package installs at the top, unless that is only a prefix with its own `lib`.
    fn below_top(&self, path: &Path) -> Option<String> {
        if let Some(below) = self.real_folder().and_then(|top| path.strip_prefix(top).ok()) {
            return Some(printable_path(below));
        }
        let may_be_at_top = match self.index.package(self.package).kind {
            "deb" | "rpm" => true,
            "whl" => false,
            _ => !matches!(path.parent().and_then(Path::to_str), Some("/lib" | "/lib64")),
        };
        (path.is_relative() || may_be_at_top).then(|| printable_path(path))
    }

    fn walk(&self, path: &str) -> Step {
        let mut here = String::new();
        let mut rest = path;
        while !rest.is_empty() {
            let (name, after) = rest.split_once('/').unwrap_or((rest, ""));
            rest = after;
            match name {
                "" | "." => continue,
                ".." if here.is_empty() => return self.come_back(rest),
                ".." => {
                    here.truncate(here.rfind('/').unwrap_or(0));
                    continue;
                }
                _ if here.is_empty() => here.push_str(name),
                _ => here.extend(["/", name]),
            }
            match self.index.at(&here, self.package)[..] {
                [] if self.index.has_folder(&here) => {}
                [] => return Step::End(Entry::Absent),
                [member] => return step_at(member, &here, rest),
                // It depends on which of the other packages is installed.
                _ => return Step::End(Entry::Unknown),
            }
        }
        Step::End(Entry::NoLibrary)
    }

    /// A path that leaves a folder on the disk may lead into it again, as `$ORIGIN/../lib` does.
    fn come_back(&self, mut rest: &str) -> Step {
        let Some(top) = self.real_folder() else { return Step::End(Entry::Absent) };
        let mut here = top.parent().unwrap_or(top).to_owned();
        while here != top {
            let Some((name, after)) = rest.split_once('/') else { return Step::End(Entry::Absent) };
            rest = after;
            if name == ".." {
                here.pop();
            } else {
                here.push(name);
            }
        }
        Step::Link(rest.to_owned())
    }
}

/// The path of a member for the model of the loader, which needs a folder in it for `$ORIGIN`.
pub(crate) fn in_tree(installed: &str) -> PathBuf {
    Path::new(".").join(installed)
}

/// The walk has come to a member at the path `here`, and `rest` is left.
fn step_at(member: &InstalledMember, here: &str, rest: &str) -> Step {
    let link = |target: &str| {
        let folder = here.rsplit_once('/').filter(|_| !target.starts_with('/'));
        Step::Link(format!("{}/{target}/{rest}", folder.map_or("", |(folder, _)| folder)))
    };
    Step::End(match (member.role, member.contents) {
        (Some(LoaderRole::HardLink(target)), _) => return link(&format!("/{target}")),
        (_, Contents::Link(target)) => return link(target),
        (None, Contents::Unknown) => Entry::Unknown,
        _ if !rest.is_empty() => Entry::Absent,
        (Some(LoaderRole::Linked(linkage)), _) => Entry::Linked(linkage.clone()),
        (Some(LoaderRole::OtherClass), _) => Entry::Absent,
        _ if member.contents.is_unknown() => Entry::Unknown,
        _ => Entry::NoLibrary,
    })
}
