//! What `doctor` has found.

use std::collections::BTreeSet;
use std::path::PathBuf;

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
    MissingLibrary,
    /// A library lacks a version or a function.
    OldLibrary,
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
    /// It has code for this GPU, but HIP gives up at another.
    Blocked,
    Unread,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Problem {
    pub cause: Cause,
    pub path: String,
    /// What `verify` says of it.
    pub message: String,
    /// The library or the other GPU that it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// For a library that is not found, a folder that has it.
    #[serde(skip)]
    pub folder: Option<PathBuf>,
    /// `verify` has an error for it, with no knowledge of the machine but its GPUs and its release.
    #[serde(skip)]
    pub fails_verify: bool,
}

impl Problem {
    pub fn new(cause: Cause, path: String, message: &str) -> Self {
        let message = message.to_owned();
        Self { cause, path, message, subject: None, folder: None, fails_verify: false }
    }
}

/// How one package does on one GPU.
pub(crate) struct Outcome {
    pub verdict: Verdict,
    /// It has nothing that this GPU would run: no GPU code at all, or only a share for other GPUs.
    pub is_unused: bool,
    /// They are sorted, so the first has the cause that is told.
    pub problems: Vec<Problem>,
}

impl Outcome {
    pub fn has(&self, cause: Cause) -> bool {
        self.problems.iter().any(|problem| problem.cause == cause)
    }

    /// Whether nothing is known to be wrong with it, but not all could be read.
    pub fn is_unread(&self) -> bool {
        self.problems.first().is_some_and(|problem| problem.cause == Cause::Unread)
    }

    pub fn is_only_blocked(&self) -> bool {
        self.problems.first().is_some_and(|problem| problem.cause == Cause::Blocked)
    }
}

pub(crate) struct PackageReport {
    pub name: String,
    /// The names of the GPUs that it has any code for, from the oldest.
    pub gpus: Vec<String>,
    /// There is one for each GPU of the machine.
    pub outcomes: Vec<Outcome>,
    pub has_two_hips: bool,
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

/// All GPUs of one kind, to which a process can be kept.
pub(crate) struct Selection {
    pub gpu: &'static Gpu,
    /// As `ROCR_VISIBLE_DEVICES` counts.
    pub numbers: Vec<usize>,
    /// The packages that would run then.
    pub helps: Vec<String>,
    /// They would only together with the advised override.
    pub needs_override: bool,
}

impl Selection {
    pub fn value(&self) -> String {
        Vec::from_iter(self.numbers.iter().map(usize::to_string)).join(",")
    }
}

pub(crate) struct Diagnosis {
    /// Those that fail come first.
    pub packages: Vec<PackageReport>,
    /// For each variable, the best other value that helps any package. It may do harm too.
    pub better_overrides: Vec<OverrideEffect>,
    /// For each override that is set, what taking it away would change, if that helps any package.
    pub removals: Vec<OverrideEffect>,
    /// The best comes first.
    pub selections: Vec<Selection>,
    /// It is set if some libraries could not be opened as on their own machine, and has what that must provide.
    pub unchecked: Option<BTreeSet<String>>,
    /// The `verify` command that gives the details.
    pub command: String,
}
