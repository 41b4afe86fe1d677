//! `kdbind verify`.

use std::path::{Path, PathBuf};

use super::arguments::{Verify, VerifyFormat};
use super::batch::{self, Stop, Task};
use super::console::{self, Stream};
use super::contents::Contents;
use super::exceptions::is_match;
use super::inputs::{Inputs, Origin, Other, Sameness};
use super::problem::{Problem, Status};
use super::progress::Progress;
use super::{baseline, configuration};
use crate::bytes::context::Context;
use crate::bytes::pattern::PathPattern;
use crate::container::{EXCLUDED, Input};
use crate::render::summary::{FileReport, Summary};
use crate::render::{json, junit, sarif, text};
use crate::report::Report;
use crate::verify::{Spread, Verifier};

pub(super) fn run(flags: Verify) -> Result<Status, Problem> {
    let (settings, exceptions) = configuration::apply(flags)?;
    let Verify { paths, against, rules, exclude, baseline, format, verbose, limits, .. } = settings;
    let verifier = Verifier::new(&rules.options(&limits))?;
    let baseline = baseline.as_deref().map(baseline::Baseline::read).transpose()?;

    let (mut summary, status) =
        check(paths, against.as_deref(), &exclude, &verifier, &limits.context())?;
    exceptions.apply(&mut summary, &verifier);
    summary.give_fingerprints();
    if let Some(baseline) = baseline {
        baseline.mark(&mut summary);
    }

    let (output, format) = (Stream::Output, format.unwrap_or(VerifyFormat::Text));
    if verbose {
        console::list_skipped(&summary, matches!(format, VerifyFormat::Text))?;
    }
    match format {
        VerifyFormat::Text => output.print_styled(|out| text::verify(out, &summary)),
        VerifyFormat::Json => output.print(|out| json::write(out, &summary, json::Command::Verify)),
        VerifyFormat::Sarif => output.print(|out| sarif::write(out, &summary)),
        VerifyFormat::Junit => output.print(|out| junit::write(out, &summary)),
    }?;
    Ok(status.max(batch::status_of(&summary)))
}

fn check(
    paths: Vec<PathBuf>,
    against: Option<&Path>,
    excluded: &[PathPattern],
    verifier: &Verifier,
    context: &Context,
) -> Result<(Summary, Status), Problem> {
    let unshown = Progress::new(0);
    let mut inputs = Inputs::find(&paths, Sameness::Contents);
    let original = match against {
        None => Original::None,
        Some(tree) if tree.is_dir() => {
            inputs.expect_twins(tree);
            Original::Tree(tree)
        }
        Some(file) => Original::File(file, Box::new(Contents::open(file, &unshown)?)),
    };
    let mut spreads = vec![Spread::default(); paths.len()];
    let job = |task: &Task| {
        if excluded.iter().any(|pattern| is_match(pattern, task.path(), &task.file.within_root())) {
            return Err(Stop::Skipped(EXCLUDED.into()));
        }
        original.verify(verifier, task, excluded)
    };
    let (mut summary, status) = batch::run_and_gather(inputs, context, job, |file, spread| {
        if !matches!(file.origin, Origin::Led(..)) {
            file.roots.iter().for_each(|&root| spreads[root].merge(spread.clone()));
        }
    });
    for (path, spread) in paths.into_iter().zip(spreads) {
        let report = Some(verifier.spread(&spread)).filter(|report| !report.objects.is_empty());
        let of_all = |report| FileReport { is_file: false, ..FileReport::new(path, report) };
        summary.files.extend(report.map(of_all));
    }
    Ok((summary, status))
}

/// What `--against` names.
enum Original<'a> {
    None,
    /// It is read once, since it may be a pipe.
    File(&'a Path, Box<Contents<'a>>),
    Tree(&'a Path),
}

impl Original<'_> {
    fn verify(
        &self,
        verifier: &Verifier,
        task: &Task,
        excluded: &[PathPattern],
    ) -> Result<(Report, Spread), Stop> {
        let check = |original: Option<Input>| {
            task.read(|contents| {
                let verified = verifier.file(
                    Input { excluded, ..task.input(contents) },
                    original,
                    task.context,
                );
                verified.map_err(|error| task.stop(error))
            })
        };
        let twin = match (self, &task.file.origin) {
            (Self::None, _) => return check(None),
            (Self::File(path, _), Origin::Led(..)) => task.file.twin(Other::File(path)),
            (Self::File(_, file), _) => {
                return file.read_by(|| check(Some(Input { excluded, ..file.input() })));
            }
            (Self::Tree(tree), _) => task.file.twin(Other::Tree(tree)),
        };
        let twin = match Contents::open_regular(&twin, task.progress) {
            Ok(twin) => twin,
            // A file that has no code object needs no twin.
            Err(problem) => return check(None).and(Err(problem.into())),
        };
        let original = Input { is_named: false, excluded, ..twin.input() };
        twin.read_by(|| match task.file.origin {
            Origin::Expected(_) if !task.path().is_file() => Ok((
                verifier.absent(original, task.context).ok_or(Stop::Absent)?,
                Spread::default(),
            )),
            _ => check(Some(original)),
        })
    }
}
