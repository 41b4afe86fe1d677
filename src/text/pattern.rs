//! Glob patterns for paths and for kernels. `*` matches any text, also with slashes in it.
//!
//! Patterns are matched as sets, so that the time does not grow as patterns times names.

use std::collections::BTreeSet;

use globset::{Glob, GlobSet};
use hashbrown::HashMap;

use super::demangle;
use super::name::Quoted;

/// A larger set would pass the limit that `globset` has for the size of its automaton.
const GLOBS_IN_A_SET: usize = 256;

fn glob(text: &str) -> Result<Glob, String> {
    Glob::new(text).map_err(|error| invalid(text, &error))
}

fn invalid(text: &str, error: &globset::Error) -> String {
    format!("{} is no pattern: {}.", Quoted(text.as_bytes()), error.kind())
}

#[derive(Default)]
struct Globs(Vec<GlobSet>);

impl Globs {
    fn new(globs: &[&Glob]) -> Result<Self, String> {
        let mut sets = Vec::new();
        for chunk in globs.chunks(GLOBS_IN_A_SET) {
            sets.push(GlobSet::new(chunk).map_err(|error| invalid(chunk[0].glob(), &error))?);
        }
        Ok(Self(sets))
    }

    /// The positions of the globs that match.
    fn matching(&self, text: &str) -> Vec<usize> {
        let mut positions = Vec::new();
        for (number, set) in self.0.iter().enumerate() {
            positions.extend(set.matches(text).iter().map(|at| number * GLOBS_IN_A_SET + at));
        }
        positions
    }
}

/// Where the path that a pattern spells starts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Anchor {
    /// It has no slash, as in `tests` or `*.bc`, and may match any one name in a path.
    AnyName,
    /// It starts with a wildcard, as in `*/tests/*`.
    AnyFolder,
    /// It starts with a folder's name, as in `build/tests`.
    Relative,
    Absolute,
}

#[derive(Clone)]
pub(crate) struct PathPattern {
    glob: Glob,
    /// It is `None` for an empty pattern, as an unset variable gives. That matches nothing.
    anchor: Option<Anchor>,
}

impl PathPattern {
    pub fn new(text: &str) -> Result<Self, String> {
        let text = text.replace('\\', "/");
        let text = text.trim_end_matches('/');
        let anchor = if text.is_empty() {
            None
        } else if !text.contains('/') {
            Some(Anchor::AnyName)
        } else if text.starts_with('*') {
            Some(Anchor::AnyFolder)
        } else if text.starts_with('/') {
            Some(Anchor::Absolute)
        } else {
            Some(Anchor::Relative)
        };
        Ok(Self { glob: glob(text.trim_start_matches("./"))?, anchor })
    }
}

#[derive(Default)]
pub(crate) struct PathPatterns {
    globs: Globs,
    anchors: Vec<Option<Anchor>>,
}

impl PathPatterns {
    /// A set that matches nothing.
    pub const NONE: &Self = &Self { globs: Globs(Vec::new()), anchors: Vec::new() };

    pub fn new(patterns: &[PathPattern]) -> Result<Self, String> {
        let globs = Vec::from_iter(patterns.iter().map(|pattern| &pattern.glob));
        let anchors = patterns.iter().map(|pattern| pattern.anchor).collect();
        Ok(Self { globs: Globs::new(&globs)?, anchors })
    }

    pub fn is_empty(&self) -> bool {
        self.anchors.is_empty()
    }

    /// The positions of the patterns that match a path. A folder stands for all that is in it.
    pub fn matching(&self, path: &str) -> BTreeSet<usize> {
        let mut found = BTreeSet::new();
        if self.is_empty() {
            return found;
        }
        let path = path.trim_start_matches("./");
        found.extend(self.globs.matching(path));
        for (end, _) in path.match_indices('/') {
            found.extend(self.globs.matching(&path[..end]));
        }
        for name in path.split('/') {
            let matches = self.globs.matching(name).into_iter();
            found.extend(matches.filter(|&at| self.anchors[at] == Some(Anchor::AnyName)));
        }
        found.retain(|&at| self.anchors[at].is_some());
        found
    }

    /// As `matching`, but only for the patterns with one anchor.
    pub fn matching_with(&self, anchor: Anchor, path: &str) -> BTreeSet<usize> {
        let mut found = self.matching(path);
        found.retain(|&at| self.anchors[at] == Some(anchor));
        found
    }
}

#[derive(Clone)]
pub(crate) struct NamePattern(Glob);

impl NamePattern {
    pub fn new(text: &str) -> Result<Self, String> {
        glob(text).map(Self)
    }
}

#[derive(Default)]
pub(crate) struct NamePatterns {
    globs: Globs,
    /// A pasted name may have brackets and braces of its own, so each pattern also matches its own text.
    by_text: HashMap<String, Vec<usize>>,
}

impl NamePatterns {
    pub fn new(patterns: &[NamePattern]) -> Result<Self, String> {
        let globs = Vec::from_iter(patterns.iter().map(|pattern| &pattern.0));
        let mut by_text: HashMap<String, Vec<usize>> = HashMap::new();
        for (position, glob) in globs.iter().enumerate() {
            by_text.entry(glob.glob().to_owned()).or_default().push(position);
        }
        Ok(Self { globs: Globs::new(&globs)?, by_text })
    }

    pub fn is_empty(&self) -> bool {
        self.by_text.is_empty()
    }

    /// The positions of the patterns that match a name as it is, demangled, without its parameters,
    /// or also without its template arguments.
    pub fn matching(&self, name: &str) -> BTreeSet<usize> {
        let mut found = BTreeSet::new();
        if self.is_empty() {
            return found;
        }
        let demangled = demangle::demangled(name);
        let short = demangle::short(name);
        let bare = short.as_deref().and_then(|short| short.split('<').next());
        for form in [Some(name), demangled.as_deref(), short.as_deref(), bare].into_iter().flatten()
        {
            found.extend(self.globs.matching(form));
            found.extend(self.by_text.get(form).into_iter().flatten());
        }
        found
    }
}
