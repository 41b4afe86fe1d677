//! The linker wrapper: runs the real linker, and binds what it has freshly linked.

mod bind;
mod linker;
mod lld_arguments;
mod log;
mod messages;
pub(crate) mod response_file;
mod script;
pub(crate) mod shim;
pub(crate) mod shim_script;
mod signals;
mod staging;

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::{Duration, SystemTime};

use bind::Binder;
use lld_arguments::Destination;
use log::Outcome;
pub(crate) use messages::Messages;
use signals::Deferred;
use staging::Staging;

use crate::diagnostic::{Error, ErrorKind, Result};
use crate::files::identity::Version;
use crate::files::output;
use crate::patch::PatchOptions;
use crate::policy::ExitCode;

/// Build tools give the times 0 and 1 meanings of their own.
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

pub(crate) struct LinkJob<'j> {
    /// The real linker, as the user has named it.
    pub linker: &'j Path,
    pub arguments: &'j [OsString],
    pub options: PatchOptions,
    pub messages: &'j dyn Messages,
}

/// One run of the linker.
struct Ran {
    exit: ExitStatus,
    /// The file that it has just written, if it has written one.
    fresh: Option<PathBuf>,
    /// Its standard output, if the output goes there.
    stream: Vec<u8>,
}

/// What came of a link.
struct Linked {
    linker: PathBuf,
    output: Option<PathBuf>,
    exit: ExitStatus,
    bound: Result<Outcome>,
    /// While this lives, a signal cannot end the process.
    signals: Option<Deferred>,
}

impl LinkJob<'_> {
    /// Gives the linker's exit code. If a signal has ended the linker, it ends this process too.
    pub fn run(&self) -> Result<u8> {
        self.options.validate()?;
        let linked = self.link();
        let Linked { linker, output, exit, bound, signals } = linked
            .inspect_err(|_| log::append(Outcome::Failed, None, self.linker, self.messages))?;
        let outcome = match &bound {
            _ if !exit.success() => Outcome::LinkerFailed,
            Ok(outcome) => *outcome,
            Err(_) => Outcome::Failed,
        };
        log::append(outcome, output.as_deref(), &linker, self.messages);
        drop(signals);

        if let Some(signal) = exit.signal() {
            signals::end_by(signal);
            return Ok(128_u8.wrapping_add(signal as u8));
        }
        if exit.success() {
            // Whatever the cause, the build sees a link that has failed, as it would from lld.
            bound.map_err(|error| error.with_kind(ErrorKind::Refused))?;
        }
        Ok(exit.code().map_or(ExitCode::Fault as u8, |code| code as u8))
    }

    fn link(&self) -> Result<Linked> {
        let linker = linker::find(self.linker)?;
        let destination = lld_arguments::destination(self.arguments)?;
        let output = destination.output.as_deref();
        let mut signals = Deferred::new();
        let staging = Staging::new(&destination, self.arguments);
        let Ran { exit, fresh, stream } =
            self.run_linker(&linker, output, staging.as_ref(), &mut signals)?;
        let is_interrupted = signals.caught.is_some() || exit.signal().is_some();
        let mut signals = Some(signals);

        let binder = Binder { options: &self.options, messages: self.messages };
        let mut bound = match fresh.as_deref().zip(output) {
            Some((file, _)) if is_interrupted => {
                binder.remove_unbound(file);
                Ok(Outcome::Failed)
            }
            None if is_interrupted => Ok(Outcome::Failed),
            Some((file, output)) if exit.success() => binder.bind_file(file, output),
            Some((file, _)) => {
                make_out_of_date(file);
                Ok(Outcome::LinkerFailed)
            }
            None if !stream.is_empty() => {
                // A reader can stall for ever, and no file is at stake, so a signal may end the process.
                signals = None;
                if exit.success() { binder.bind_stream(&stream) } else { bind::pass_on(&stream) }
            }
            None if exit.success() => Ok(self.warn_if_missed(&destination)),
            None => Ok(Outcome::LinkerFailed),
        };
        if let Some(staging) = staging {
            let published = staging.publish();
            bound = bound.and_then(|outcome| published.map(|()| outcome));
        }
        Ok(Linked { linker, output: destination.output, exit, bound, signals })
    }

    fn run_linker(
        &self,
        linker: &Path,
        output: Option<&Path>,
        staging: Option<&Staging>,
        signals: &mut Deferred,
    ) -> Result<Ran> {
        let mut command = linker::command(linker)?;
        // lld prints the name that it is called by, so that is the name as given.
        command.arg0(self.linker).args(staging.map_or(self.arguments, |it| &it.arguments));
        let mut file = output;
        if file.is_some_and(is_stream) {
            command.stdout(Stdio::piped());
            file = None;
        }
        let version_before = file.and_then(version_of);
        let (exit, stream) =
            signals.run(command).map_err(|error| Error::io(linker, "run it", &error))?;

        // Many options make lld succeed without linking, and an earlier output is then still there.
        let version_after = file.and_then(version_of);
        let rewritten = file.filter(|_| version_after.is_some() && version_after != version_before);
        let staged = staging.map(|staging| staging.file.as_path()).filter(|file| file.is_file());
        Ok(Ran { exit, fresh: staged.or(rewritten).map(Path::to_owned), stream })
    }

    /// For a linker that has succeeded, and has left no new file where kdbind looked.
    fn warn_if_missed(&self, destination: &Destination) -> Outcome {
        let Some(warning) = missed_output(destination) else { return Outcome::Passed };
        self.messages.warning(&warning);
        Outcome::Missed
    }
}

fn is_stream(output: &Path) -> bool {
    output == Path::new("-") || (output::is_standard_output(output) && !output.is_file())
}

fn version_of(file: &Path) -> Option<Version> {
    let metadata = fs::metadata(file).ok()?;
    metadata.is_file().then(|| Version::of(&metadata))
}

/// lld can fail after it has written. The file may help to find out why, so it stays, but as older
/// than every input.
fn make_out_of_date(path: &Path) {
    let _ = File::open(path).and_then(|file| file.set_modified(SystemTime::UNIX_EPOCH + DAY));
}

/// Why an output that may be a code object was not bound, if there was one.
fn missed_output(destination: &Destination) -> Option<Error> {
    if let Some(response_file) = &destination.unread {
        let why = "only the linker can read this response file, so the output is unknown and was \
                   not bound. Make it a regular file.";
        return Some(Error::unusable(response_file, why));
    }
    let path = destination.output.as_deref()?;
    if path == Path::new("/dev/null") || destination.is_code_object() == Some(false) {
        return None;
    }
    let is_special = fs::metadata(path).is_ok_and(|file| !file.is_file());
    let why = if is_special && !output::is_standard_output(path) {
        "the linker wrote into this pipe or device, so the output was not bound. Link to a regular \
         file, or to standard output with `-o -`."
    } else {
        "the linker succeeded but wrote nothing here, so its output was not bound. Name the output \
         with -o on the command line."
    };
    Some(Error::unusable(path, why))
}
