//! The files of one PATH, in a form that is the same for a directory and for a package.

use std::collections::BTreeSet;

use hashbrown::HashSet;

use crate::container::{EXCLUDED, Place, Stub};
use crate::diagnostic::Fault;
use crate::report::{FileFacts, FileName, Origin, ReadFile, RecordKind, Root, RunFacts, Trouble};
use crate::text::name::printable_path;
use crate::text::slash_path;
use crate::verify::checks::Checks;

/// The path of a file below its PATH. It has one more segment for each package that the file is in, as
/// in `["dist/a.whl", "lib/a.so"]`. A package that is the PATH itself counts as a folder.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct TreePath(pub Vec<String>);

impl TreePath {
    /// `below` is the path of the file on the disk, if that lies in a folder that was named.
    fn new(below: Option<&str>, name: &FileName, place: &Place) -> Self {
        let mut segments =
            Vec::from_iter(below.into_iter().chain(place.files()).map(str::to_owned));
        if segments.is_empty() {
            segments.push(name.text_below_root());
        }
        Self(segments)
    }

    /// The path of a place below the first PATH that leads to its file.
    pub fn of(name: &FileName, place: &Place) -> Self {
        let below = matches!(name.origin, Origin::Walked(_)).then(|| name.text_below_root());
        Self::new(below.as_deref(), name, place)
    }

    /// The segments that lead to the package that it is in. There are none outside of any.
    pub fn package(&self) -> &[String] {
        &self.0[..self.0.len() - 1]
    }

    /// The path at which the file is installed.
    pub fn installed(&self) -> &str {
        slash_path::installed(&self.0[self.0.len() - 1])
    }

    pub fn folder(&self) -> &str {
        self.installed().rsplit_once('/').map_or("", |(folder, _)| folder)
    }

    pub fn file_name(&self) -> &str {
        self.installed().rsplit('/').next().unwrap_or_default()
    }
}

#[derive(Clone, Copy)]
pub(super) enum Contents<'r> {
    Record(&'r RecordKind),
    /// It is there, and may be anything: it is excluded, is a symbolic link, or could not be read.
    Unknown,
    /// It has been read, and has no device code. The text completes "it is ...".
    NoCode(&'r str),
}

/// One thing that is known of a file. A file can have several.
pub(super) struct Entry<'r> {
    pub path: TreePath,
    pub contents: Contents<'r>,
    /// It is the PATH itself, so nothing beside it has been looked at.
    pub is_alone: bool,
    pub location: Location,
}

/// Where a fault is reported.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Location {
    /// This is a place in the file at a position in the run.
    InFile { file: usize, place: Place },
    /// This is a folder, or a file without facts, given by its segments. Without any it is the PATH.
    BelowRoot { root: usize, segments: Vec<String> },
}

pub(super) struct PlacedFault {
    pub location: Location,
    pub fault: Fault,
}

impl Location {
    pub fn with(&self, fault: Fault) -> PlacedFault {
        PlacedFault { location: self.clone(), fault }
    }
}

pub(super) struct Inventory<'r> {
    /// The position of the PATH.
    root: usize,
    /// What some files lack together is reported on each of them, and not once on their folder.
    pub blames_files: bool,
    pub entries: Vec<Entry<'r>>,
}

impl<'r> Inventory<'r> {
    pub fn of_each_root(run: &'r RunFacts, checks: &Checks) -> Vec<Self> {
        let mut all = Vec::from_iter((0..run.roots.len()).map(|root| Self {
            root,
            blames_files: checks.real_gpus.is_some(),
            entries: Vec::new(),
        }));
        for (position, file) in run.files.iter().enumerate() {
            // An archive outside the PATH matters only to the library that leads to it.
            if !matches!(file.name.origin, Origin::Needed { .. }) {
                for &root in &file.roots {
                    all[root].add_file(&run.roots[root], position, file);
                }
            }
        }
        for file in &run.passed_over {
            for &root in &file.roots {
                let below = path_below(&run.roots[root], &file.name);
                let path = TreePath::new(below.as_deref(), &file.name, &Place::default());
                let location = all[root].at(path.0.clone());
                let contents =
                    file.found_instead.as_deref().map_or(Contents::Unknown, Contents::NoCode);
                all[root].entries.push(Entry { path, contents, is_alone: false, location });
            }
        }
        all.iter_mut().for_each(Self::settle_stubs);
        all
    }

    /// Makes the empty files and the links of packages count as they do on the disk, where a link that
    /// leads nowhere is not there. One with an absolute path may lead anywhere once it is installed.
    fn settle_stubs(&mut self) {
        let is_link = |entry: &Entry| {
            matches!(entry.contents, Contents::Record(RecordKind::Stub(Stub::Link(_))))
        };
        let mut paths = BTreeSet::new();
        if self.entries.iter().any(is_link) {
            paths.extend(self.entries.iter().map(|entry| format!("{}/", entry.path.installed())));
        }
        let exists = |path: String| {
            let start = path + "/";
            paths.range(start.clone()..).next().is_some_and(|it| it.starts_with(&start))
        };
        self.entries.retain_mut(|entry| {
            let Contents::Record(RecordKind::Stub(stub)) = entry.contents else { return true };
            let Stub::Link(target) = stub else {
                entry.contents = Contents::NoCode("an empty file");
                return true;
            };
            entry.contents = Contents::Unknown;
            target.starts_with('/')
                || slash_path::beside(entry.path.installed(), target).is_none_or(exists)
        });
    }

    /// The location of a folder or package, from its segments.
    pub fn at(&self, mut segments: Vec<String>) -> Location {
        segments.retain(|segment| !segment.is_empty());
        Location::BelowRoot { root: self.root, segments }
    }

    /// Places a fault that some files in a folder have together.
    pub fn blame(&self, folder: &[String], files: &[Location], fault: Fault) -> Vec<PlacedFault> {
        if self.blames_files {
            files.iter().map(|file| file.with(fault.clone())).collect()
        } else {
            vec![self.at(folder.to_vec()).with(fault)]
        }
    }

    fn add_file(&mut self, root: &Root, position: usize, file: &'r ReadFile) {
        let below = path_below(root, &file.name);
        let mut add = |place: &Place, contents| {
            self.entries.push(Entry {
                path: TreePath::new(below.as_deref(), &file.name, place),
                contents,
                is_alone: below.is_none() && place.files().next().is_none(),
                location: Location::InFile { file: position, place: place.clone() },
            });
        };
        let Ok(facts) = &file.facts else { return add(&Place::default(), Contents::Unknown) };
        for record in &facts.records {
            add(&record.place, Contents::Record(&record.kind));
        }
        for part in facts.skipped.iter().filter(|part| part.place.as_member().is_some()) {
            add(
                &part.place,
                if part.reason == EXCLUDED {
                    Contents::Unknown
                } else {
                    Contents::NoCode(part.reason)
                },
            );
        }
        for object in facts.objects.iter().filter(|facts| facts.object.target.is_none()) {
            add(&object.object.place, Contents::Unknown);
        }
        for trouble in &facts.troubles {
            if let Trouble::Fault(place, Fault { unread: Some(_), .. }) = trouble {
                add(place, Contents::Unknown);
            }
        }
    }
}

/// It is `None` if the PATH is no folder. Where PATHs overlap, a file's name is relative to the first.
fn path_below(root: &Root, name: &FileName) -> Option<String> {
    let below = name.path.strip_prefix(&root.name.path).ok();
    root.is_folder.then(|| below.map_or_else(|| name.text_below_root(), printable_path))
}

/// Adds each fault once, also where two PATHs lead to its file.
pub(super) fn add_faults(run: &mut RunFacts, faults: Vec<PlacedFault>) {
    let mut seen = HashSet::new();
    for PlacedFault { location, fault } in faults {
        if !seen.insert((location.clone(), fault.message.clone())) {
            continue;
        }
        match location {
            Location::InFile { file, place } => {
                if let Ok(facts) = &mut run.files[file].facts {
                    facts.add_fault(place, fault);
                }
            }
            Location::BelowRoot { root, segments } => add_below_root(run, root, &segments, fault),
        }
    }
}

fn add_below_root(run: &mut RunFacts, root: usize, segments: &[String], fault: Fault) {
    let mut name = FileName { origin: Origin::Run, ..run.roots[root].name.clone() };
    let mut members = segments;
    if let (true, Some((below, rest))) = (run.roots[root].is_folder, segments.split_first()) {
        name = name.of_part_below(below);
        members = rest;
    }
    // Faults of one PATH that follow each other share an entry in the report.
    let is_last = |file: &ReadFile| {
        !file.name.is_file() && file.roots == [root] && file.name.path == name.path
    };
    if !run.files.last().is_some_and(is_last) {
        let facts = Ok(FileFacts::default());
        run.files.push(ReadFile { name, roots: vec![root], real_paths: Vec::new(), facts });
    }
    if let Some(ReadFile { facts: Ok(facts), .. }) = run.files.last_mut() {
        facts.add_fault(Place::of_member(members), fault);
    }
}
