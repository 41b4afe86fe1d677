//! `kdbind link`: runs the real linker, and binds what it has freshly linked.

mod linker;
mod lld_arguments;
mod log;
pub(crate) mod response_file;
mod script;
pub(super) mod shim;

use std::fs::{self, Metadata};
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output, Stdio};

use lld_arguments::Destination;
use log::Outcome;

use super::arguments::Link;
use super::console::{self, Stream};
use super::contents::{Contents, version};
use super::output::{self, Draft};
use super::problem::{FAULT, Problem, Status};
use super::progress::Progress;
use crate::container::{self, Input};
use crate::flags::LimitFlags;
use crate::pieces::Pieces;
use crate::report::FileReport;
use crate::{HandleState, PatchOptions, patch};

const UNREAD: &str = "only the linker can read this response file, so the output is unknown and \
    was not bound. Make it a regular file.";

pub(super) fn run(arguments: &Link) -> Result<Status, Problem> {
    let options: PatchOptions = arguments.binding.options(&LimitFlags::default());
    options.validate()?;
    let linked: Linked = link(arguments, &options)
        .inspect_err(|_| log::append(Outcome::Failed, None, &arguments.linker))?;
    let Linked { linker, output, exit, bound } = linked;
    let outcome: Outcome = if exit.success() {
        *bound.as_ref().unwrap_or(&Outcome::Failed)
    } else {
        Outcome::LinkerFailed
    };
    log::append(outcome, output.as_deref(), &linker);
    if let Some(signal) = exit.signal() {
        let _ = signal_hook::low_level::emulate_default_handler(signal);
        return Ok(128_u8.wrapping_add(signal as u8));
    }
    match exit.code() {
        Some(0) => bound.map(|_| 0).map_err(|problem| Problem { status: FAULT, ..problem }),
        code => Ok(code.map_or(FAULT, |code| code as Status)),
    }
}

/// What came of a linker that ran.
struct Linked {
    linker: PathBuf,
    output: Option<PathBuf>,
    exit: ExitStatus,
    bound: Result<Outcome, Problem>,
}

fn link(arguments: &Link, options: &PatchOptions) -> Result<Linked, Problem> {
    let linker: PathBuf = linker::find(&arguments.linker)?;
    let mut command: Command = linker::command(&linker)?;
    // lld prints the name that it is called by, so that is the name as given.
    command.arg0(&arguments.linker).args(&arguments.arguments);
    let cannot_run = |error: std::io::Error| Problem::io(&linker, "run it", &error);
    let is_stream = |path: &Path| {
        path == Path::new("-") || (output::is_standard_output(path) && !path.is_file())
    };

    let Destination { output, unread } = lld_arguments::destination(&arguments.arguments)?;
    let (exit, bound): (ExitStatus, Result<Outcome, Problem>) = match output.as_deref() {
        Some(path) if is_stream(path) => {
            command.stdin(Stdio::inherit()).stderr(Stdio::inherit());
            let Output { status, stdout, .. } = command.output().map_err(cannot_run)?;
            (status, bind_stream(&stdout, status.success(), options))
        }
        path => {
            let before: Option<Metadata> = path.and_then(|path| fs::metadata(path).ok());
            let exit: ExitStatus = command.status().map_err(cannot_run)?;
            // Many options make lld succeed without linking, and an earlier output is then still there.
            let is_fresh = |now: Metadata| {
                now.is_file() && before.as_ref().map(version) != Some(version(&now))
            };
            let fresh: Option<&Path> =
                path.filter(|path| exit.success() && fs::metadata(path).is_ok_and(is_fresh));
            if let Some(file) = unread.filter(|_| exit.success() && fresh.is_none()) {
                console::warn(&Problem::about(&file, UNREAD));
            }
            (exit, fresh.map_or(Ok(Outcome::Passed), |path| bind_file(path, options)))
        }
    };
    Ok(Linked { linker, output, exit, bound })
}

/// The output's new bytes, if it is a code object with something to bind.
fn bind<'a>(
    path: &Path,
    input: Input<'a, '_>,
    options: &PatchOptions,
) -> Result<(Outcome, Option<Pieces<'a>>), Problem> {
    if !container::is_code_object(input.bytes) || container::is_unloadable_object(input.bytes) {
        return Ok((Outcome::Passed, None));
    }
    let (report, pieces) =
        patch::file(input, options, false).map_err(|error| Problem::in_file(path, error))?;
    let objects = FileReport::new(path.to_owned(), report).report.objects;
    console::warn_of(objects.iter());
    let bound: usize = objects
        .iter()
        .flat_map(|object| &object.handles)
        .filter(|handle| handle.state == HandleState::Bound)
        .count();
    Ok((if pieces.is_some() { Outcome::Bound(bound) } else { Outcome::Unchanged }, pieces))
}

fn bind_file(path: &Path, options: &PatchOptions) -> Result<Outcome, Problem> {
    let progress: Progress = Progress::new(1);
    let attempt = || -> Result<Outcome, Problem> {
        let contents: Contents = Contents::open(path, &progress)?;
        let (outcome, pieces) = bind(path, contents.input(), options)?;
        if let Some(pieces) = pieces {
            Draft::replacing(path, &contents.metadata, &pieces, &contents)
                .and_then(|draft| draft.replace_rebuildable(&contents.metadata))
                .map_err(|error| Problem::io(path, "replace it", &error))?;
        }
        Ok(outcome)
    };
    // make and ninja would take an unbound output as up to date.
    attempt().inspect_err(|_| {
        if let Err(error) = fs::remove_file(path) {
            console::complain(&Problem::io(path, "remove the unbound output", &error));
        }
    })
}

fn bind_stream(
    linked: &[u8],
    has_succeeded: bool,
    options: &PatchOptions,
) -> Result<Outcome, Problem> {
    let path: &Path = Path::new("-");
    let (outcome, pieces) = if has_succeeded {
        bind(path, Input::unwatched(linked), options)?
    } else {
        (Outcome::Passed, None)
    };
    let bytes: Pieces = pieces.unwrap_or_else(|| linked.into());
    (Stream::Output
        .file()
        .and_then(|mut out| bytes.slices().try_for_each(|slice| out.write_all(slice))))
    .map_err(|error| Problem::io(path, "write it", &error))?;
    Ok(outcome)
}
