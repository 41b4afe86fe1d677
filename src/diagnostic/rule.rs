//! What the catalog says of each rule.

use serde::Serialize;

/// How much a finding weighs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// The runtime may fail or misbehave.
    Warning,
    /// The runtime will fail or misbehave, a handle is not bound, or the rule was denied.
    Error,
}

impl Severity {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

/// What a fault that is found during the load keeps kdbind from doing. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Blocks {
    /// It is the same after a patch as before.
    Nothing,
    /// A new relocation would be wrong, or has no place.
    Binding,
    /// The file contradicts itself, and so counts as damaged.
    Trusting,
    /// The list of kernels, and so of keys, may be incomplete.
    Listing,
}

/// Why a rule may fail a file.
#[derive(Clone, Copy)]
pub(crate) enum Basis {
    /// AMD's runtime was run on such a file, over the fake driver of the toolchain tests.
    Run,
    /// The runtime's source shows where it fails.
    Source,
    /// The file's structure is damaged.
    Damage,
    /// The file could not be checked.
    Unchecked,
}

impl Basis {
    pub fn name(self) -> &'static str {
        match self {
            Self::Run => "run",
            Self::Source => "source",
            Self::Damage => "damage",
            Self::Unchecked => "unchecked",
        }
    }
}

pub(crate) struct RuleText {
    pub name: &'static str,
    /// Its heading in `docs/reference/rules.md`.
    #[cfg_attr(not(test), allow(dead_code))]
    pub family: &'static str,
    /// `None` for a rule that is off by default.
    pub severity: Option<Severity>,
    pub blocks: Blocks,
    pub meaning: &'static str,
    pub cause: &'static str,
    pub cure: &'static str,
    /// Every rule that is an error by default has one, with a sentence that gives the evidence.
    pub basis: Option<(Basis, &'static str)>,
}
