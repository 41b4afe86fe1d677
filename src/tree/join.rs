//! Joins each split library with its kpack archives.
//!
//! A library's search paths are followed where it lies, which is the disk or its package. Packages
//! that are installed together share their folders, so a library in a package is also joined with the
//! packages of its installation that have only archives.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::{HashMap, HashSet};

use super::files::DiskFile;
use super::kpack::{Archive, Located, SplitLibrary};
use super::location::{FileId, Location, MemberId, PlacedFault};
use super::member::Contents;
use super::structure::Tree;
use crate::container::{Pattern, Place};
use crate::diagnostic::{Fault, fault};
use crate::resources::limits::MAX_KPACK_LOOK_UPS;
use crate::text::name::{Quoted, printable};
use crate::text::slash_path;

/// A set of files whose paths are relative to each other.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Space {
    Disk,
    /// The package at a place in a file on the disk.
    Package(FileId, Place),
    /// All packages of one installation that have archives and no split library.
    DevicePackages(usize),
}

/// Where a library or an archive lies.
struct Position {
    space: Space,
    /// A file on the disk can be reached under several paths.
    paths: Vec<String>,
}

impl Position {
    fn of(id: FileId, file: &DiskFile, place: &Place) -> Self {
        match place.as_member() {
            Some((package, path)) => Self {
                space: Space::Package(id, package),
                paths: vec![slash_path::installed(path).to_owned()],
            },
            None if place.is_whole_file() => {
                Self { space: Space::Disk, paths: file.real_paths.clone() }
            }
            None => Self { space: Space::Disk, paths: Vec::new() },
        }
    }
}

/// Gives each library its archives, and returns a fault for each that has none.
pub(super) fn join(tree: &mut Tree) -> Vec<PlacedFault> {
    let mut archives = Archives::collect(tree);
    let mut faults = Vec::new();
    for index in 0..tree.members.len() {
        if tree.members[index].contents.split_libraries().is_empty() {
            continue;
        }
        let installations = tree.installations_of(&tree[tree.members[index].file]);
        let member = &mut tree.members[index];
        let Contents::Gpu(contents) = &mut member.contents else { continue };
        for library in &mut contents.split_libraries {
            let position = Position::of(member.file, &tree.files[member.file.0], &library.place);
            if let Err(fault) = archives.locate(library, &position, &installations) {
                faults.push(Location::within(MemberId(index), &library.place).with(fault));
            }
        }
    }
    faults
}

struct Archives {
    /// The archives of each space, by their paths.
    spaces: HashMap<Space, BTreeMap<String, Vec<Archive>>>,
    /// How many more archives may be tried. Libraries times archives could otherwise take for ever.
    look_ups_left: usize,
}

impl Archives {
    fn collect(tree: &Tree) -> Self {
        let mut with_a_library = HashSet::new();
        for member in &tree.members {
            for library in member.contents.split_libraries() {
                let position = Position::of(member.file, &tree[member.file], &library.place);
                with_a_library.insert(position.space);
            }
        }
        let mut archives = Self { spaces: HashMap::new(), look_ups_left: MAX_KPACK_LOOK_UPS };
        for member in &tree.members {
            for archive in member.contents.archives() {
                let file = &tree[member.file];
                let Position { space, paths } = Position::of(member.file, file, &archive.place);
                if space != Space::Disk && !with_a_library.contains(&space) {
                    for root in tree.installations_of(file) {
                        archives.add(archive, Space::DevicePackages(root), &paths);
                    }
                }
                archives.add(archive, space, &paths);
            }
        }
        archives
    }

    fn add(&mut self, archive: &Archive, space: Space, paths: &[String]) {
        let by_path = self.spaces.entry(space).or_default();
        for path in paths.iter().filter_map(|path| slash_path::normalized(path)) {
            by_path.entry(path).or_default().push(archive.clone());
        }
    }

    /// Gives a library its archives, or fails if it has none.
    fn locate(
        &mut self,
        library: &mut SplitLibrary,
        position: &Position,
        installations: &BTreeSet<usize>,
    ) -> Result<(), Fault> {
        let mut spaces = vec![position.space.clone()];
        if position.space != Space::Disk {
            spaces.extend(installations.iter().map(|&root| Space::DevicePackages(root)));
        }
        let patterns = &library.split.patterns;
        if let Some(path) = position.paths.first() {
            for space in &spaces {
                for pattern in patterns {
                    self.search(space, path, pattern, &mut library.archives)?;
                }
            }
        }
        if library.has_code_in_archives() {
            return Ok(());
        }
        let paths = Vec::from_iter(patterns.iter().map(|it| Quoted(it.0.as_bytes()).to_string()));
        let others = if library.archives.is_empty() {
            ""
        } else {
            "; those that are there have only other libraries' code"
        };
        Err(fault!(
            KpackMissing,
            "the library's device code is in no kpack archive at {}{others}",
            paths.join(" or ")
        ))
    }

    /// Adds the archives that one search path of the library at `library` leads to.
    fn search(
        &mut self,
        space: &Space,
        library: &str,
        pattern: &Pattern,
        found: &mut Vec<Located>,
    ) -> Result<(), Fault> {
        let Some(by_path) = self.spaces.get(space) else { return Ok(()) };
        let Some(whole) = slash_path::beside(library, &printable(pattern.0.as_bytes())) else {
            return Ok(());
        };
        let start = whole.split(Pattern::PLACEHOLDER).next().unwrap_or_default().to_owned();
        let pattern = Pattern(whole);
        for (path, archives) in
            by_path.range(start.clone()..).take_while(|(path, _)| path.starts_with(&start))
        {
            self.look_ups_left = self.look_ups_left.checked_sub(archives.len()).ok_or_else(|| {
                fault!(LimitExceeded, "the search for kpack archives is past the limit of {MAX_KPACK_LOOK_UPS} tries")
            })?;
            if let Some(target) = pattern.matches(path) {
                for archive in archives {
                    let opened_for = target.map(str::to_owned);
                    found.push(Located { opened_for, archive: archive.clone() });
                }
            }
        }
        Ok(())
    }
}
