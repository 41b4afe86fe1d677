//! What the two test programs share: samples, a scratch directory, and running commands.

#![allow(dead_code, reason = "each test program uses a part")]

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

pub const KDBIND: &str = env!("CARGO_BIN_EXE_kdbind");

/// A path within the project.
pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn sample(name: &str) -> Vec<u8> {
    fs::read(project("testdata").join(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
}

/// The result of a command that has ended.
#[derive(Debug)]
pub struct Ran {
    pub status: ExitStatus,
    pub bytes: Vec<u8>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// A program that is not installed fails the test.
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
        Self { status: output.status, bytes: output.stdout, stdout, stderr }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.status.code(), Some(code), "{:.2000}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} in:\n{}", self.stdout);
        self
    }

    #[track_caller]
    pub fn complains(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in:\n{}", self.stderr);
        self
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

/// A directory that commands run in, and that goes when the test ends.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With copies of these samples in it.
    pub fn with(samples: &[&str]) -> Self {
        let scratch = Self::new();
        samples.iter().for_each(|name| scratch.write(name, sample(name)));
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// The names in a directory, sorted.
    pub fn list(&self, directory: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(directory)).unwrap();
        let mut names: Vec<_> =
            entries.map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env_remove("KDBIND_LOG").env_remove("COMPILER_PATH");
        command
    }

    /// The arguments are split at spaces.
    pub fn run(&self, program: &str, arguments: &str) -> Ran {
        Ran::of(self.command(program).args(arguments.split_whitespace()))
    }

    pub fn kdbind(&self, arguments: &str) -> Ran {
        self.run(KDBIND, arguments)
    }

    /// What a terminal of that width gets, without its carriage returns.
    pub fn on_terminal(&self, width: u16, arguments: &str) -> String {
        use rustix::pty::{OpenptFlags, openpt, ptsname, unlockpt};
        let screen =
            openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        unlockpt(&screen).unwrap();
        let size =
            rustix::termios::Winsize { ws_row: 24, ws_col: width, ws_xpixel: 0, ws_ypixel: 0 };
        rustix::termios::tcsetwinsize(&screen, size).unwrap();
        let name = ptsname(&screen, []).unwrap().into_string().unwrap();
        let terminal = || fs::File::options().write(true).open(&name).unwrap();
        let mut command = self.command(KDBIND);
        command
            .args(arguments.split(' '))
            .env("TERM", "xterm")
            .env_remove("NO_COLOR")
            .stdout(terminal())
            .stderr(terminal());
        let mut child = command.spawn().unwrap();
        drop(command);
        let mut shown = Vec::new();
        // It ends with an error when the program has closed the terminal.
        let _ = std::io::Read::read_to_end(&mut fs::File::from(screen), &mut shown);
        child.wait().unwrap();
        String::from_utf8(shown).unwrap().replace('\r', "")
    }

    /// Runs a script in which `kdbind` is the program under test.
    pub fn shell(&self, script: &str) -> Ran {
        let bin = Path::new(KDBIND).parent().unwrap().display();
        let path = format!("{bin}:{}", std::env::var("PATH").unwrap());
        Ran::of(self.command("sh").env("PATH", path).args(["-ec", script]))
    }
}
