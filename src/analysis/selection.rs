//! `--target` and `--kernel`.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use hashbrown::HashMap;

use crate::abi::Target;
use crate::diagnostic::{Error, Result};
use crate::text::demangle::readable;
use crate::text::name::Quoted;
use crate::text::pattern::{NamePattern, NamePatterns};

/// The GPUs and kernels that a command is about. An empty list selects all.
pub(crate) struct Selection {
    targets: Vec<Target>,
    kernels: NamePatterns,
    /// The first pattern for kernels, as it was typed.
    first_pattern: Option<String>,
    /// The names that have been matched. The code for each GPU has the same ones, and demangling is slow.
    answers: Mutex<HashMap<String, bool>>,
}

/// A function's name without its result, its template arguments and its parameters.
fn bare_name(name: &str) -> &str {
    let name = name.trim_start_matches("void ").trim_start_matches("(anonymous namespace)::");
    name.split(['<', '(']).next().unwrap_or(name)
}

impl Selection {
    pub fn new(targets: &[String], kernels: &[String]) -> Result<Self> {
        let targets = Target::typed_list(targets).map_err(Error::invalid_option)?;
        let mut patterns = Vec::new();
        for text in kernels {
            patterns.push(NamePattern::new(text).map_err(Error::invalid_option)?);
        }
        let first_pattern = kernels.first().cloned();
        let kernels = NamePatterns::new(&patterns).map_err(Error::invalid_option)?;
        Ok(Self { targets, kernels, first_pattern, answers: Mutex::default() })
    }

    pub fn has_everything(&self) -> bool {
        self.targets.is_empty() && self.has_all_kernels()
    }

    /// The warning for a run in which nothing has matched, if anything could have been left out. Without
    /// it, a misspelt name would look like a clean result.
    pub fn no_match(&self) -> Option<Error> {
        if self.has_everything() {
            return None;
        }
        let hint =
            self.suggestion().unwrap_or("A plain `kdbind inspect` shows what there is.".into());
        Some(Error::invalid_option(format!("no code matches {}. {hint}", self.flags())))
    }

    /// Names the flags that have narrowed the selection.
    fn flags(&self) -> &'static str {
        if self.has_all_kernels() {
            "--target"
        } else if self.targets.is_empty() {
            "--kernel"
        } else {
            "--target and --kernel"
        }
    }

    pub fn has_target(&self, own: Target) -> bool {
        self.targets.is_empty() || self.targets.iter().any(|&gpu| own.runs_on(gpu))
    }

    pub fn has_all_kernels(&self) -> bool {
        self.kernels.is_empty()
    }

    pub fn has_kernel(&self, name: &str) -> bool {
        if self.has_all_kernels() {
            return true;
        }
        if let Some(&answer) = self.answers().get(name) {
            return answer;
        }
        let answer = !self.kernels.matching(name).is_empty();
        self.answers().insert(name.to_owned(), answer);
        answer
    }

    /// A sentence with the names that are nearest to the pattern, among those that it has been tried on.
    pub fn suggestion(&self) -> Option<String> {
        const MOST_SUGGESTED: usize = 3;
        let wanted = bare_name(self.first_pattern.as_ref()?).replace(['*', '?'], "").to_lowercase();
        let names = BTreeSet::from_iter(
            self.answers().keys().map(|name| bare_name(&readable(name)).to_owned()),
        );
        let mut names = Vec::from_iter(names);
        names.sort_by_cached_key(|name| {
            let name = name.to_lowercase();
            let last = name.rsplit("::").next().unwrap_or_default();
            let likeness =
                strsim::sorensen_dice(&name, &wanted).max(strsim::sorensen_dice(last, &wanted));
            Reverse((likeness * 1000.0) as u32)
        });
        let quoted = Vec::from_iter(
            names.iter().take(MOST_SUGGESTED).map(|name| Quoted(name.as_bytes()).to_string()),
        );
        (!quoted.is_empty()).then(|| format!("The nearest names are {}.", quoted.join(", ")))
    }

    fn answers(&self) -> MutexGuard<'_, HashMap<String, bool>> {
        self.answers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
