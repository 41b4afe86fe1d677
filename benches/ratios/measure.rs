//! Runs commands, and takes their time and memory. A command that fails ends the benchmark, unless
//! its line starts with `!`: then it must fail.

use std::process::{Command, Stdio};
use std::time::Instant;

const WARM_UP: usize = 1;

fn words(line: &str) -> impl Iterator<Item = &str> {
    let words = line.trim_start_matches('!').split_whitespace();
    words.map(|word| if word == "kdbind" { "./kdbind" } else { word })
}

pub fn command(line: &str) -> Command {
    let mut words = words(line);
    let mut command = Command::new(words.next().expect("a program"));
    // cargo points this at its own directories, where every program would look for libc first.
    command.args(words).stdout(Stdio::null()).env_remove("LD_LIBRARY_PATH");
    command
}

pub fn run(command: &mut Command) {
    let status = command.status().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(status.success(), "{command:?}: {status}");
}

/// In milliseconds. The commands take turns, so that they meet the same machine.
pub fn medians<const N: usize>(rounds: usize, lines: [&str; N]) -> [f64; N] {
    let mut times: [Vec<f64>; N] = std::array::from_fn(|_| Vec::new());
    for _ in 0..WARM_UP + rounds {
        for (line, times) in lines.iter().zip(&mut times) {
            let mut command = command(line);
            command.stderr(Stdio::null());
            let start = Instant::now();
            let status = command.status().unwrap_or_else(|error| panic!("{line}: {error}"));
            times.push(start.elapsed().as_secs_f64() * 1e3);
            assert!(
                status.code().is_some_and(|code| (code != 0) == line.starts_with('!')),
                "{line}: {status}"
            );
        }
    }
    times.map(|mut times| {
        times.drain(..WARM_UP);
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    })
}

pub fn peak_megabytes(line: &str) -> f64 {
    let output = command("time -f %M").args(words(line)).output().expect("GNU time");
    assert!(output.status.success(), "{line}: {}", output.status);
    let kibibytes: f64 =
        String::from_utf8_lossy(&output.stderr).trim().parse().expect("a number from GNU time");
    kibibytes * 1024.0 / 1e6
}
