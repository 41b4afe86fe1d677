//! `--target` and `--kernel`.

use std::sync::{Mutex, PoisonError};

use hashbrown::HashMap;

use crate::abi::Target;
use crate::bytes::pattern::NamePattern;
use crate::diagnostic::{Error, ErrorKind, Result};

/// An empty list selects all.
pub(crate) struct Selection {
    targets: Vec<Target>,
    kernels: Vec<NamePattern>,
    /// The code for each GPU has the same names, and demangling is slow.
    verdicts: Mutex<HashMap<String, bool>>,
}

impl Selection {
    pub fn new(targets: &[String], kernels: &[String]) -> Result<Self> {
        let invalid = |text: String| Error::new(ErrorKind::InvalidOption, text);
        let kernels: Result<_, _> = kernels.iter().map(|text| NamePattern::new(text)).collect();
        let targets = Target::typed_list(targets).map_err(invalid)?;
        Ok(Self { targets, kernels: kernels.map_err(invalid)?, verdicts: Mutex::default() })
    }

    pub fn has_target(&self, own: Target) -> bool {
        self.targets.is_empty() || self.targets.iter().any(|&gpu| own.runs_on(gpu))
    }

    pub fn has_all_kernels(&self) -> bool {
        self.kernels.is_empty()
    }

    pub fn has_kernel(&self, name: &str) -> bool {
        let verdicts = || self.verdicts.lock().unwrap_or_else(PoisonError::into_inner);
        let judge = || {
            let verdict = self.kernels.iter().any(|pattern| pattern.matches(name));
            verdicts().insert(name.to_owned(), verdict);
            verdict
        };
        let known = || verdicts().get(name).copied();
        self.has_all_kernels() || known().unwrap_or_else(judge)
    }
}
