//! The words of `target-missing`.

use std::collections::BTreeSet;

use crate::abi::Target;
use crate::diagnostic::{Fault, Subject, fault};
use crate::text::name::printable;

/// So many things, of so many in all, have no code for a GPU.
#[derive(Clone, Copy)]
pub(super) struct Gap {
    pub device: Target,
    pub lacking: usize,
    pub of: usize,
}

impl Gap {
    /// `extent` says where the code is missing, and `present` has the targets that are there instead.
    pub fn fault<'p>(self, extent: &str, present: impl IntoIterator<Item = &'p String>) -> Fault {
        let device = self.device;
        let present = Target::list(present.into_iter().map(|id| printable(id.as_bytes())));
        let others = if present.is_empty() { "nor on any other GPU" } else { "only for " };
        // A gap in part has another subject, so that a baseline with one does not hide a whole loss.
        let subject =
            if self.lacking == self.of { device.to_string() } else { format!("{device} in part") };
        fault!(TargetMissing, "there is no code that runs on {device}{extent}, {others}{present}")
            .about(Subject::Target(subject))
    }
}

pub(super) fn any_runs_on(ids: &BTreeSet<String>, device: Target) -> bool {
    ids.iter().filter_map(|id| Target::parse(id)).any(|target| target.runs_on(device))
}
