//! `kdbind verify` and `kdbind inspect`.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use super::arguments::{Inspect, InspectFormat, Verify, VerifyFormat};
use super::batch::{self, Stop, Task};
use super::console::{self, Stream};
use super::contents::Contents;
use super::inputs::{Inputs, Origin, Sameness};
use super::problem::{Problem, Status};
use super::progress::Progress;
use crate::container::Input;
use crate::render::summary::{FileReport, Summary};
use crate::render::{dot, json, junit, sarif, table, text};
use crate::report::Report;
use crate::verify::{Spread, Verifier};

pub(super) fn verify(arguments: Verify) -> Result<Status, Problem> {
    let Verify { paths, against, rules, format, verbose, limits } = arguments;
    let verifier = Verifier::new(&rules.options(&limits))?;
    let unshown = Progress::new(0);
    let mut inputs = Inputs::find(&paths, Sameness::Contents);
    let original = match against.as_deref() {
        None => Original::None,
        Some(tree) if tree.is_dir() => {
            inputs.expect_twins(tree);
            Original::Tree(tree)
        }
        Some(file) => Original::File(file, Box::new(Contents::open(file, &unshown)?)),
    };
    let spreads = Mutex::new(vec![Spread::default(); paths.len()]);
    let (mut summary, status) = batch::run(inputs, &limits.context(), |task| {
        let (report, spread) = original.verify(&verifier, task)?;
        if !matches!(task.file.origin, Origin::Led(..)) {
            let mut spreads = spreads.lock().unwrap_or_else(PoisonError::into_inner);
            task.file.roots.iter().for_each(|&root| spreads[root].merge(spread.clone()));
        }
        Ok(report)
    });
    for (path, spread) in
        paths.into_iter().zip(spreads.into_inner().unwrap_or_else(PoisonError::into_inner))
    {
        let report = Some(verifier.spread(&spread)).filter(|report| !report.objects.is_empty());
        summary.files.extend(
            report.map(|report| FileReport { is_file: false, ..FileReport::new(path, report) }),
        );
    }
    let output = Stream::Output;
    list_skipped(&summary, verbose, matches!(format, VerifyFormat::Text))?;
    match format {
        VerifyFormat::Text => output.print_styled(|out| text::verify(out, &summary)),
        VerifyFormat::Json => output.print(|out| json::write(out, &summary, json::Command::Verify)),
        VerifyFormat::Sarif => output.print(|out| sarif::write(out, &summary)),
        VerifyFormat::Junit => output.print(|out| junit::write(out, &summary)),
    }?;
    Ok(status.max(batch::status_of(&summary)))
}

/// What `--against` names.
enum Original<'a> {
    None,
    /// It is read once, since it may be a pipe.
    File(&'a Path, Box<Contents<'a>>),
    Tree(&'a Path),
}

impl Original<'_> {
    fn verify(&self, verifier: &Verifier, task: &Task) -> Result<(Report, Spread), Stop> {
        let check = |original: Option<Input>| {
            task.read(|contents| {
                let verified = verifier.file(task.input(contents), original, task.context);
                verified.map_err(|error| task.stop(error))
            })
        };
        let twin = match (self, &task.file.origin) {
            (Self::None, _) => return check(None),
            (Self::File(path, _), Origin::Led(..)) => task.file.twin(path, false),
            (Self::File(_, file), _) => return file.read_by(|| check(Some(file.input()))),
            (Self::Tree(tree), _) => task.file.twin(tree, true),
        };
        let twin = match Contents::open_regular(&twin, task.progress) {
            Ok(twin) => twin,
            // A file that has no code object needs no twin.
            Err(problem) => return check(None).and(Err(problem.into())),
        };
        let original = Input { is_named: false, ..twin.input() };
        twin.read_by(|| match task.file.origin {
            Origin::Expected(_) if !task.path().is_file() => Ok((
                verifier.absent(original, task.context).ok_or(Stop::Absent)?,
                Spread::default(),
            )),
            _ => check(Some(original)),
        })
    }
}

pub(super) fn inspect(arguments: &Inspect) -> Result<Status, Problem> {
    let inputs = Inputs::find(&arguments.paths, Sameness::Contents);
    let (summary, status) = batch::run(inputs, &arguments.limits.context(), |task| {
        task.read(|contents| {
            crate::inspect::file(task.input(contents), task.context)
                .map_err(|error| task.stop(error))
        })
    });
    console::warn_of(summary.objects());
    list_skipped(&summary, arguments.verbose, matches!(arguments.format, InspectFormat::Text))?;
    Stream::Output.print(|out| match arguments.format {
        InspectFormat::Text => table::write(out, &summary),
        InspectFormat::Json => json::write(out, &summary, json::Command::Inspect),
        InspectFormat::Dot => dot::write(out, &summary),
    })?;
    Ok(status)
}

/// Beside a report for a program, the list goes to standard error.
fn list_skipped(summary: &Summary, is_verbose: bool, is_text: bool) -> Result<(), Problem> {
    let stream = if is_text { Stream::Output } else { Stream::Error };
    if is_verbose { stream.print(|out| text::skipped(out, summary)) } else { Ok(()) }
}
