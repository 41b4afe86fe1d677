//! What `verify` is asked to look for.

use crate::abi::{Gpu, Release, Target};
use crate::diagnostic::Rule;

#[derive(Clone, Default)]
pub(crate) struct Checks {
    /// For each rule, whether anybody will see its faults. Some checks take time, and are left out
    /// if nobody will.
    pub is_wanted: Vec<bool>,
    /// The release that must run the code.
    pub rocm: Option<Release>,
    /// The GPUs for which there must be code.
    pub expected: Vec<Target>,
    /// Of an object that no expected GPU can run, only the target is read.
    pub skips_other_gpus: bool,
    /// What some files lack together is reported on each of them, and not once on their folder.
    pub blames_files: bool,
    /// The GPUs of a machine, to which an override may give the code of others.
    pub real_gpus: Vec<&'static Gpu>,
    pub opening: OpeningChecks,
}

/// `doctor` opens the libraries itself, and leaves only some checks to the rules.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum OpeningChecks {
    #[default]
    All,
    /// Those of `--rocm`, and that of a wheel's tag.
    ReleaseAndTag,
    Release,
}

impl Checks {
    pub fn wants(&self, rule: Rule) -> bool {
        self.is_wanted[rule as usize]
    }
}
