//! The program: it parses the command line, calls `run/` or `link/`, and prints what comes back.

mod arguments;
mod commands;
mod console;
mod inspect;
mod json_copy;
mod manual;
mod progress;

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::process;
use std::sync::Arc;

use clap::Parser;

use arguments::{Cli, Command};
use console::Stream;

use crate::diagnostic::Result;
use crate::files::mapping;
use crate::link::shim_script;
use crate::policy::{ExitCode, exit_code_of};
use crate::text::name::printable;

/// Runs the program with the process's arguments.
pub fn main() -> process::ExitCode {
    // Past `ulimit -f`, a write should fail as on a full disk, and not kill the process. A handler
    // does that and, unlike ignoring the signal, does not pass to the linker.
    let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default());
    mapping::survive_truncation();
    let code = run().unwrap_or_else(|error| {
        console::complain(&error);
        exit_code_of(&error) as u8
    });
    if code != 0 && std::env::args_os().nth(1).is_some_and(|command| command == "shim") {
        fail_the_eval();
    }
    code.into()
}

/// Gives a number and not an `ExitCode`, since `link` passes on that of the linker.
fn run() -> Result<u8> {
    let words = shim_script::expand(std::env::args_os().collect())?;
    let cli = match Cli::try_parse_from(&words) {
        Ok(cli) => cli,
        Err(error) => return Ok(print_usage(&words, &error) as u8),
    };
    let code = match cli.command {
        Command::Link(arguments) => return commands::link(&arguments),
        Command::Shim(arguments) => commands::shim(&arguments),
        Command::Patch(arguments) => commands::patch(&arguments),
        Command::Verify(arguments) => commands::verify(arguments),
        Command::Slim(arguments) => commands::slim(&arguments),
        Command::Doctor(arguments) => commands::doctor(&arguments),
        Command::Inspect(arguments) => inspect::inspect(&arguments),
        Command::Diff(arguments) => commands::diff(&arguments),
        Command::Extract(arguments) => commands::extract(&arguments),
        Command::Explain { words } => manual::explain(&words.join(" ")),
        Command::Completions { shell } => manual::completions(shell),
        Command::Man => manual::man(),
    };
    Ok(code? as u8)
}

/// Prints the help, the version or a usage error.
fn print_usage(words: &[OsString], error: &clap::Error) -> ExitCode {
    // The message quotes the words, which may be names of files, so it is made again from safe ones.
    let shown = words.iter().map(|word| printable(word.as_encoded_bytes()));
    let error = Cli::try_parse_from(shown).err().unwrap_or_else(|| clap::Error::new(error.kind()));
    let _ = error.print();
    if error.use_stderr() { ExitCode::Failure } else { ExitCode::Done }
}

/// `eval "$(kdbind shim ...)"` has the status of what is printed, and not that of kdbind.
fn fail_the_eval() {
    if !io::stdout().is_terminal() {
        let _ = Stream::Output.print(|out| writeln!(out, "false"));
    }
}
