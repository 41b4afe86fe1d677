//! Finds `OUTPUT(FILE)` in linker scripts, which names the output when no `-o` does.

use std::fs;
use std::path::{Path, PathBuf};

use super::response_file::path;
use crate::bytes::limits::{MAX_INCLUDE_DEPTH, MAX_INCLUDES};
use crate::cli::contents::read_start;

#[derive(Default)]
pub(super) struct Scripts<'w> {
    /// In order, each with whether `-T` names it. The others are inputs that may be scripts.
    pub named: Vec<(PathBuf, bool)>,
    /// Read only if there is no `-T`.
    pub default: Option<&'w Path>,
    /// By `-L`, and then by each `SEARCH_DIR` that has been read.
    pub search: Vec<PathBuf>,
}

impl Scripts<'_> {
    /// The value of `-l`.
    pub fn add_library(&mut self, name: &[u8]) {
        self.named.push((library(name), false));
    }

    /// The first `OUTPUT` counts.
    pub fn output(&mut self) -> Option<PathBuf> {
        let default = self.default.filter(|_| !self.named.iter().any(|&(_, is_script)| is_script));
        let mut budget = MAX_INCLUDES;
        let files = self.named.iter().map(|(file, _)| file.as_path()).chain(default);
        let files: Vec<_> = files.map(Path::to_owned).collect();
        files.iter().find_map(|file| self.output_of(file, 0, &mut budget))
    }

    fn output_of(&mut self, name: &Path, depth: usize, budget: &mut usize) -> Option<PathBuf> {
        let in_search = self.search.iter().map(|directory| directory.join(name));
        let script =
            [name.to_owned()].into_iter().chain(in_search).find(|place| place.is_file())?;
        let text = read_text(&script)?;
        *budget = budget.checked_sub(1).filter(|_| depth <= MAX_INCLUDE_DEPTH)?;
        let tokens = tokens(&text);
        (0..tokens.len()).find_map(|at| match tokens[at..] {
            [b"OUTPUT", b"(", file, ..] => Some(path(unquoted(file)).to_owned()),
            [b"SEARCH_DIR", b"(", directory, ..] => {
                self.search.push(path(unquoted(directory)).to_owned());
                None
            }
            [b"INCLUDE", file, ..] => self.output_of(path(unquoted(file)), depth + 1, budget),
            [b"INPUT" | b"GROUP" | b"AS_NEEDED", b"(", ref files @ ..] => {
                files.iter().take_while(|&&file| file != b")" && file != b"(").find_map(|file| {
                    self.output_of(&input(unquoted(file), &script), depth + 1, budget)
                })
            }
            _ => None,
        })
    }
}

fn library(name: &[u8]) -> PathBuf {
    let file = name.strip_prefix(b":").map_or_else(|| [b"lib", name, b".so"].concat(), Vec::from);
    path(&file).to_owned()
}

/// A script's input is looked for beside the script first.
fn input(name: &[u8], script: &Path) -> PathBuf {
    let beside = script.with_file_name(path(name));
    match name.strip_prefix(b"-l") {
        Some(name) => library(name),
        None if beside.is_file() => beside,
        None => path(name).to_owned(),
    }
}

/// `None` for an object file, an archive or bitcode.
fn read_text(file: &Path) -> Option<Vec<u8>> {
    let start = read_start(file, 64)?;
    (!start.contains(&0) && !start.starts_with(b"!<")).then(|| fs::read(file).ok())?
}

fn unquoted(token: &[u8]) -> &[u8] {
    token.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(token)
}

fn tokens(mut text: &[u8]) -> Vec<&[u8]> {
    let mut tokens = Vec::new();
    while let rest @ [first, ..] = text.trim_ascii_start() {
        let through = |skip: usize, end: &[u8]| {
            memchr::memmem::find(&rest[skip..], end).map_or(rest.len(), |at| skip + at + end.len())
        };
        let is_word =
            |byte: &&u8| byte.is_ascii_alphanumeric() || b"_.$/\\~=+[]*?-!^:".contains(byte);
        let (len, is_comment) = match first {
            b'/' if rest.starts_with(b"/*") => (through(2, b"*/"), true),
            b'#' => (through(1, b"\n"), true),
            b'"' => (through(1, b"\""), false),
            _ => (rest.iter().take_while(is_word).count().max(1), false),
        };
        tokens.extend((!is_comment).then_some(&rest[..len]));
        text = &rest[len..];
    }
    tokens
}
