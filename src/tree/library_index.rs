//! The members of an installation that the dynamic loader could come to, as they would be installed.
//!
//! Packages of one kind, such as the wheels of a folder, are installed over each other. Two builds of one
//! thing are not, and neither is a package over the files that lie around it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::installation::{Installation, InstalledMember};
use super::member::Contents;
use crate::abi::libraries;
use crate::container::{Linkage, LoaderRole, Platform};
use crate::loader::dynamic::BinaryId;
use crate::text::name::printable_path;
use crate::text::{slash_path, unversioned};

/// A position in `LibraryIndex::packages`. The files that are in no package count as one too.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PackageId(usize);

pub(crate) struct Package<'i> {
    /// The name of its file. The files on the disk have none.
    pub name: Option<&'i str>,
    /// The suffix of that name.
    pub(super) kind: &'i str,
    /// Packages with the same number are builds of one thing, of which a user installs only one.
    family: usize,
}

/// A member that is a linked file.
#[derive(Clone, Copy)]
pub(crate) struct LinkedMember<'i> {
    pub member: InstalledMember<'i>,
    pub package: PackageId,
    pub linkage: &'i Arc<Linkage>,
}

impl<'i> LinkedMember<'i> {
    /// Its SONAME, if it has one, and the name of its file.
    pub fn names(&self) -> impl Iterator<Item = &'i str> + use<'i> {
        self.linkage.soname.as_deref().into_iter().chain([self.member.path.file_name()])
    }
}

pub(crate) struct LibraryIndex<'i> {
    packages: Vec<Package<'i>>,
    /// They are in the order of the tree.
    pub linked: Vec<LinkedMember<'i>>,
    /// The `METADATA` and `RECORD` files.
    pub(super) python_files: Vec<(PackageId, InstalledMember<'i>)>,
    /// What each package has at a path.
    by_path: HashMap<String, HashMap<PackageId, InstalledMember<'i>>>,
    /// Those paths, by their last names in lower case, and by the SONAMEs of their files.
    by_name: BTreeMap<String, BTreeSet<String>>,
    by_id: HashMap<BinaryId, usize>,
    folders: HashSet<&'i str>,
    /// The packages that have a copy of HIP.
    with_hip: HashSet<(PackageId, Platform)>,
    /// Where the files that are in no package lie on the disk.
    pub real_folder: Option<&'i Path>,
}

/// The path at which a member is installed, below the top of the tree.
pub(crate) fn installed_path<'i>(member: &InstalledMember<'i>) -> &'i str {
    member.path.installed().trim_start_matches('/')
}

impl<'i> LibraryIndex<'i> {
    pub fn new(installation: &'i Installation) -> Self {
        let mut index = Self {
            packages: Vec::new(),
            linked: Vec::new(),
            python_files: Vec::new(),
            by_path: HashMap::new(),
            by_name: BTreeMap::new(),
            by_id: HashMap::new(),
            folders: HashSet::new(),
            with_hip: HashSet::new(),
            real_folder: installation.real_folder(),
        };
        let mut needed_names = HashSet::new();
        for member in installation.members() {
            if let Some(LoaderRole::Linked(linkage)) = member.role {
                needed_names.extend(linkage.needed.iter().map(|name| slash_path::last_name(name)));
            }
        }
        let mut package_ids = HashMap::new();
        for member in installation.members() {
            index.note_folders(installed_path(&member));
            let name = member.path.file_name();
            // A link may lead to a file of any name, but mostly that is a library's too.
            if member.role.is_some()
                || matches!(member.contents, Contents::Link(_) | Contents::Unknown)
                || name.contains(".so")
                || name.rsplit_once('.').is_some_and(|(_, it)| it.eq_ignore_ascii_case("dll"))
                || needed_names.contains(name)
            {
                let next = PackageId(index.packages.len());
                let package = *package_ids.entry(member.path.package()).or_insert(next);
                if package == next {
                    index.add_package(&member);
                }
                index.add(member, package);
                index.add_other_names(installation, member, package);
            }
        }
        index.find_families();
        index
    }

    pub fn package(&self, id: PackageId) -> &Package<'i> {
        &self.packages[id.0]
    }

    /// The member that a file of an opening is. Of its hard links, this is the first.
    pub fn member_of(&self, id: BinaryId) -> Option<&LinkedMember<'i>> {
        Some(&self.linked[*self.by_id.get(&id)?])
    }

    /// Whether the files of `other` are there once `own` is installed.
    pub fn is_installed_with(&self, own: PackageId, other: PackageId) -> bool {
        let (one, another) = (self.package(own), self.package(other));
        own == other || (one.kind == another.kind && one.family != another.family)
    }

    /// Whether a copy of HIP is installed with a file.
    pub fn has_hip_for(&self, file: &LinkedMember) -> bool {
        self.with_hip.iter().any(|&(package, platform)| {
            platform == file.linkage.platform && self.is_installed_with(file.package, package)
        })
    }

    /// What lies at a path for the files of a package. There may be several in other packages.
    pub(super) fn at(&self, path: &str, own: PackageId) -> Vec<&InstalledMember<'i>> {
        let Some(by_package) = self.by_path.get(path) else { return Vec::new() };
        if let Some(member) = by_package.get(&own) {
            return vec![member];
        }
        let others = by_package.iter().filter(|(other, _)| self.is_installed_with(own, **other));
        others.map(|(_, member)| member).take(2).collect()
    }

    /// The paths of the members that have this name in any letter case, or have it as their SONAME.
    pub(super) fn paths_named(&self, name: &str) -> impl Iterator<Item = &String> + use<'_> {
        self.by_name.get(&name.to_ascii_lowercase()).into_iter().flatten()
    }

    /// Whether a member's name goes on after this one, as `liba.so.6.4` does after `liba.so.6`.
    pub(super) fn has_longer_name(&self, name: &str, own: PackageId) -> bool {
        let start = format!("{}.", name.to_ascii_lowercase());
        let longer =
            self.by_name.range(start.clone()..).take_while(|(it, _)| it.starts_with(&start));
        longer.flat_map(|(_, paths)| paths).any(|path| !self.at(path, own).is_empty())
    }

    /// Whether the tree adds folders to those of the system. Which ones has not been read.
    pub fn configures_loader(&self) -> bool {
        self.has_folder("etc/ld.so.conf.d")
    }

    pub(super) fn has_folder(&self, path: &str) -> bool {
        self.folders.contains(path)
    }

    fn note_folders(&mut self, mut path: &'i str) {
        while let Some((folder, _)) = path.rsplit_once('/')
            && self.folders.insert(folder)
        {
            path = folder;
        }
    }

    fn add_package(&mut self, member: &InstalledMember<'i>) {
        let is_the_path = !member.path.is_in_folder && !member.path.place.is_whole_file();
        let path = member.path.package().pop().or(is_the_path.then_some(member.path.file));
        let name = path.map(slash_path::last_name);
        let kind = path.map_or("", |path| path.rsplit('.').next().unwrap_or_default());
        self.packages.push(Package { name, kind, family: self.packages.len() });
    }

    fn add(&mut self, member: InstalledMember<'i>, package: PackageId) {
        let path = installed_path(&member);
        match member.role {
            Some(LoaderRole::Linked(linkage)) => {
                self.by_id.entry(BinaryId::of(linkage)).or_insert(self.linked.len());
                let file = LinkedMember { member, package, linkage };
                if file.names().any(libraries::is_hip) {
                    self.with_hip.insert((package, linkage.platform));
                }
                self.linked.push(file);
                if let Some(soname) = &linkage.soname {
                    self.note_name(soname, path);
                }
            }
            Some(LoaderRole::Requirements(_) | LoaderRole::Record(_)) => {
                self.python_files.push((package, member));
            }
            Some(LoaderRole::OtherClass | LoaderRole::HardLink(_)) | None => {}
        }
        self.add_at(path, member, package);
    }

    fn add_at(&mut self, path: &str, member: InstalledMember<'i>, package: PackageId) {
        self.by_path.entry_ref(path).or_default().insert(package, member);
        self.note_name(slash_path::last_name(path), path);
    }

    fn note_name(&mut self, name: &str, path: &str) {
        self.by_name.entry(name.to_ascii_lowercase()).or_default().insert(path.to_owned());
    }

    /// A file that was named, as by `lib/*.so`, stands for its links too. Its SONAME is mostly one of them.
    fn add_other_names(
        &mut self,
        installation: &Installation,
        member: InstalledMember<'i>,
        package: PackageId,
    ) {
        let Some(LoaderRole::Linked(linkage)) = member.role else { return };
        let roots =
            installation.file_of(&member).roots.iter().map(|&at| &installation.tree.roots[at]);
        for root in roots.filter(|it| it.neighbours.is_some() && member.path.place.is_whole_file())
        {
            let typed = root.name.path.file_name().map(|name| printable_path(Path::new(name)));
            for name in typed.iter().chain(&linkage.soname) {
                if !self.by_path.contains_key(name) {
                    self.add_at(name, member, package);
                }
            }
        }
    }

    /// Two packages are builds of one thing if their names say so, or if both have a library at one path.
    fn find_families(&mut self) {
        let mut first_by_name = HashMap::new();
        for package in &mut self.packages {
            if let Some(name) = package.name {
                package.family =
                    *first_by_name.entry(unversioned::path(name)).or_insert(package.family);
            }
        }
        let mut first_by_path = HashMap::new();
        let mut merged = HashMap::new();
        for file in &self.linked {
            let Package { kind, family, .. } = self.packages[file.package.0];
            let first =
                *first_by_path.entry((kind, installed_path(&file.member))).or_insert(family);
            let first = merged.get(&first).copied().unwrap_or(first);
            if first != family {
                merged.entry(family).or_insert(first);
            }
        }
        for package in &mut self.packages {
            package.family = merged.get(&package.family).copied().unwrap_or(package.family);
        }
    }
}
