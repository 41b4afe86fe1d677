//! `kdbind link`: runs the real linker, and binds what it has freshly linked.

mod linker;
mod lld_arguments;
mod log;
pub(crate) mod response_file;
mod script;
pub(super) mod shim;

use std::fs::{self, Metadata};
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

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

pub(super) fn run(arguments: &Link) -> Result<Status, Problem> {
    let options: PatchOptions = arguments.binding.options(&LimitFlags::default());
    options.validate()?;
    let linker: PathBuf = linker::find(&arguments.linker)?;
    let mut command: Command = linker::command(&linker)?;
    command.args(&arguments.arguments);
    let cannot_run = |error: std::io::Error| Problem::io(&linker, "run it", &error);

    let destination: Destination =
        lld_arguments::destination(&arguments.arguments).inspect_err(|_| {
            log::append(Outcome::Failed, None, &linker);
        })?;
    let (exit, bound): (ExitStatus, Result<Outcome, Problem>) = match &destination {
        Destination::File(path)
            if output::is_standard_output(path) && !path.is_file() || path == Path::new("-") =>
        {
            let output = command
                .stdin(Stdio::inherit())
                .stderr(Stdio::inherit())
                .output()
                .map_err(cannot_run)?;
            (output.status, bind_stream(&output.stdout, output.status.success(), &options))
        }
        Destination::File(path) => {
            let before: Option<Metadata> = fs::metadata(path).ok();
            let exit: ExitStatus = command.status().map_err(cannot_run)?;
            (
                exit,
                if exit.success() {
                    bind_file(path, before.as_ref(), &options)
                } else {
                    Ok(Outcome::Passed)
                },
            )
        }
        Destination::Nothing | Destination::Unknown(_) => {
            (command.status().map_err(cannot_run)?, Ok(Outcome::Passed))
        }
    };
    if let (Destination::Unknown(file), true) = (&destination, exit.success()) {
        console::warn(&Problem::about(
            file,
            "only the linker can read this response file, so the output is unknown and was not bound.",
        ));
    }

    let outcome: Outcome = if exit.success() {
        *bound.as_ref().unwrap_or(&Outcome::Failed)
    } else {
        Outcome::LinkerFailed
    };
    log::append(outcome, destination.file(), &linker);
    if let Some(signal) = exit.signal() {
        let _ = signal_hook::low_level::emulate_default_handler(signal);
        return Ok(128_u8.wrapping_add(signal as u8));
    }
    match exit.code() {
        Some(0) => bound.map(|_| 0).map_err(|problem| Problem { status: FAULT, ..problem }),
        code => Ok(code.map_or(FAULT, |code| code as Status)),
    }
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

fn bind_file(
    path: &Path,
    before: Option<&Metadata>,
    options: &PatchOptions,
) -> Result<Outcome, Problem> {
    // Many options make lld succeed without linking, and an earlier output is then still there.
    let is_fresh = |now: Metadata| now.is_file() && before.map(version) != Some(version(&now));
    if !fs::metadata(path).is_ok_and(is_fresh) {
        return Ok(Outcome::Passed);
    }
    let progress: Progress = Progress::new(1);
    let attempt = || -> Result<Outcome, Problem> {
        let contents: Contents = Contents::open(path, &progress)?;
        let (outcome, pieces) = bind(path, contents.input(), options)?;
        if let Some(pieces) = pieces {
            Draft::replacing(path, &contents.metadata, &pieces, &contents)
                .and_then(Draft::replace_rebuildable)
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
