//! The text of a shim.
//!
//! It is a three-line script whose last line runs `kdbind link`. Starting a shell would cost more
//! than the patch, so where its path allows, kdbind is the script's interpreter and reads that line.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use crate::diagnostic::{Error, Result};
use crate::files::contents::read_start;

/// The first argument when kdbind is run as an interpreter. Shims that users have made depend on it.
const INTERPRET: &str = "--run-shim";
const MARK: &[u8] = b"# Made by `kdbind shim`, which may overwrite it.\n";
const REST: &[u8] = b" -- \"$@\"\n";

/// Linux before 5.1 reads no more of a script's first line.
const LONGEST_FIRST_LINE: usize = 127;

pub(super) fn is_shim(path: &Path) -> bool {
    read_start(path, 256).is_some_and(|start| command_line(&start).is_some())
}

/// Gives the text after the `#!` line and the mark, or `None` if the script is not a shim.
fn command_line(script: &[u8]) -> Option<&[u8]> {
    let mut parts = script.strip_prefix(b"#!")?.splitn(2, |&byte| byte == b'\n');
    let after_first_line = parts.nth(1)?;
    after_first_line.strip_prefix(MARK)
}

/// Splits the command that a shim runs into its words, up to the `--`.
fn command_words(script: &[u8]) -> Option<Vec<Vec<u8>>> {
    let command = command_line(script)?.strip_prefix(b"exec ")?.strip_suffix(REST)?;
    shlex::bytes::split(command)
}

/// Turns `kdbind --run-shim SCRIPT ARGS...` into the script's command line. Others stay as they are.
pub(crate) fn expand(mut words: Vec<OsString>) -> Result<Vec<OsString>> {
    let [_, flag, script, ..] = &words[..] else { return Ok(words) };
    if flag != INTERPRET {
        return Ok(words);
    }
    let script = Path::new(script);
    let text = fs::read(script).map_err(|error| Error::io(script, "read it", &error))?;
    let command = command_words(&text).ok_or_else(|| {
        Error::unusable(script, "this shim has been edited. Make it again with `kdbind shim`.")
    })?;
    words.splice(..3, command.into_iter().map(OsString::from_vec).chain(["--".into()]));
    Ok(words)
}

pub(super) fn script(own: &Path, linker: &Path, flags: &[Vec<u8>]) -> Vec<u8> {
    let own = own.as_os_str().as_bytes();
    let mut script = [b"#!", own, b" ", INTERPRET.as_bytes(), b"\n"].concat();
    if script.len() > LONGEST_FIRST_LINE || own.iter().any(u8::is_ascii_whitespace) {
        script = b"#!/bin/sh\n".to_vec();
    }
    script.extend([MARK, b"exec"].concat());
    let fixed = [own, b"link", b"--linker", linker.as_os_str().as_bytes()];
    for word in fixed.into_iter().chain(flags.iter().map(Vec::as_slice)) {
        script.push(b' ');
        script.extend(quoted(word));
    }
    script.extend(REST);
    script
}

/// Paths and arguments have no zero byte, which is all that cannot be quoted.
pub(super) fn quoted(word: &[u8]) -> Vec<u8> {
    shlex::bytes::try_quote(word).unwrap_or_default().into_owned()
}
