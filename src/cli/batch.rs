//! Does one job on many files. A bad file does not stop the rest.

use std::path::{Path, PathBuf};

use super::console;
use super::contents::Contents;
use super::inputs::{InputFile, Inputs, Sameness};
use super::problem::{FAULT, Problem, Status};
use super::progress::Progress;
use crate::bytes::context::Context;
use crate::container;
use crate::diagnostic::{Error, ErrorKind};
use crate::render::summary::{FileReport, Summary};
use crate::report::Report;

/// One file's turn.
pub(super) struct Task<'t> {
    pub file: &'t InputFile,
    pub progress: &'t Progress,
    pub context: &'t Context,
    /// The batch has no other file.
    pub is_alone: bool,
}

/// Why a file has no report.
pub(super) enum Stop {
    /// A walk found it, and it is not meant to load.
    Skipped,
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
        self.read_opened(&Contents::open(self.path(), self.progress)?, work)
    }

    pub fn read_opened<T>(
        &self,
        contents: &Contents,
        work: impl FnOnce(&Contents) -> Result<T, Stop>,
    ) -> Result<T, Stop> {
        let is_meant_to_load = |bytes: &[u8]| {
            container::is_recognized(bytes) && !container::is_unloadable_object(bytes)
        };
        contents.read_by(|| match self.file.is_named() || is_meant_to_load(contents.bytes()) {
            true => work(contents),
            false => Err(Stop::Skipped),
        })
    }

    pub fn stop(&self, error: Error) -> Stop {
        match error.kind() {
            ErrorKind::NoCodeObject if !self.file.is_named() => Stop::Skipped,
            _ => Problem::in_file(self.path(), error).into(),
        }
    }
}

/// Runs the job, and reports its problems on standard error.
pub(super) fn run(
    paths: &[PathBuf],
    sameness: Sameness,
    context: &Context,
    job: impl Fn(&Task) -> Result<Report, Stop> + Sync,
) -> (Summary, Status) {
    let Inputs { files, mut problems, skipped, bytes, .. } = Inputs::find(paths, sameness);
    let progress = Progress::new(files.len());
    let is_alone = files.len() == 1;
    let results = context.threads.map(&files, bytes, |file| {
        let result = job(&Task { file, progress: &progress, context, is_alone });
        progress.finished_file();
        result
    });
    drop(progress);

    let mut summary = Summary { skipped_files: skipped, ..Summary::default() };
    for (file, result) in files.into_iter().zip(results) {
        match result {
            Ok(report) => summary.files.push(FileReport::new(file.path, report)),
            Err(Stop::Skipped) => summary.skipped_files += 1,
            Err(Stop::Problem(problem)) => problems.push(problem),
        }
    }
    if summary.files.is_empty() && problems.is_empty() {
        problems.extend(paths.iter().map(|path| Problem::in_file(path, Error::no_code_object())));
    }
    let mut status =
        if summary.files.iter().any(|file| file.report.has_errors()) { FAULT } else { 0 };
    for problem in problems {
        console::complain(&problem);
        status = status.max(problem.status);
        summary.failures.push(problem.failure);
    }
    (summary, status)
}
