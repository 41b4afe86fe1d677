//! The words of `target-missing`, and where a gap of several files is reported.

use std::collections::BTreeSet;

use crate::abi::{Setting, Target};
use crate::diagnostic::{Fault, OtherMode, Subject, fault};
use crate::text::name::printable;
use crate::tree::{Location, PlacedFault};
use crate::verify::checks::Checks;

/// So many things, of so many in all, have no code for a GPU.
#[derive(Clone, Copy)]
pub(super) struct Gap {
    pub device: Target,
    pub lacking: usize,
    pub of: usize,
}

impl Gap {
    /// `extent` says where the code is missing, and `present` has the targets that are there instead.
    pub fn fault(self, extent: &str, present: impl IntoIterator<Item = Target>) -> Fault {
        let present = BTreeSet::from_iter(present);
        self.describe(extent, &Target::list(present.iter().map(Target::to_string)), &present)
    }

    /// The same for the target ids of kpack archives, which need not be those of any known GPU.
    pub fn fault_with_ids<'p>(
        self,
        extent: &str,
        ids: impl IntoIterator<Item = &'p String>,
    ) -> Fault {
        let ids = BTreeSet::from_iter(ids);
        let present = ids.iter().filter_map(|id| Target::parse(id)).collect();
        self.describe(
            extent,
            &Target::list(ids.iter().map(|id| printable(id.as_bytes()))),
            &present,
        )
    }

    fn describe(self, extent: &str, listed: &str, present: &BTreeSet<Target>) -> Fault {
        let gpu = self.device;
        let others = if listed.is_empty() { "nor on any other GPU" } else { "only for " };
        let is_partial = self.lacking != self.of;
        let other_mode = other_mode(gpu, present).filter(|_| !is_partial);
        let fault =
            fault!(TargetMissing, "there is no code that runs on {gpu}{extent}, {others}{listed}")
                .about(Subject::Gap { gpu, is_partial, other_mode });
        match other_mode {
            None => fault,
            Some(OtherMode::Xnack) => fault.with_cure(
                "Build for the GPU without `:xnack`, or for both settings. XNACK is off by default; \
                 to expect it on, write `:xnack+` after the name of the GPU.",
            ),
            Some(OtherMode::Ecc) => {
                fault.with_cure("Build for the GPU without `:sramecc`, or for both settings.")
            }
        }
    }
}

/// The mode in which the GPU would run some of the code that is there.
fn other_mode(gpu: Target, present: &BTreeSet<Target>) -> Option<OtherMode> {
    let would_run_on = |device| present.iter().any(|target| target.runs_on(device));
    if would_run_on(gpu.by_default()) {
        None
    } else if would_run_on(Target { xnack: Setting::Any, ..gpu }) {
        Some(OtherMode::Xnack)
    } else if would_run_on(Target { xnack: Setting::Any, sramecc: Setting::Any, ..gpu }) {
        Some(OtherMode::Ecc)
    } else {
        None
    }
}

/// Places a fault that some files in a folder have together.
pub(super) fn blame(
    folder: Location,
    files: &[Location],
    fault: Fault,
    checks: &Checks,
) -> Vec<PlacedFault> {
    if checks.blames_files {
        files.iter().map(|file| file.with(fault.clone())).collect()
    } else {
        vec![folder.with(fault)]
    }
}
