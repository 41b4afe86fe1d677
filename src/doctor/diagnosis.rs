//! What `doctor` has found.

use serde::Serialize;

use crate::abi::Gpu;

/// They are ordered from the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Verdict {
    Fails,
    Partly,
    Runs,
}

/// Why some code does not run. Where a package has several causes, the first in this order is told.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Cause {
    InvalidOverride,
    Unloadable,
    OtherHip,
    Release,
    Damaged,
    NoDevicePackage,
    NoCode,
    /// Only another build helps, as for `NoCode`, and JSON has the same word for both.
    #[serde(rename = "no-code")]
    OtherEcc,
    OtherXnack,
    FilesMissing,
    KernelsFail,
    TooLarge,
    ForeignCode,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Problem {
    pub cause: Cause,
    pub path: String,
    /// What `verify` says of it.
    pub message: String,
}

/// How one package does on one GPU.
pub(crate) struct Outcome {
    pub verdict: Verdict,
    /// It has only other GPUs' share of code that is complete without it, as a device wheel may.
    pub is_unused: bool,
    /// They are sorted, so the first has the cause that is told.
    pub problems: Vec<Problem>,
}

pub(crate) struct PackageReport {
    pub name: String,
    /// The names of the GPUs that it has any code for, from the oldest.
    pub gpus: Vec<String>,
    /// There is one for each GPU of the machine.
    pub outcomes: Vec<Outcome>,
}

impl PackageReport {
    /// The verdict on all GPUs together.
    pub fn verdict(&self) -> Verdict {
        let first = self.outcomes[0].verdict;
        if self.outcomes.iter().all(|it| it.verdict == first) { first } else { Verdict::Partly }
    }
}

/// What another value of the override would change, by the names of packages.
pub(crate) struct OverrideEffect {
    pub variable: String,
    /// It is `None` for taking the override away.
    pub taken_for: Option<&'static Gpu>,
    /// The positions of the GPUs that it holds for.
    pub gpus: Vec<usize>,
    pub helps: Vec<String>,
    pub harms: Vec<String>,
    /// These have kernels that need more registers or LDS than the real GPU has.
    pub too_large: Vec<String>,
}

impl OverrideEffect {
    pub fn is_advisable(&self) -> bool {
        !self.helps.is_empty() && self.harms.is_empty() && self.too_large.is_empty()
    }
}

pub(crate) struct Diagnosis {
    /// Those that fail come first.
    pub packages: Vec<PackageReport>,
    /// For each variable, the best other value that helps any package. It may do harm too.
    pub better_overrides: Vec<OverrideEffect>,
    /// For each override that is set, what taking it away would change, if that helps any package.
    pub removals: Vec<OverrideEffect>,
}
