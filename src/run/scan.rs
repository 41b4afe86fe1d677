//! Does one job on each file that discovery has found. A bad file does not stop the rest.

use std::path::Path;

use hashbrown::HashMap;

use crate::container::{HashTime, Input};
use crate::diagnostic::{Error, NoCode, Result};
use crate::files::contents::Contents;
use crate::files::discovery::{Discovery, InputFile};
use crate::report::{Mention, Skipped};
use crate::resources::context::{Context, Observer};
use crate::text::name::printable_path;
use crate::text::pattern::PathPatterns;
use crate::tree::{self, FileFacts, PassedOver, ReadFile, RunFacts, Scanned};

/// Whether the hard links of one file share the work on it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sharing {
    /// The job depends on nothing but the file's bytes.
    ByContents,
    /// The job writes files, or depends on the file's name.
    None,
}

/// The work on one file.
pub(crate) struct Task<'t> {
    pub file: &'t InputFile,
    pub context: &'t Context,
    pub observer: &'t dyn Observer,
    pub excluded: &'t PathPatterns,
    /// No other file is read at the same time.
    pub is_alone: bool,
}

impl Task<'_> {
    pub fn path(&self) -> &Path {
        &self.file.name.path
    }

    /// Opens the file and does work on its bytes, whose errors are then about this file. The hashes
    /// of its bundles are checked together with those of the other files, when all have been read.
    pub fn read<T>(
        &self,
        work: impl FnOnce(Input) -> Result<FileFacts<T>>,
    ) -> Result<FileFacts<T>> {
        let contents = Contents::open(self.path(), self.observer)?;
        let input = self.input(&contents).with_hashes(HashTime::EndOfRun);
        contents.read_by(|| work(input).map_err(|error| error.in_file(self.path())))
    }

    pub fn input<'a>(&'a self, contents: &'a Contents) -> Input<'a> {
        Input {
            is_named: self.file.name.is_named(),
            has_neighbours: self.file.has_neighbours,
            is_behind_link: self.file.is_behind_link,
            excluded: self.excluded,
            ..contents.input()
        }
    }
}

pub(crate) struct Scan<'s> {
    pub context: &'s Context,
    pub observer: &'s dyn Observer,
    pub sharing: Sharing,
}

impl Scan<'_> {
    /// Runs the job on the files, and then on the kpack archives that they lead to.
    pub fn run<T: Clone + Send>(
        &self,
        mut discovery: Discovery,
        job: impl Fn(&Task) -> Result<FileFacts<T>> + Sync,
    ) -> RunFacts<T> {
        let mut results = self.read_all(&discovery.files, discovery.excluded, &job);
        for (position, facts) in results.iter().enumerate() {
            if let Ok(facts) = facts
                && let Some(library) = facts.own_split_library()
            {
                discovery.follow_leads(position, &library.split.patterns);
            }
        }
        let needed = &mut discovery.files[results.len()..];
        needed.sort_by(|a, b| a.name.path.cmp(&b.name.path));
        results.extend(self.read_all(needed, discovery.excluded, &job));

        let Discovery { roots, files, errors, skipped, passed_over, .. } = discovery;
        let mut run = Scanned { roots, files: Vec::new(), errors, skipped, passed_over };
        for (file, facts) in files.into_iter().zip(results) {
            let mut loader_members = Vec::new();
            let facts = facts.and_then(|mut facts| {
                let Some(what) = facts.without_code.take() else { return Ok(facts) };
                loader_members = facts.into_loader_members();
                Err(Error::no_code_object(what).in_file(&file.name.path))
            });
            match reason_to_skip(&file, &facts) {
                Some(_) if file.is_only_expected => {}
                Some(reason) => {
                    run.skipped.push(Skipped {
                        path: printable_path(&file.name.path),
                        reason: reason.to_string().into(),
                        mention: Mention::Counted,
                    });
                    run.passed_over.push(PassedOver {
                        name: file.name,
                        roots: file.roots,
                        contents: tree::Contents::NoCode(reason.clone()),
                        loader_members,
                    });
                }
                None => {
                    let InputFile { name, roots, real_paths, .. } = file;
                    run.files.push(ReadFile { name, roots, real_paths, facts, loader_members });
                }
            }
        }
        RunFacts::new(run)
    }

    /// Gives one result for each file, in their order.
    fn read_all<T: Clone + Send>(
        &self,
        files: &[InputFile],
        excluded: &PathPatterns,
        job: &(impl Fn(&Task) -> Result<FileFacts<T>> + Sync),
    ) -> Vec<Result<FileFacts<T>>> {
        let first_names = self.first_names(files);
        let distinct = Vec::from_iter((0..files.len()).filter(|&at| first_names[at] == at));
        let read = |file: &InputFile| {
            let is_alone = distinct.len() == 1;
            job(&Task { file, context: self.context, observer: self.observer, excluded, is_alone })
        };

        self.observer.found_files(distinct.len());
        let size = distinct.iter().map(|&at| files[at].size).sum();
        self.observer.found_bytes(size);
        let distinct_results = self.context.threads.map(&distinct, size, |&at| {
            let result = read(&files[at]);
            self.observer.finished_file();
            result
        });

        let mut distinct_results = distinct_results.into_iter();
        let mut results: Vec<Result<FileFacts<T>>> = Vec::with_capacity(files.len());
        for (file, first) in files.iter().zip(first_names) {
            let result = match results.get(first) {
                None => distinct_results.next().expect("each first name has been read"),
                Some(shared) if shared.is_ok() || reason_to_skip(file, shared).is_some() => {
                    shared.clone()
                }
                // An error has the file's name in it, so each name gets its own.
                Some(_) => read(file),
            };
            results.push(result);
        }
        for facts in results.iter_mut().flatten() {
            facts.settle_hashes(&self.context.budget.hash_queue);
        }
        results
    }

    /// For each file, the position of the first one whose facts it can share. Mostly that is its own.
    fn first_names(&self, files: &[InputFile]) -> Vec<usize> {
        let mut first_by_inode = HashMap::new();
        let mut first_names = Vec::with_capacity(files.len());
        for (position, file) in files.iter().enumerate() {
            first_names.push(match file.inode {
                Some(inode) if self.sharing == Sharing::ByContents => *first_by_inode
                    .entry((inode, file.name.is_named(), file.has_neighbours))
                    .or_insert(position),
                _ => position,
            });
        }
        first_names
    }
}

/// What a file is, if it has no code and nobody has asked for it. A pattern such as `dist/*.whl` asks
/// for the packages of a folder, of which some may have none.
fn reason_to_skip<'r, T>(file: &InputFile, result: &'r Result<FileFacts<T>>) -> Option<&'r NoCode> {
    match result {
        Err(Error { found_instead: Some(what), .. }) => {
            let is_one_of_many = file.has_neighbours && what.is_package;
            (!file.name.is_named() || is_one_of_many).then_some(what)
        }
        _ => None,
    }
}
