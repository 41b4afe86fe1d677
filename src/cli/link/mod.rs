//! `kdbind link`: runs the real linker, and binds what it has freshly linked.

mod linker;
mod lld_arguments;
mod log;
pub(crate) mod response_file;
mod script;
pub(super) mod shim;
pub(super) mod shim_script;
mod signals;

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::{Duration, SystemTime};

use lld_arguments::Destination;
use log::Outcome;
use signals::Deferred;

use super::arguments::Link;
use super::console::{self, Stream};
use super::contents::Contents;
use super::identity::version;
use super::output::{self, Draft};
use super::problem::{FAULT, Problem, Status};
use super::progress::Progress;
use crate::bytes::context::Context;
use crate::bytes::pieces::Pieces;
use crate::container::{self, Input};
use crate::flags::LimitFlags;
use crate::patch::{self, PatchOptions, Strictness};
use crate::render::summary::FileReport;
use crate::report::HandleState;

/// Build tools give the times 0 and 1 meanings of their own.
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) fn run(arguments: &Link) -> Result<Status, Problem> {
    let options = arguments.binding.options(&LimitFlags::default());
    options.validate()?;
    let Linked { linker, output, exit, bound, signals } = link(arguments, &options)
        .inspect_err(|_| log::append(Outcome::Failed, None, &arguments.linker))?;
    let outcome = if exit.success() {
        *bound.as_ref().unwrap_or(&Outcome::Failed)
    } else {
        Outcome::LinkerFailed
    };
    log::append(outcome, output.as_deref(), &linker);
    drop(signals);
    if let Some(signal) = exit.signal() {
        signals::end_by(signal);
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
    signals: Option<Deferred>,
}

fn link(arguments: &Link, options: &PatchOptions) -> Result<Linked, Problem> {
    let linker = linker::find(&arguments.linker)?;
    let mut command = linker::command(&linker)?;
    // lld prints the name that it is called by, so that is the name as given.
    command.arg0(&arguments.linker).args(&arguments.arguments);
    let destination = lld_arguments::destination(&arguments.arguments)?;
    let path = destination.output.as_deref();
    let is_stream = path.is_some_and(|path| {
        path == Path::new("-") || (output::is_standard_output(path) && !path.is_file())
    });
    if is_stream {
        command.stdout(Stdio::piped());
    }
    let file = path.filter(|_| !is_stream);
    let file_version = || Some(version(&fs::metadata(file?).ok().filter(|now| now.is_file())?));
    let before = file_version();

    let mut signals = Deferred::new();
    let (exit, stream) =
        signals.run(command).map_err(|error| Problem::io(&linker, "run it", &error))?;
    // Many options make lld succeed without linking, and an earlier output is then still there.
    let fresh = file.filter(|_| file_version().is_some_and(|now| Some(now) != before));
    let is_interrupted = signals.caught.is_some();
    let mut signals = Some(signals);
    let bound = match fresh {
        _ if is_interrupted || exit.signal().is_some() => {
            drop(fresh.map(Unbound));
            Ok(Outcome::Failed)
        }
        Some(path) if exit.success() => bind_file(Unbound(path), options),
        Some(path) => {
            // lld can fail after it has written. The file may help to find out why, so it stays,
            // but as older than every input.
            let _ =
                File::open(path).and_then(|file| file.set_modified(SystemTime::UNIX_EPOCH + DAY));
            Ok(Outcome::LinkerFailed)
        }
        None if !stream.is_empty() => {
            // A reader can stall for ever, and no file is at stake.
            signals = None;
            bind_stream(&stream, exit.success(), options)
        }
        None if exit.success() => Ok(warn_if_missed(&destination)),
        None => Ok(Outcome::LinkerFailed),
    };
    Ok(Linked { linker, output: destination.output, exit, bound, signals })
}

/// For a linker that has succeeded, and has left no new file where kdbind looked.
fn warn_if_missed(destination: &Destination) -> Outcome {
    let (path, why) = match (&destination.unread, destination.output.as_deref()) {
        (Some(unread), _) => (
            &**unread,
            "only the linker can read this response file, so the output is unknown and was not \
             bound. Make it a regular file.",
        ),
        (None, Some(path))
            if path != Path::new("/dev/null") && destination.may_be_code_object() =>
        {
            match fs::metadata(path) {
                Ok(file) if !file.is_file() && !output::is_standard_output(path) => (
                    path,
                    "the linker wrote into this pipe or device, so the output was not bound. Link \
                     to a regular file, or to standard output with `-o -`.",
                ),
                _ => (
                    path,
                    "the linker succeeded but wrote nothing here, so its output was not bound. \
                     Name the output with -o on the command line.",
                ),
            }
        }
        _ => return Outcome::Passed,
    };
    console::warn(&Problem::about(path, why));
    Outcome::Missed
}

/// A fresh output, which goes when this is dropped: make and ninja would take it as up to date.
struct Unbound<'p>(&'p Path);

impl Drop for Unbound<'_> {
    fn drop(&mut self) {
        if let Err(error) = fs::remove_file(self.0) {
            console::complain(&Problem::io(self.0, "remove the unbound output", &error));
        }
    }
}

/// The output's new bytes, if it is a code object with something to bind.
fn bind<'a>(
    path: &Path,
    input: Input<'a>,
    options: &PatchOptions,
) -> Result<(Outcome, Option<Pieces<'a>>), Problem> {
    if !container::is_code_object(input.bytes) || container::is_unloadable_object(input.bytes) {
        return Ok((Outcome::Passed, None));
    }
    let (report, pieces) =
        patch::file(input, options, Strictness::MayLack, &Context::new(options.max_inflated))
            .map_err(|error| Problem::in_file(path, error))?;
    let objects = FileReport::new(path.to_owned(), report).report.objects;
    console::warn_of(objects.iter());
    let bound = objects
        .iter()
        .flat_map(|object| &object.handles)
        .filter(|handle| handle.state == HandleState::Bound)
        .count();
    Ok((if pieces.is_some() { Outcome::Bound(bound) } else { Outcome::Unchanged }, pieces))
}

fn bind_file(output: Unbound, options: &PatchOptions) -> Result<Outcome, Problem> {
    let (path, progress) = (output.0, Progress::new(1));
    let contents = Contents::open(path, &progress)?;
    let outcome = contents.read_by(|| {
        let (outcome, pieces) = bind(path, contents.input(), options)?;
        if let Some(pieces) = pieces {
            Draft::replacing(path, &contents.metadata, &pieces, &contents)
                .and_then(Draft::replace_rebuildable)
                .map_err(|error| Problem::io(path, "replace it", &error))?;
        }
        Ok::<_, Problem>(outcome)
    })?;
    std::mem::forget(output);
    Ok(outcome)
}

fn bind_stream(
    linked: &[u8],
    has_succeeded: bool,
    options: &PatchOptions,
) -> Result<Outcome, Problem> {
    let path = Path::new("-");
    let (outcome, pieces) = if has_succeeded {
        bind(path, Input::in_memory(linked), options)?
    } else {
        (Outcome::Passed, None)
    };
    let bytes = pieces.unwrap_or_else(|| linked.into());
    (Stream::Output
        .file()
        .and_then(|mut out| bytes.slices().try_for_each(|slice| out.write_all(slice))))
    .map_err(|error| Problem::io(path, "write it", &error))?;
    Ok(outcome)
}
