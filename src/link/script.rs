//! What linker scripts say of the output: its name in `OUTPUT(FILE)`, and its symbol versions.

use std::fs;
use std::path::{Path, PathBuf};

use super::response_file::path;
use crate::files::contents::read_start;
use crate::resources::limits::{MAX_INCLUDE_DEPTH, MAX_INCLUDES};

/// This many bytes at the start of a file tell a script from an object file or an archive.
const START_LEN: u64 = 64;

/// A file that lld's arguments name, and that may be a linker script.
pub(super) enum NamedFile {
    /// `-T` names it.
    Script(PathBuf),
    /// It is an input or a library. lld reads it as a script if it is neither object nor archive.
    Input(PathBuf),
}

impl NamedFile {
    fn path(&self) -> &Path {
        match self {
            Self::Script(path) | Self::Input(path) => path,
        }
    }
}

#[derive(Default)]
pub(super) struct Scripts<'w> {
    /// The files are in the order of the arguments.
    pub named: Vec<NamedFile>,
    /// The script of `--default-script`, which lld reads only if there is no `-T`.
    pub default: Option<&'w Path>,
    /// The directories of `-L`, and then those of each `SEARCH_DIR` that has been read.
    pub search: Vec<PathBuf>,
}

impl Scripts<'_> {
    /// Adds the file that `-l` names with this value.
    pub fn add_library(&mut self, name: &[u8]) {
        self.named.push(NamedFile::Input(library(name)));
    }

    pub fn named_files(&self) -> Vec<PathBuf> {
        self.named.iter().map(|file| file.path().to_owned()).collect()
    }

    /// Finds the first `OUTPUT`, which is the one that counts.
    pub fn output(&mut self) -> Option<PathBuf> {
        let mut files = self.named_files();
        let has_script = self.named.iter().any(|file| matches!(file, NamedFile::Script(_)));
        if !has_script && let Some(default) = self.default {
            files.push(default.to_owned());
        }
        let mut budget = MAX_INCLUDES;
        files.iter().find_map(|file| self.output_of(file, 0, &mut budget))
    }

    /// Searches one script and those that it includes. `budget` is how many more may be read.
    fn output_of(&mut self, name: &Path, depth: usize, budget: &mut usize) -> Option<PathBuf> {
        let script = self.locate(name)?;
        let text = read_text(&script)?;
        if *budget == 0 || depth > MAX_INCLUDE_DEPTH {
            return None;
        }
        *budget -= 1;
        let tokens = tokens(&text);
        for at in 0..tokens.len() {
            let output = match &tokens[at..] {
                [b"OUTPUT", b"(", file, ..] => Some(path(unquoted(file)).to_owned()),
                [b"SEARCH_DIR", b"(", directory, ..] => {
                    self.search.push(path(unquoted(directory)).to_owned());
                    None
                }
                [b"INCLUDE", file, ..] => self.output_of(path(unquoted(file)), depth + 1, budget),
                [b"INPUT" | b"GROUP" | b"AS_NEEDED", b"(", rest @ ..] => {
                    self.output_of_inputs(rest, &script, depth + 1, budget)
                }
                _ => None,
            };
            if output.is_some() {
                return output;
            }
        }
        None
    }

    /// Searches the files that `tokens` name, up to the next parenthesis.
    fn output_of_inputs(
        &mut self,
        tokens: &[&[u8]],
        script: &Path,
        depth: usize,
        budget: &mut usize,
    ) -> Option<PathBuf> {
        for &token in tokens {
            if token == b"(" || token == b")" {
                break;
            }
            let file = input(unquoted(token), script);
            if let Some(output) = self.output_of(&file, depth, budget) {
                return Some(output);
            }
        }
        None
    }

    /// Looks for a file in the working directory, and then along the search path.
    fn locate(&self, name: &Path) -> Option<PathBuf> {
        if name.is_file() {
            return Some(name.to_owned());
        }
        self.search.iter().map(|directory| directory.join(name)).find(|file| file.is_file())
    }
}

/// A version script names no version if it starts with a brace. A pipe is left for lld to read.
pub(super) fn may_name_versions(version_script: &Path) -> bool {
    read_text(version_script).is_none_or(|text| tokens(&text).first() != Some(&&b"{"[..]))
}

pub(super) fn has_version_command(file: &Path) -> bool {
    let Some(text) = read_text(file) else { return false };
    tokens(&text).windows(2).any(|two| matches!(two, [b"VERSION", b"{"]))
}

/// `-l:NAME` names the file `NAME`, and `-lNAME` names `libNAME.so`.
fn library(name: &[u8]) -> PathBuf {
    match name.strip_prefix(b":") {
        Some(file) => path(file).to_owned(),
        None => path(&[b"lib", name, b".so"].concat()).to_owned(),
    }
}

/// A script's input is looked for beside the script first.
fn input(name: &[u8], script: &Path) -> PathBuf {
    if let Some(name) = name.strip_prefix(b"-l") {
        return library(name);
    }
    let beside = script.with_file_name(path(name));
    if beside.is_file() { beside } else { path(name).to_owned() }
}

/// Reads a regular file, unless it is an object file, an archive or bitcode.
fn read_text(file: &Path) -> Option<Vec<u8>> {
    if !file.is_file() {
        return None;
    }
    let start = read_start(file, START_LEN)?;
    let is_binary = start.contains(&0);
    let is_archive = start.starts_with(b"!<");
    if is_binary || is_archive {
        return None;
    }
    fs::read(file).ok()
}

fn unquoted(token: &[u8]) -> &[u8] {
    match token {
        [b'"', inside @ .., b'"'] => inside,
        _ => token,
    }
}

/// Splits a script into words, quoted strings and single punctuation marks, and drops its comments.
fn tokens(text: &[u8]) -> Vec<&[u8]> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_ascii_start();
    while !rest.is_empty() {
        let len = if rest.starts_with(b"/*") {
            delimited_len(rest, b"/*", b"*/")
        } else if rest.starts_with(b"#") {
            delimited_len(rest, b"#", b"\n")
        } else {
            let len = token_len(rest);
            tokens.push(&rest[..len]);
            len
        };
        rest = rest[len..].trim_ascii_start();
    }
    tokens
}

fn token_len(text: &[u8]) -> usize {
    if text.starts_with(b"\"") {
        return delimited_len(text, b"\"", b"\"");
    }
    let word_len = text.iter().take_while(|&&byte| is_in_word(byte)).count();
    word_len.max(1)
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_.$/\\~=+[]*?-!^:".contains(&byte)
}

/// The length from the `open` that `text` starts with through the next `close`, or to the end.
fn delimited_len(text: &[u8], open: &[u8], close: &[u8]) -> usize {
    match memchr::memmem::find(&text[open.len()..], close) {
        Some(inside) => open.len() + inside + close.len(),
        None => text.len(),
    }
}
