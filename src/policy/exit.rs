//! The exit code of the program, which is also the status in the C interface.

use crate::diagnostic::{Error, ErrorKind};
use crate::report::{Finding, Run};

/// Where several apply, the highest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ExitCode {
    Done = 0,
    /// A file is at fault.
    Fault = 1,
    /// The job could not be done.
    Failure = 2,
}

pub(crate) fn exit_code_of(error: &Error) -> ExitCode {
    match error.kind() {
        ErrorKind::Damaged
        | ErrorKind::Refused
        | ErrorKind::LimitExceeded
        | ErrorKind::Unreadable
        | ErrorKind::GateFailed => ExitCode::Fault,
        ErrorKind::NoCodeObject
        | ErrorKind::InvalidOption
        | ErrorKind::OutOfMemory
        | ErrorKind::Io => ExitCode::Failure,
    }
}

pub(crate) fn exit_code(run: &Run) -> ExitCode {
    let of_findings =
        if run.findings().any(Finding::fails) { ExitCode::Fault } else { ExitCode::Done };
    run.failures.iter().map(exit_code_of).fold(of_findings, ExitCode::max)
}
