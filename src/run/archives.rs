//! Joins each split library with its kpack archives, on their records alone.
//!
//! A library's search paths are followed in the tree that it lies in, which is the disk or its
//! package. Packages that are installed together share one tree, so a library in a package is also
//! joined with the packages of its PATH that have only archives.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use crate::container::{Index, Located, Pattern, Place, Split};
use crate::diagnostic::{Fault, fault};
use crate::report::{ReadFile, RecordKind, RunFacts, Trouble};
use crate::resources::limits::MAX_KPACK_LOOK_UPS;
use crate::text::name::{Quoted, printable};
use crate::text::slash_path;

/// A set of files whose paths are relative to each other.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Tree {
    Disk,
    Package {
        /// The position of the file on the disk that the package is, or is in.
        file: usize,
        place: Place,
    },
    /// All packages of the PATH at this position that have archives and no split library.
    DevicePackages(usize),
}

/// Where a record lies.
struct Location {
    tree: Tree,
    /// A file on the disk can be reached under several paths.
    paths: Vec<String>,
}

impl Location {
    fn of(position: usize, real_paths: &[String], place: &Place) -> Self {
        match place.as_member() {
            Some((place, path)) => Self {
                tree: Tree::Package { file: position, place },
                paths: vec![slash_path::installed(path).to_owned()],
            },
            None if place.is_whole_file() => Self { tree: Tree::Disk, paths: real_paths.to_vec() },
            None => Self { tree: Tree::Disk, paths: Vec::new() },
        }
    }
}

pub(super) fn join(run: &mut RunFacts) {
    let mut archives = Archives::collect(&run.files);
    for (position, file) in run.files.iter_mut().enumerate() {
        let Ok(facts) = &mut file.facts else { continue };
        for record in &mut facts.records {
            let RecordKind::SplitLibrary(split) = &mut record.kind else { continue };
            let location = Location::of(position, &file.real_paths, &record.place);
            if let Err(fault) = archives.locate(split, &location, &file.roots) {
                facts.troubles.push(Trouble::Fault(record.place.clone(), fault));
            }
        }
    }
}

struct Archives {
    /// The archives of each tree, by their paths.
    trees: HashMap<Tree, BTreeMap<String, Vec<Arc<Index>>>>,
    /// How many more archives may be tried. Libraries times archives could otherwise take for ever.
    look_ups_left: usize,
}

impl Archives {
    fn collect(files: &[ReadFile]) -> Self {
        let mut archives = Self { trees: HashMap::new(), look_ups_left: MAX_KPACK_LOOK_UPS };
        for (position, file) in files.iter().enumerate() {
            if let Ok(facts) = &file.facts {
                archives.add_file(position, file, &facts.records);
            }
        }
        archives
    }

    fn add_file(&mut self, position: usize, file: &ReadFile, records: &[crate::report::Record]) {
        let location_of = |place: &Place| Location::of(position, &file.real_paths, place);
        let libraries = records.iter().filter(|it| matches!(it.kind, RecordKind::SplitLibrary(_)));
        let with_a_library: HashSet<_> = libraries.map(|it| location_of(&it.place).tree).collect();
        for record in records {
            let RecordKind::Archive(index) = &record.kind else { continue };
            let Location { tree, paths } = location_of(&record.place);
            let mut trees = Vec::new();
            if tree != Tree::Disk && !with_a_library.contains(&tree) {
                trees.extend(file.roots.iter().map(|&root| Tree::DevicePackages(root)));
            }
            trees.push(tree);
            for path in paths.iter().filter_map(|path| slash_path::normalized(path)) {
                for tree in &trees {
                    let at_path = self.trees.entry(tree.clone()).or_default().entry(path.clone());
                    at_path.or_default().push(index.clone());
                }
            }
        }
    }

    /// Gives a library its archives, or fails if it has none.
    fn locate(
        &mut self,
        split: &mut Split,
        library: &Location,
        roots: &[usize],
    ) -> Result<(), Fault> {
        let mut trees = vec![library.tree.clone()];
        if library.tree != Tree::Disk {
            trees.extend(roots.iter().map(|&root| Tree::DevicePackages(root)));
        }
        if let Some(path) = library.paths.first() {
            for tree in &trees {
                for pattern in &split.patterns {
                    self.search(tree, path, pattern, &mut split.archives)?;
                }
            }
        }
        if split.has_code_in_archives() {
            return Ok(());
        }
        let paths =
            Vec::from_iter(split.patterns.iter().map(|it| Quoted(it.0.as_bytes()).to_string()));
        let others = if split.archives.is_empty() {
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
        tree: &Tree,
        library: &str,
        pattern: &Pattern,
        found: &mut Vec<Located>,
    ) -> Result<(), Fault> {
        let Some(archives) = self.trees.get(tree) else { return Ok(()) };
        let Some(whole) = slash_path::beside(library, &printable(pattern.0.as_bytes())) else {
            return Ok(());
        };
        let start = whole.split(Pattern::PLACEHOLDER).next().unwrap_or_default().to_owned();
        let pattern = Pattern(whole);
        for (path, indexes) in
            archives.range(start.clone()..).take_while(|(path, _)| path.starts_with(&start))
        {
            self.look_ups_left = self.look_ups_left.checked_sub(indexes.len()).ok_or_else(|| {
                fault!(LimitExceeded, "the search for kpack archives is past the limit of {MAX_KPACK_LOOK_UPS} tries")
            })?;
            if let Some(target) = pattern.matches(path) {
                for index in indexes {
                    found.push(Located {
                        opened_for: target.map(str::to_owned),
                        index: index.clone(),
                    });
                }
            }
        }
        Ok(())
    }
}
