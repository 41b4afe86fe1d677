//! Glob patterns for paths and for kernels. `*` matches any text, also with slashes in it.

use std::borrow::Cow;

use globset::{Glob, GlobSet};

use super::demangle;
use super::name::Quoted;

fn glob(text: &str) -> Result<GlobSet, String> {
    let set = Glob::new(text).and_then(|glob| GlobSet::new([glob]));
    set.map_err(|error| format!("{} is no pattern: {}.", Quoted(text.as_bytes()), error.kind()))
}

#[derive(Clone)]
pub(crate) struct PathPattern {
    glob: GlobSet,
    has_slash: bool,
}

impl PathPattern {
    pub fn new(text: &str) -> Result<Self, String> {
        let text = text.replace('\\', "/");
        let text = text.trim_end_matches('/');
        Ok(Self { glob: glob(text.trim_start_matches("./"))?, has_slash: text.contains('/') })
    }

    /// A folder stands for all that is in it. Without a slash, the pattern may match any name in a
    /// relative path.
    pub fn matches(&self, path: &str) -> bool {
        let path = path.trim_start_matches("./");
        let folders = path.match_indices('/').map(|(end, _)| &path[..end]);
        let names = path.split('/').filter(|_| !self.has_slash && !path.starts_with('/'));
        folders.chain([path]).chain(names).any(|text| self.glob.is_match(text))
    }
}

#[derive(Clone)]
pub(crate) struct NamePattern {
    text: String,
    glob: GlobSet,
}

impl NamePattern {
    pub fn new(text: &str) -> Result<Self, String> {
        Ok(Self { text: text.to_owned(), glob: glob(text)? })
    }

    /// The name may be mangled, demangled, or without its parameters and template arguments.
    pub fn matches(&self, name: &str) -> bool {
        // A pasted name may have brackets and braces of its own.
        let is_match = |form: &str| form == self.text || self.glob.is_match(form);
        let is_short_match =
            |form: Cow<str>| is_match(&form) || form.split('<').next().is_some_and(is_match);
        is_match(name)
            || demangle::demangled(name).is_some_and(|form| is_match(&form))
            || demangle::short(name).is_some_and(is_short_match)
    }
}
