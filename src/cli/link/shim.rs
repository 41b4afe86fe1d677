//! `kdbind shim`: an `ld.lld` and an `lld` that stand in for the real ones.
//!
//! Each is a three-line script whose last line runs `kdbind link`. Starting a shell would cost more
//! than the patch, so where its path allows, kdbind is the script's interpreter and reads that line.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, IsTerminal, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::linker;
use crate::cli::arguments::Shim;
use crate::cli::console::Stream;
use crate::cli::output::Draft;
use crate::cli::{Problem, Status};
use crate::flags::LimitFlags;

/// The first argument when kdbind is run as an interpreter. Shims that users have made depend on it.
const INTERPRET: &str = "--run-shim";
const MARK: &[u8] = b"# Made by `kdbind shim`, which may overwrite it.\n";
const REST: &[u8] = b" -- \"$@\"\n";

/// Linux before 5.1 reads no more of a script's first line.
const LONGEST_FIRST_LINE: usize = 127;

pub(super) fn is_shim(path: &Path) -> bool {
    let mut start: [u8; 256] = [0; 256];
    File::open(path).and_then(|mut file| file.read(&mut start)).is_ok()
        && command_line(&start).is_some()
}

/// What follows the mark.
fn command_line(script: &[u8]) -> Option<&[u8]> {
    script.strip_prefix(b"#!")?.splitn(2, |&byte| byte == b'\n').nth(1)?.strip_prefix(MARK)
}

/// Turns `kdbind --run-shim SCRIPT ARGS...` into the script's command line. Others stay as they are.
pub(in crate::cli) fn expand(mut words: Vec<OsString>) -> Result<Vec<OsString>, Problem> {
    let [_, flag, script, ..] = &words[..] else { return Ok(words) };
    if flag != INTERPRET {
        return Ok(words);
    }
    let script: &Path = Path::new(script);
    let text: Vec<u8> = fs::read(script).map_err(|error| Problem::io(script, "read it", &error))?;
    let command: Vec<Vec<u8>> = command_line(&text)
        .and_then(|line| shlex::bytes::split(line.strip_prefix(b"exec ")?.strip_suffix(REST)?))
        .ok_or_else(|| {
            Problem::about(script, "this shim has been edited. Make it again with `kdbind shim`.")
        })?;
    words.splice(..3, command.into_iter().map(OsString::from_vec).chain(["--".into()]));
    Ok(words)
}

pub(in crate::cli) fn make(arguments: &Shim) -> Result<Status, Problem> {
    arguments.binding.options(&LimitFlags::default()).validate()?;
    let absolute = |path: &Path| {
        std::path::absolute(path).map_err(|error| Problem::io(path, "find it", &error))
    };
    let linker: PathBuf = as_gnu_linker(absolute(&linker::find(&arguments.linker)?)?);
    let directory: PathBuf = absolute(&arguments.directory)?;
    if directory.as_os_str().as_bytes().contains(&b':') {
        return Err(Problem::about(
            &directory,
            "COMPILER_PATH cannot hold a path with a colon. Choose another directory.",
        ));
    }
    let own: PathBuf = std::env::current_exe()
        .map_err(|error| Problem::io(Path::new("kdbind"), "find itself", &error))?;
    let script: Vec<u8> = script(&own, &linker, arguments.binding.words());

    // clang runs the first for OpenCL, and the second for HIP.
    let files: [PathBuf; 2] = ["ld.lld", "lld"].map(|name| directory.join(name));
    let is_foreign = |file: &&PathBuf| {
        fs::symlink_metadata(file).is_ok_and(|old| !old.is_file() || !is_shim(file))
    };
    if let Some(foreign) = files.iter().find(is_foreign) {
        return Err(Problem::about(
            foreign,
            "kdbind did not make this file, and will not overwrite it. Choose another directory.",
        ));
    }
    fs::create_dir_all(&directory)
        .map_err(|error| Problem::io(&directory, "make the directory", &error))?;
    // A build links again when the shim is newer than its output, so the same shim is left alone.
    let is_current =
        |file: &Path| linker::is_program(file) && fs::read(file).is_ok_and(|old| old == script);
    for file in files.iter().filter(|file| !is_current(file)) {
        Draft::new(file.clone(), 0o777, &script[..].into(), None)
            .and_then(Draft::replace)
            .map_err(|error| Problem::io(file, "write it", &error))?;
    }
    let mut exports = vec![("COMPILER_PATH", directory.into_os_string())];
    if !arguments.binding.words().is_empty() {
        exports.push(("CCACHE_EXTRAFILES", ccache_extra_files(&files[0])));
    }
    Stream::Output.print(|out, _| {
        exports.iter().try_for_each(|(name, value)| {
            let value = quoted(value.as_bytes());
            out.write_all(&[b"export ", name.as_bytes(), b"=", &value, b"\n"].concat())
        })
    })?;
    Ok(0)
}

/// ccache hashes `COMPILER_PATH`, but sees the options in a shim only if it hashes that file too.
/// The variable outweighs ccache's configuration, so it must repeat what is set there.
fn ccache_extra_files(shim: &Path) -> OsString {
    let configured = Command::new("ccache").args(["--get-config", "extra_files_to_hash"]).output();
    let earlier = match configured {
        Ok(answer) if answer.status.success() => answer.stdout.trim_ascii_end().to_vec(),
        _ => std::env::var_os("CCACHE_EXTRAFILES").unwrap_or_default().into_vec(),
    };
    let shim = shim.as_os_str().as_bytes();
    let others = earlier.split(|&byte| byte == b':').filter(|&f| !f.is_empty() && f != shim);
    OsString::from_vec(others.chain([shim]).collect::<Vec<_>>().join(&b':'))
}

/// `eval "$(kdbind shim ...)"` has the status of what is printed, and not that of kdbind.
pub(in crate::cli) fn fail_the_eval() {
    if !io::stdout().is_terminal() {
        let _ = Stream::Output.print(|out, _| writeln!(out, "false"));
    }
}

/// Called as `lld` and without `-flavor`, lld does not know which linker to be.
fn as_gnu_linker(linker: PathBuf) -> PathBuf {
    let name: Option<&[u8]> =
        linker.file_name().map(OsStr::as_bytes).filter(|name| name.starts_with(b"lld"));
    let sibling: Option<PathBuf> =
        name.map(|name| linker.with_file_name(OsStr::from_bytes(&[b"ld.", name].concat())));
    let real = |path: &Path| fs::canonicalize(path).ok();
    sibling.filter(|sibling| real(sibling) == real(&linker)).unwrap_or(linker)
}

fn script(own: &Path, linker: &Path, flags: Vec<Vec<u8>>) -> Vec<u8> {
    let own: &[u8] = own.as_os_str().as_bytes();
    let mut script: Vec<u8> = [b"#!", own, b" ", INTERPRET.as_bytes(), b"\n"].concat();
    if script.len() > LONGEST_FIRST_LINE || own.iter().any(u8::is_ascii_whitespace) {
        script = b"#!/bin/sh\n".to_vec();
    }
    script.extend([MARK, b"exec"].concat());
    let fixed: [&[u8]; 4] = [own, b"link", b"--linker", linker.as_os_str().as_bytes()];
    for word in fixed.into_iter().chain(flags.iter().map(Vec::as_slice)) {
        script.push(b' ');
        script.extend(quoted(word));
    }
    script.extend(REST);
    script
}

/// Paths and arguments have no zero byte, which is all that cannot be quoted.
fn quoted(word: &[u8]) -> Vec<u8> {
    shlex::bytes::try_quote(word).unwrap_or_default().into_owned()
}
