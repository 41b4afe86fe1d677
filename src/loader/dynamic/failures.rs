//! What keeps a file from opening, once its libraries have been looked for.

use std::path::Path;

use super::opening::{Need, Opening, Outcome};
use super::search::SearchLists;
use crate::abi::libraries;
use crate::container::{Linkage, WantedSymbol};

pub(crate) struct Failure<'o> {
    /// The position of the file that needs something.
    pub by: usize,
    pub cause: Cause<'o>,
}

/// Each `name` is one that the file needs, and each `provider` the position of what it has led to.
pub(crate) enum Cause<'o> {
    NotFound {
        name: &'o str,
        searched: &'o SearchLists,
    },
    NoLibrary {
        name: &'o str,
        path: &'o Path,
    },
    Versions {
        name: &'o str,
        provider: usize,
        versions: Vec<&'o str>,
    },
    Functions {
        name: &'o str,
        provider: usize,
        functions: Vec<&'o str>,
    },
    /// One of its source files has no device code.
    FatBinary {
        symbol: &'o str,
    },
}

impl<'o> Cause<'o> {
    /// The name of the library that it is about. A fat binary's own changes with each build.
    pub fn name(&self) -> &'o str {
        match self {
            Self::NotFound { name, .. }
            | Self::NoLibrary { name, .. }
            | Self::Versions { name, .. }
            | Self::Functions { name, .. } => name,
            Self::FatBinary { .. } => "__hip_fatbin",
        }
    }
}

impl Opening {
    /// They are in the order in which the loader would come to them, and it stops at the first.
    pub fn failures(&self) -> Vec<Failure<'_>> {
        let mut failures = Vec::new();
        for Need { name, by } in &self.needs {
            let cause = match self.outcome(*by, name) {
                Some(Outcome::NotFound(searched)) => Cause::NotFound { name, searched },
                Some(Outcome::Refused(path)) => Cause::NoLibrary { name, path },
                Some(Outcome::Loaded(_) | Outcome::Unknown) | None => continue,
            };
            failures.push(Failure { by: *by, cause });
        }
        for (by, user) in self.loaded.iter().enumerate() {
            for (name, needed) in &user.binary.linkage.needed_versions {
                let Some(provider) = self.position_of(by, name) else { continue };
                let lacking = needed.iter().filter(|version| self.lacks_version(provider, version));
                let versions = Vec::from_iter(lacking.map(String::as_str));
                if !versions.is_empty() {
                    let cause = Cause::Versions { name, provider, versions };
                    failures.push(Failure { by, cause });
                }
            }
        }
        let symbols = Symbols::of(self);
        for by in 0..self.loaded.len() {
            failures
                .extend(symbols.undefined_in(by).into_iter().map(|cause| Failure { by, cause }));
        }
        failures
    }

    fn lacks_version(&self, provider: usize, version: &String) -> bool {
        let linkage = &self.loaded[provider].binary.linkage;
        linkage.defined_versions.as_ref().is_some_and(|all| all.binary_search(version).is_err())
    }
}

/// The symbols of HIP and HSA that the files of one opening define.
struct Symbols<'o> {
    opening: &'o Opening,
    /// The few files that define any.
    providers: Vec<&'o Linkage>,
    /// No library is missing or unread that might define more.
    is_complete: bool,
}

impl<'o> Symbols<'o> {
    fn of(opening: &'o Opening) -> Self {
        let all = opening.loaded.iter().map(|file| &*file.binary.linkage);
        let is_known = |Need { name, by }: &Need| {
            opening.position_of(*by, name).is_some()
                || libraries::is_on_any_system(name)
                || (libraries::is_of_rocm(name) && !libraries::is_hip(name))
        };
        Self {
            opening,
            providers: all.filter(|linkage| !linkage.offered.is_empty()).collect(),
            is_complete: opening.needs.iter().all(is_known),
        }
    }

    fn undefined_in(&self, by: usize) -> Vec<Cause<'o>> {
        let mut causes = Vec::new();
        for symbol in &self.opening.loaded[by].binary.linkage.wanted {
            if self.providers.iter().any(|provider| provider.defines(symbol)) {
                continue;
            } else if libraries::is_fat_binary(&symbol.name) {
                causes.push(Cause::FatBinary { symbol: &symbol.name });
                continue;
            }
            let Some((name, provider)) = self.library_to_blame(by, symbol) else { continue };
            match causes.last_mut() {
                Some(Cause::Functions { provider: last, functions, .. }) if *last == provider => {
                    functions.push(&symbol.name);
                }
                _ => {
                    causes.push(Cause::Functions { name, provider, functions: vec![&symbol.name] })
                }
            }
        }
        causes
    }

    /// The HIP or HSA library that should have a symbol. If the file names none, the program may have it.
    fn library_to_blame(&self, by: usize, symbol: &'o WantedSymbol) -> Option<(&'o str, usize)> {
        let user = &self.opening.loaded[by].binary.linkage;
        let is_owner =
            if symbol.name.starts_with("hsa_") { libraries::is_hsa } else { libraries::is_hip };
        let name = match &symbol.library {
            Some(name) => Some(name).filter(|name| is_owner(name))?,
            None => user.needed.iter().find(|name| self.is_complete && is_owner(name))?,
        };
        let provider = self.opening.position_of(by, name)?;
        // A damaged file may have more than was read, and a lacking version is a failure of its own.
        let is_damaged = self.opening.loaded[provider].binary.linkage.is_damaged();
        let lacks_version = |version| self.opening.lacks_version(provider, version);
        (!is_damaged && !symbol.version.as_ref().is_some_and(lacks_version))
            .then_some((name, provider))
    }
}
