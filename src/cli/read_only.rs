//! `kdbind verify` and `kdbind inspect`.

use std::path::Path;

use super::arguments::{Inspect, InspectFormat, Verify, VerifyFormat};
use super::batch::{self, Task};
use super::console::Stream;
use super::contents::Contents;
use super::inputs::Sameness;
use super::problem::{Problem, Status};
use super::progress::Progress;
use crate::analysis::pairing::twin_path;
use crate::container;
use crate::diagnostic::Error;
use crate::render::{dot, json, junit, sarif, table, text};
use crate::verify::Verifier;

pub(super) fn verify(arguments: Verify) -> Result<Status, Problem> {
    let Verify { paths, against, rules, format, limits } = arguments;
    let verifier = Verifier::new(&rules.options(&limits))?;
    let unshown = Progress::new(0);
    let tree = against.as_deref().filter(|path| path.is_dir());
    let single = against
        .as_deref()
        .filter(|_| tree.is_none())
        .map(|path| open_original(path, &unshown))
        .transpose()?;
    let check = |task: &Task, contents: &Contents, original: Option<&Contents>| {
        let verify = || {
            let original = original.map(|original| original.input());
            verifier
                .file(contents.input(), original, task.context)
                .map_err(|error| task.stop(error))
        };
        original.map_or_else(verify, |original| original.read_by(verify))
    };
    let (summary, status) = batch::run(&paths, Sameness::Contents, &limits.context(), |task| {
        task.read(|contents| {
            match tree.map(|tree| {
                open_original(
                    &twin_path(tree, task.path(), task.file.within.as_deref()),
                    task.progress,
                )
            }) {
                None => check(task, contents, single.as_ref()),
                Some(Ok(twin)) => check(task, contents, Some(&twin)),
                // A file that has no code object needs no twin.
                Some(Err(problem)) => check(task, contents, None).and(Err(problem.into())),
            }
        })
    });
    let output = Stream::Output;
    match format {
        VerifyFormat::Text => output.print_styled(|out| text::verify(out, &summary)),
        VerifyFormat::Json => output.print(|out| json::write(out, &summary, json::Command::Verify)),
        VerifyFormat::Sarif => output.print(|out| sarif::write(out, &summary)),
        VerifyFormat::Junit => output.print(|out| junit::write(out, &summary)),
    }?;
    Ok(status)
}

fn open_original<'p>(path: &Path, progress: &'p Progress) -> Result<Contents<'p>, Problem> {
    let contents = Contents::open(path, progress)?;
    if !container::is_recognized(contents.bytes()) {
        return Err(Problem::in_file(path, Error::no_code_object()));
    }
    Ok(contents)
}

pub(super) fn inspect(arguments: &Inspect) -> Result<Status, Problem> {
    let (summary, status) =
        batch::run(&arguments.paths, Sameness::Contents, &arguments.limits.context(), |task| {
            task.read(|contents| {
                crate::inspect::file(contents.input(), task.context)
                    .map_err(|error| task.stop(error))
            })
        });
    Stream::Output.print(|out| match arguments.format {
        InspectFormat::Text => table::write(out, &summary),
        InspectFormat::Json => json::write(out, &summary, json::Command::Inspect),
        InspectFormat::Dot => dot::write(out, &summary),
    })?;
    Ok(status)
}
