//! Does one job on many files. A bad file does not stop the rest.

use std::path::Path;

use super::archives::Archives;
use super::console;
use super::contents::Contents;
use super::inputs::{InputFile, Inputs};
use super::problem::{FAULT, Problem, Status};
use super::progress::Progress;
use crate::bytes::context::Context;
use crate::bytes::name::printable_path;
use crate::container::{Folder, Input, Located, Pattern};
use crate::diagnostic::{Error, Rule, Severity};
use crate::render::summary::{FileReport, Summary};
use crate::report::{Report, Skipped};

const BARE_FOLDER: &str = "a folder in which no file has device code that could be read";

/// One file's turn.
pub(super) struct Task<'t> {
    pub file: &'t InputFile,
    pub progress: &'t Progress,
    pub context: &'t Context,
    /// The batch has no other file.
    pub is_alone: bool,
    archives: &'t Archives,
}

/// Why a file has no report.
pub(super) enum Stop {
    /// A walk found it, and it has no code. The text completes "it is ...".
    Skipped(String),
    /// It is not there, and need not be.
    Absent,
    Problem(Problem),
}

impl From<Problem> for Stop {
    fn from(problem: Problem) -> Self {
        Self::Problem(problem)
    }
}

impl Task<'_> {
    pub fn path(&self) -> &Path {
        &self.file.path
    }

    pub fn read<T>(&self, work: impl FnOnce(&Contents) -> Result<T, Stop>) -> Result<T, Stop> {
        let contents = Contents::open(self.path(), self.progress)?;
        contents.read_by(|| work(&contents))
    }

    pub fn input<'a>(&'a self, contents: &'a Contents) -> Input<'a> {
        let path = self.path().as_os_str().as_encoded_bytes();
        Input { is_named: self.file.is_named(), path, folder: Some(self), ..contents.input() }
    }

    pub fn stop(&self, error: Error) -> Stop {
        match error.instead.is_empty() || self.file.is_named() {
            true => Problem::in_file(self.path(), error).into(),
            false => Stop::Skipped(error.instead),
        }
    }
}

impl Folder for Task<'_> {
    fn archives(&self, pattern: &Pattern) -> Vec<Located> {
        self.archives.locate(self.file, pattern, self.progress)
    }
}

/// Runs the job on the inputs and on the archives that they lead to, and reports its problems on
/// standard error. The status is theirs alone.
pub(super) fn run(
    inputs: Inputs,
    context: &Context,
    job: impl Fn(&Task) -> Result<Report, Stop> + Sync,
) -> (Summary, Status) {
    run_and_gather(inputs, context, |task| Ok((job(task)?, ())), |_, ()| {})
}

/// The same for a job that gives more than a report. `gather` gets that, in the order of the files.
pub(super) fn run_and_gather<T: Send>(
    inputs: Inputs,
    context: &Context,
    job: impl Fn(&Task) -> Result<(Report, T), Stop> + Sync,
    mut gather: impl FnMut(&InputFile, T),
) -> (Summary, Status) {
    let Inputs { files, mut problems, skipped, bytes, roots, inodes, .. } = inputs;
    let archives = &Archives::default();
    let round = |files: Vec<InputFile>| {
        let (progress, is_alone) = (&Progress::new(files.len()), files.len() == 1);
        let results = context.threads.map(&files, bytes, |file| {
            let result = job(&Task { file, progress, context, is_alone, archives });
            progress.finished_file();
            result
        });
        files.into_iter().zip(results)
    };
    let first = round(files);
    let mut summary =
        Summary { skipped_files: skipped, has_one_root: roots.len() == 1, ..Summary::default() };
    let mut is_bare = vec![true; roots.len()];
    for (file, result) in first.chain(round(archives.take_new(&inodes))) {
        let has_something = match result {
            Ok((report, more)) => {
                gather(&file, more);
                let is_read = !is_only_unread(&report);
                let within = file.within_root();
                summary.files.push(FileReport { within, ..FileReport::new(file.path, report) });
                is_read
            }
            Err(Stop::Problem(problem)) => {
                problems.push(problem);
                true
            }
            Err(Stop::Skipped(reason)) => {
                summary
                    .skipped_files
                    .push(Skipped { path: printable_path(&file.path), reason: reason.into() });
                false
            }
            Err(Stop::Absent) => false,
        };
        file.roots.iter().for_each(|&root| is_bare[root] &= !has_something);
    }
    let has_nothing = problems.is_empty() && !is_bare.contains(&false);
    for (root, _) in roots.iter().zip(is_bare).filter(|(root, is_bare)| *is_bare && root.is_dir()) {
        let problem = Problem::in_file(root, Error::no_code_object(BARE_FOLDER));
        if has_nothing {
            problems.push(problem);
        } else {
            console::warn(&problem);
            summary
                .bare_folders
                .push(Skipped { path: printable_path(root), reason: BARE_FOLDER.into() });
        }
    }
    let mut status = 0;
    for problem in problems {
        console::complain(&problem);
        status = status.max(problem.status);
        summary.failures.push(problem.failure);
    }
    (summary, status)
}

/// What the findings alone earn.
pub(super) fn status_of(summary: &Summary) -> Status {
    if summary.files.iter().any(|file| file.report.has_errors()) { FAULT } else { 0 }
}

fn is_only_unread(report: &Report) -> bool {
    let mut findings = report.objects.iter().flat_map(|object| &object.findings).peekable();
    findings.peek().is_some()
        && findings
            .all(|one| one.rule == Rule::CodeUnread.name() && one.severity == Severity::Warning)
        && report.objects.iter().all(|object| object.target.is_none())
}
