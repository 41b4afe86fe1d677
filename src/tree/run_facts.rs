//! Builds the tree, once, from the facts of all files.

use super::file_facts::FileFacts;
use super::file_name::FileName;
use super::files::{DiskFile, FileState, PassedOver, Root};
use super::join;
use super::location::{FileId, PlacedFault, Start};
use super::member::{Contents, Member};
use super::structure::Tree;
use crate::container::Place;
use crate::diagnostic::Error;
use crate::report::Skipped;

/// One name of a file that has device code or a fault, or that could not be read.
pub(crate) struct ReadFile<T> {
    pub name: FileName,
    pub roots: Vec<usize>,
    pub real_paths: Vec<String>,
    pub facts: Result<FileFacts<T>, Error>,
    /// As in `PassedOver`, for a file that was named and has no code.
    pub loader_members: Vec<Member>,
}

/// What a scan has made of its PATHs.
pub(crate) struct Scanned<T> {
    pub roots: Vec<Root>,
    pub files: Vec<ReadFile<T>>,
    pub passed_over: Vec<PassedOver>,
    pub errors: Vec<Error>,
    pub skipped: Vec<Skipped>,
}

/// All that one job has found in all its files. No fault has a severity yet.
pub(crate) struct RunFacts<T> {
    pub tree: Tree,
    pub faults: Vec<PlacedFault>,
    /// The job's own result for each object of the tree.
    pub results: Vec<T>,
    /// What kept files from being found.
    pub errors: Vec<Error>,
    /// The files that the report lists as skipped.
    pub skipped: Vec<Skipped>,
}

impl<T> RunFacts<T> {
    pub fn new(scanned: Scanned<T>) -> Self {
        let Scanned { roots, files, passed_over, errors, skipped } = scanned;
        let mut tree = Tree { roots, ..Tree::default() };
        tree.files.reserve_exact(files.len() + passed_over.len());
        let mut run = Self { tree, faults: Vec::new(), results: Vec::new(), errors, skipped };
        for file in files {
            run.add_read_file(file);
        }
        for PassedOver { name, roots, contents, loader_members } in passed_over {
            let start = run.start();
            run.add_without_facts(contents, loader_members);
            run.end_file(start, name, roots, Vec::new(), FileState::PassedOver);
        }
        run.faults.extend(join::join(&mut run.tree));
        run
    }

    /// The run of a function that takes bytes. `name` is what messages call them.
    pub fn of_bytes(name: &str, facts: FileFacts<T>) -> Self {
        let name = FileName::of_stream(name);
        let root = Root {
            name: name.clone(),
            is_folder: false,
            real_folder: Default::default(),
            neighbours: None,
        };
        let (real_paths, loader_members) = Default::default();
        let file = ReadFile { name, roots: vec![0], real_paths, facts: Ok(facts), loader_members };
        let (passed_over, errors, skipped) = Default::default();
        Self::new(Scanned { roots: vec![root], files: vec![file], passed_over, errors, skipped })
    }

    /// Gives the same facts with other results.
    pub fn map<U>(self, change: impl FnMut(T) -> U) -> RunFacts<U> {
        let Self { tree, faults, results, errors, skipped } = self;
        RunFacts {
            tree,
            faults,
            results: results.into_iter().map(change).collect(),
            errors,
            skipped,
        }
    }

    fn start(&self) -> Start {
        let Tree { files, members, objects, .. } = &self.tree;
        Start { file: files.len(), member: members.len(), object: objects.len() }
    }

    fn add_read_file(&mut self, file: ReadFile<T>) {
        let start = self.start();
        let state = match file.facts {
            Ok(facts) => self.add_facts(facts, start),
            Err(error) => {
                self.add_without_facts(Contents::Unknown, file.loader_members);
                FileState::Failed(Box::new(error))
            }
        };
        self.end_file(start, file.name, file.roots, file.real_paths, state);
    }

    fn add_facts(&mut self, facts: FileFacts<T>, start: Start) -> FileState {
        let FileFacts { mut members, mut objects, results, mut faults, log, .. } = facts;
        members.iter_mut().for_each(|member| member.shift_to(start));
        objects.iter_mut().for_each(|object| object.member.0 += start.member);
        faults.iter_mut().for_each(|fault| fault.location.shift_to(start));
        append(&mut self.tree.members, members);
        append(&mut self.tree.objects, objects);
        append(&mut self.results, results);
        append(&mut self.faults, faults);
        FileState::Read(Box::new(log))
    }

    /// Adds the members of the next file, of which the first is the file itself.
    fn add_without_facts(&mut self, contents: Contents, loader_members: Vec<Member>) {
        let file = FileId(self.tree.files.len());
        let itself = self.tree.members.len();
        self.tree.members.push(Member { file, ..Member::new(Place::default(), contents) });
        for member in loader_members {
            if member.place.is_whole_file() {
                self.tree.members[itself].role = member.role;
            } else {
                self.tree.members.push(Member { file, ..member });
            }
        }
    }

    /// Adds a file whose members and objects are those from `start` on.
    fn end_file(
        &mut self,
        start: Start,
        name: FileName,
        roots: Vec<usize>,
        real_paths: Vec<String>,
        state: FileState,
    ) {
        let end = self.start();
        let members = start.member..end.member;
        let objects = start.object..end.object;
        self.tree.files.push(DiskFile { name, roots, real_paths, state, members, objects });
    }
}

/// Most runs have one large file, whose lists then need no copy.
fn append<T>(all: &mut Vec<T>, mut more: Vec<T>) {
    if all.is_empty() {
        *all = more;
    } else {
        all.append(&mut more);
    }
}
