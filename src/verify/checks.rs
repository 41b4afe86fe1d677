//! What `verify` is asked to look for.

use crate::abi::{Gpu, Release, Target};
use crate::diagnostic::Rule;

pub(crate) struct Checks {
    /// For each rule, whether anybody will see its faults. Some checks take time, and are left out
    /// if nobody will.
    pub is_wanted: Vec<bool>,
    /// The release that must run the code.
    pub rocm: Option<Release>,
    /// The GPUs for which there must be code.
    pub expected: Vec<Target>,
    /// The GPUs of the machine, if the run is for `doctor`. An override may give them the code of others.
    /// Such a run reads only the objects for the expected GPUs, and blames a set's gap on its files.
    pub real_gpus: Option<Vec<&'static Gpu>>,
}

impl Checks {
    pub fn wants(&self, rule: Rule) -> bool {
        self.is_wanted[rule as usize]
    }
}
