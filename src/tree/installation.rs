//! The members below one PATH, with their paths. Each PATH is an installation of its own, but files
//! that are named from one folder are one together.

use std::collections::BTreeMap;
use std::path::Path;

use hashbrown::HashSet;

use super::file_name::Origin;
use super::files::DiskFile;
use super::location::{FolderPath, Location, MemberId};
use super::member::Contents;
use super::path::TreePath;
use super::structure::Tree;
use crate::container::{LoaderRole, Place};
use crate::text::name::printable_path;
use crate::text::slash_path;

pub(crate) struct Installation<'t> {
    pub tree: &'t Tree,
    /// The position of its first PATH.
    root: usize,
    files: Vec<InstalledFile<'t>>,
    /// The links in packages that lead nowhere. As on the disk, those do not count as being there.
    broken_links: HashSet<MemberId>,
}

struct InstalledFile<'t> {
    file: &'t DiskFile,
    /// As in `TreePath::file`.
    path: String,
}

#[derive(Clone, Copy)]
pub(crate) struct InstalledMember<'i> {
    pub id: MemberId,
    pub path: TreePath<'i>,
    pub contents: &'i Contents,
    pub role: Option<&'i LoaderRole>,
}

/// The members that one package has in one folder, by their names.
pub(crate) type FolderFiles<'i> = BTreeMap<&'i str, InstalledMember<'i>>;

/// What each package has in one folder, by the segments that lead to the package. The files on the
/// disk have none.
pub(crate) type FolderByPackage<'i> = BTreeMap<Vec<&'i str>, FolderFiles<'i>>;

impl InstalledMember<'_> {
    pub fn location(&self) -> Location {
        Location::Member(self.id)
    }

    /// The location of something in it, such as a bundle, or of itself.
    pub fn location_of(&self, place: &Place) -> Location {
        Location::within(self.id, place)
    }
}

impl<'t> Installation<'t> {
    pub fn of_each_root(tree: &'t Tree) -> Vec<Self> {
        let mut all = Vec::new();
        for root in 0..tree.roots.len() {
            all.push(Self { tree, root, files: Vec::new(), broken_links: HashSet::new() });
        }
        for file in &tree.files {
            // An archive outside the PATH matters only to the library that leads to it.
            if !matches!(file.name.origin, Origin::Needed { .. }) {
                for root in tree.installations_of(file) {
                    all[root].add_file(file);
                }
            }
        }
        for installation in &mut all {
            installation.broken_links = installation.find_broken_links();
        }
        all
    }

    /// Every file and member, with or without code.
    pub fn members(&self) -> impl Iterator<Item = InstalledMember<'_>> {
        let all = self.files.iter().flat_map(|file| self.members_of(file));
        all.filter(|member| !self.broken_links.contains(&member.id))
    }

    /// The folders in which some member passes a test, by their installed paths.
    pub fn folders_with(&self, test: fn(&Contents) -> bool) -> BTreeMap<&str, FolderByPackage<'_>> {
        let mut folders = BTreeMap::new();
        for member in self.members().filter(|member| test(member.contents)) {
            folders.insert(member.path.folder(), FolderByPackage::new());
        }
        if folders.is_empty() {
            return folders;
        }
        for member in self.members().filter(|it| !matches!(it.contents, Contents::Container)) {
            if let Some(folder) = folders.get_mut(member.path.folder()) {
                let files = folder.entry(member.path.package()).or_default();
                files.insert(member.path.file_name(), member);
            }
        }
        folders
    }

    /// The file on the disk that a member is, or is in.
    pub fn file_of(&self, member: &InstalledMember) -> &'t DiskFile {
        &self.tree[self.tree[member.id].file]
    }

    /// The absolute path of its folder on the disk. A package alone has none.
    pub fn real_folder(&self) -> Option<&'t Path> {
        let root = &self.tree.roots[self.root];
        root.folder().map(|_| root.real_folder.as_path())
    }

    /// The location of the PATH as a whole.
    pub fn whole(&self) -> Location {
        Location::Folder(FolderPath { root: self.root, segments: Vec::new() })
    }

    /// The location of a folder or package, from its segments.
    pub fn location_of_folder(&self, segments: &[impl AsRef<str>]) -> Location {
        let segments = segments.iter().map(AsRef::as_ref).filter(|segment| !segment.is_empty());
        let segments = segments.map(str::to_owned).collect();
        Location::Folder(FolderPath { root: self.root, segments })
    }

    fn add_file(&mut self, file: &'t DiskFile) {
        let root = &self.tree.roots[self.root];
        // Where PATHs overlap, the file's own name is relative to the first of them.
        let path = match file.name.path.strip_prefix(&root.name.path) {
            Ok(below) if root.is_folder => printable_path(below),
            _ => file.name.text_below_root(),
        };
        self.files.push(InstalledFile { file, path });
    }

    fn members_of<'i>(
        &'i self,
        file: &'i InstalledFile,
    ) -> impl Iterator<Item = InstalledMember<'i>> {
        let is_in_folder = self.tree.roots[self.root].folder().is_some();
        file.file.members.clone().map(MemberId).map(move |id| {
            let member = &self.tree[id];
            let path = TreePath { file: &file.path, is_in_folder, place: &member.place };
            InstalledMember { id, path, contents: &member.contents, role: member.role.as_ref() }
        })
    }

    fn find_broken_links(&self) -> HashSet<MemberId> {
        let mut broken = HashSet::new();
        if !self.members().any(|member| matches!(member.contents, Contents::Link(_))) {
            return broken;
        }
        let mut paths = Vec::from_iter(self.members().map(|member| member.path.installed()));
        paths.sort_unstable();
        for member in self.members() {
            // A link with an absolute path may lead anywhere once it is installed.
            if let Contents::Link(target) = member.contents
                && !target.starts_with('/')
                && let Some(path) = slash_path::beside(member.path.installed(), target)
                && !is_file_or_folder(&path, &paths)
            {
                broken.insert(member.id);
            }
        }
        broken
    }
}

fn is_file_or_folder(path: &str, sorted_files: &[&str]) -> bool {
    let folder = format!("{path}/");
    let next = sorted_files.get(sorted_files.partition_point(|&file| *file < *folder));
    sorted_files.binary_search(&path).is_ok() || next.is_some_and(|it| it.starts_with(&folder))
}
