//! `kdbind patch`.

use std::fs::{self, Metadata};
use std::path::Path;

use super::arguments::{Patch, PatchFormat};
use super::batch::{self, Stop, Task};
use super::console::{self, Stream};
use super::contents::{Contents, is_standard_stream};
use super::identity::version;
use super::inputs::{Inputs, Origin, Sameness};
use super::output::{self, Draft};
use super::problem::{Problem, Status};
use super::{heap, turn};
use crate::bytes::name::printable;
use crate::bytes::pieces::Pieces;
use crate::patch::{self, PatchOptions, Strictness};
use crate::render::{json, text};
use crate::report::Report;

/// How often a file may be replaced by someone else while it is being patched.
const ATTEMPTS: usize = 8;

pub(super) fn run(arguments: &Patch) -> Result<Status, Problem> {
    let options = arguments.binding.options(&arguments.limits);
    options.validate()?;
    let out = arguments.output.as_deref();
    if out.is_some() && (arguments.paths.len() > 1 || arguments.paths[0].is_dir()) {
        return Err(Problem::usage(
            "-o takes one input file. Without -o, each input is patched in place.",
        ));
    }
    let has_standard_input = arguments.paths.iter().any(|path| is_standard_stream(path));
    let bytes_go_out =
        !arguments.dry_run && out.map_or(has_standard_input, output::is_standard_output);
    let (mut summary, status) = batch::run(
        Inputs::find(&arguments.paths, Sameness::Entry),
        &arguments.limits.context(),
        |task| match out {
            _ if arguments.dry_run || matches!(task.file.origin, Origin::Led(..)) => {
                task.read(|contents| Ok(patched(task, contents, &options)?.0))
            }
            Some(out) if is_same_entry(out, task.path()) => in_place(task, &options),
            Some(out) => to_file(task, out, &options),
            None if is_standard_stream(task.path()) => to_file(task, task.path(), &options),
            None => in_place(task, &options),
        },
    );
    summary.give_fingerprints();
    console::warn_of(summary.objects());
    // One object may lack a handle that --bind names, but if all do, the name is likely wrong.
    for name in options.bind.iter().map(|(handle, _)| printable(handle)).filter(|_| status == 0) {
        if !summary.objects().flat_map(|object| &object.handles).any(|handle| handle.symbol == name)
        {
            console::warn(&Problem::usage(format!(
                "no code object has the handle '{name}' that --bind names."
            )));
        }
    }
    let stream = if bytes_go_out { Stream::Error } else { Stream::Output };
    stream.print(|out| match arguments.format {
        PatchFormat::Text => text::patch(out, &summary, arguments.dry_run),
        PatchFormat::Json => json::write(out, &summary, json::Command::Patch),
    })?;
    Ok(status)
}

fn patched<'a>(
    task: &'a Task,
    contents: &'a Contents,
    options: &PatchOptions,
) -> Result<(Report, Option<Pieces<'a>>), Stop> {
    // The threads of a batch have heaps of their own.
    if task.is_alone {
        heap::prepare_for_patch(contents.bytes());
    }
    let strictness = if task.file.is_named() { Strictness::MustHave } else { Strictness::MayLack };
    patch::file(task.input(contents), options, strictness, task.context)
        .map_err(|error| task.stop(error))
}

fn to_file(task: &Task, out: &Path, options: &PatchOptions) -> Result<Report, Stop> {
    task.read(|contents| {
        let (report, pieces) = patched(task, contents, options)?;
        if pieces.is_some() || is_standard_stream(out) || !is_current(out, &contents.metadata) {
            let pieces = pieces.unwrap_or_else(|| contents.bytes().into());
            output::write(out, &pieces, contents)
                .map_err(|error| Problem::io(out, "write it", &error))?;
        }
        Ok(report)
    })
}

/// Whether `-o` names the input itself, and not another hard link to it. Inodes cannot tell, since
/// another run may replace the file between two looks.
fn is_same_entry(out: &Path, input: &Path) -> bool {
    !is_standard_stream(input)
        && !output::is_standard_output(out)
        && out.is_file()
        && fs::canonicalize(out).is_ok_and(|out| fs::canonicalize(input).is_ok_and(|it| it == out))
}

/// Whether `path` still leads to the file as it was read.
fn is_current(path: &Path, read: &Metadata) -> bool {
    fs::metadata(path).is_ok_and(|now| version(&now) == version(read))
}

fn in_place(task: &Task, options: &PatchOptions) -> Result<Report, Stop> {
    let path = task.path();
    if task.file.is_named() && fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
        return Err(Problem::about(
            path,
            "only a regular file can be patched in place. Name an output with -o.",
        )
        .into());
    }
    let cannot = |error: std::io::Error| Problem::io(path, "replace it", &error);
    let attempt = |contents: &Contents| -> Result<_, Stop> {
        let (report, pieces) = patched(task, contents, options)?;
        let Some(pieces) = pieces else { return Ok(Some(report)) };
        let draft =
            Draft::replacing(path, &contents.metadata, &pieces, contents).map_err(cannot)?;
        // Otherwise a file that a linker has just written would give way to a patch of its forerunner.
        if !is_current(path, &contents.metadata) {
            return Ok(None);
        }
        draft.replace().map_err(cannot)?;
        Ok(Some(report))
    };
    for _ in 0..ATTEMPTS {
        let contents = Contents::of(path, turn::open(path), task.progress)?;
        if let Some(report) = contents.read_by(|| attempt(&contents))? {
            return Ok(report);
        }
    }
    Err(Problem::about(
        path,
        "it keeps changing while it is patched. Patch it when the build has finished.",
    )
    .into())
}
