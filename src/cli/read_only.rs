//! `kdbind verify` and `kdbind inspect`.

use std::path::{Path, PathBuf};

use super::arguments::{Inspect, InspectFormat, Verify, VerifyFormat};
use super::batch::{self, Task};
use super::console::Stream;
use super::contents::Contents;
use super::inputs::Sameness;
use super::progress::Progress;
use super::{Problem, Status};
use crate::report::json::{self, Command};
use crate::report::{dot, junit, sarif, table, text};
use crate::verify::Verifier;
use crate::{InspectOptions, container};

pub(super) fn verify(arguments: Verify) -> Result<Status, Problem> {
    let Verify { paths, against, rules, format, limits } = arguments;
    let verifier: Verifier = Verifier::new(&rules.options(&limits))?;
    let unshown: Progress = Progress::new(0);
    let tree: Option<&Path> = against.as_deref().filter(|path| path.is_dir());
    let single: Option<Contents> = against
        .as_deref()
        .filter(|_| tree.is_none())
        .map(|path| open_original(path, &unshown))
        .transpose()?;
    let check = |task: &Task, contents: &Contents, original: Option<&Contents>| {
        let verify = || {
            let original = original.map(|original| original.input(task.threads));
            verifier.file(contents.input(task.threads), original).map_err(|error| task.stop(error))
        };
        original.map_or_else(verify, |original| original.read_by(verify))
    };
    let (summary, status) = batch::run(&paths, Sameness::Contents, |task| {
        task.read(|contents| {
            match tree.map(|tree| open_original(&twin_path(tree, task), task.progress)) {
                None => check(task, contents, single.as_ref()),
                Some(Ok(twin)) => check(task, contents, Some(&twin)),
                // A file that has no code object needs no twin.
                Some(Err(problem)) => check(task, contents, None).and(Err(problem.into())),
            }
        })
    });
    Stream::Output.print(|out, colour| match format {
        VerifyFormat::Text => text::verify(out, &summary, colour),
        VerifyFormat::Json => json::write(out, &summary, Command::Verify),
        VerifyFormat::Sarif => sarif::write(out, &summary),
        VerifyFormat::Junit => junit::write(out, &summary),
    })?;
    Ok(status)
}

fn twin_path(tree: &Path, task: &Task) -> PathBuf {
    tree.join(
        task.file
            .within
            .as_deref()
            .or(task.path().file_name().map(Path::new))
            .unwrap_or(task.path()),
    )
}

fn open_original<'p>(path: &Path, progress: &'p Progress) -> Result<Contents<'p>, Problem> {
    let contents: Contents = Contents::open(path, progress)?;
    if !container::is_recognized(contents.bytes()) {
        return Err(Problem::in_file(path, crate::Error::no_code_object()));
    }
    Ok(contents)
}

pub(super) fn inspect(arguments: &Inspect) -> Result<Status, Problem> {
    let options: InspectOptions = InspectOptions { max_inflated: arguments.limits.max_inflated() };
    let (summary, status) = batch::run(&arguments.paths, Sameness::Contents, |task| {
        task.read(|contents| {
            crate::inspect::file(contents.input(task.threads), &options)
                .map_err(|error| task.stop(error))
        })
    });
    Stream::Output.print(|out, _| match arguments.format {
        InspectFormat::Text => table::write(out, &summary),
        InspectFormat::Json => json::write(out, &summary, Command::Inspect),
        InspectFormat::Dot => dot::write(out, &summary),
    })?;
    Ok(status)
}
