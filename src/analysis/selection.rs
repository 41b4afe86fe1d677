//! `--target` and `--kernel`.

use std::sync::{Mutex, MutexGuard, PoisonError};

use hashbrown::HashMap;

use crate::abi::Target;
use crate::bytes::pattern::{NamePattern, NamePatterns};
use crate::diagnostic::{Error, Result};

/// The GPUs and kernels that a command is about. An empty list selects all.
pub(crate) struct Selection {
    targets: Vec<Target>,
    kernels: NamePatterns,
    /// The names that have been matched. The code for each GPU has the same ones, and demangling is slow.
    answers: Mutex<HashMap<String, bool>>,
}

impl Selection {
    pub fn new(targets: &[String], kernels: &[String]) -> Result<Self> {
        let targets = Target::typed_list(targets).map_err(Error::invalid_option)?;
        let mut patterns = Vec::new();
        for text in kernels {
            patterns.push(NamePattern::new(text).map_err(Error::invalid_option)?);
        }
        let kernels = NamePatterns::new(&patterns).map_err(Error::invalid_option)?;
        Ok(Self { targets, kernels, answers: Mutex::default() })
    }

    pub fn has_everything(&self) -> bool {
        self.targets.is_empty() && self.has_all_kernels()
    }

    pub fn has_target(&self, own: Target) -> bool {
        self.targets.is_empty() || self.targets.iter().any(|&gpu| own.runs_on(gpu))
    }

    /// An id that kdbind does not know runs on no GPU that can be asked for.
    pub fn has_target_id(&self, id: &str) -> bool {
        self.targets.is_empty() || Target::parse(id).is_some_and(|own| self.has_target(own))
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

    fn answers(&self) -> MutexGuard<'_, HashMap<String, bool>> {
        self.answers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
