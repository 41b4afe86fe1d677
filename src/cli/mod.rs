//! The program. Only this module touches files and processes.

mod archives;
mod arguments;
mod baseline;
mod batch;
mod configuration;
mod console;
mod contents;
mod diff;
mod exceptions;
mod extract;
mod heap;
mod identity;
mod inputs;
mod inspect;
mod link;
mod manual;
mod mapping;
mod output;
mod patch;
mod problem;
mod progress;
mod turn;
mod verify;

use std::process::ExitCode;
use std::sync::Arc;

use clap::Parser;

#[cfg(fuzzing)]
pub(crate) use link::response_file;

use arguments::{Cli, Command};
use problem::{Problem, Status};

use crate::bytes::name::printable;

/// Runs the program with the process's arguments.
pub fn main() -> ExitCode {
    // Past `ulimit -f`, a write should fail as on a full disk, and not kill the process. A handler
    // does that and, unlike ignoring the signal, does not pass to the linker.
    let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default());
    let status = run().unwrap_or_else(|problem| {
        console::complain(&problem);
        problem.status
    });
    if status != 0 && std::env::args_os().nth(1).is_some_and(|command| command == "shim") {
        link::shim::fail_the_eval();
    }
    ExitCode::from(status)
}

fn run() -> Result<Status, Problem> {
    let words = link::shim_script::expand(std::env::args_os().collect())?;
    let cli = match Cli::try_parse_from(&words) {
        Ok(cli) => cli,
        Err(error) => {
            // The message quotes the words, which may be names of files.
            let shown = words.iter().map(|word| printable(word.as_encoded_bytes()));
            let error =
                Cli::try_parse_from(shown).err().unwrap_or_else(|| clap::Error::new(error.kind()));
            let _ = error.print();
            return Ok(if error.use_stderr() { problem::CANNOT } else { 0 });
        }
    };
    match cli.command {
        Command::Patch(arguments) => patch::run(&arguments),
        Command::Verify(arguments) => verify::run(arguments),
        Command::Inspect(arguments) => inspect::run(&arguments),
        Command::Diff(arguments) => diff::run(&arguments),
        Command::Extract(arguments) => extract::run(&arguments),
        Command::Link(arguments) => link::run(&arguments),
        Command::Shim(arguments) => link::shim::make(&arguments),
        Command::Explain { words } => manual::explain(&words.join(" ")),
        Command::Completions { shell } => manual::completions(shell),
        Command::Man => manual::man(),
    }
}
