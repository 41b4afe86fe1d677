//! Code that is spread over the files of one PATH, and is judged when all have been read.

use std::collections::{BTreeMap, BTreeSet};

use crate::abi::Target;
use crate::bytes::name::printable;
use crate::bytes::wording::counted;
use crate::container::Index;
use crate::diagnostic::{Fault, Subject, fault};

#[derive(Clone, Default)]
pub(crate) struct Spread {
    /// The targets of each unit in a kpack archive.
    archived: BTreeMap<String, BTreeSet<String>>,
    /// The units that are judged with their library.
    claimed: BTreeSet<String>,
    /// How many files are named for their GPU, and their targets.
    files: usize,
    loose: BTreeSet<String>,
}

impl Spread {
    pub(super) fn add_archive(&mut self, index: &Index) {
        self.merge(Self { archived: index.units.clone(), ..Self::default() });
    }

    /// The archives of these units may be in another package.
    pub(super) fn require(&mut self, units: &BTreeSet<String>) {
        units.iter().for_each(|unit| _ = self.archived.entry(unit.clone()).or_default());
    }

    pub(super) fn claim(&mut self, units: &BTreeSet<String>) {
        self.claimed.extend(units.iter().cloned());
    }

    pub(super) fn add_file(&mut self, loose: BTreeSet<String>) {
        self.merge(Self { files: 1, loose, ..Self::default() });
    }

    pub fn merge(&mut self, other: Self) {
        for (unit, targets) in other.archived {
            self.archived.entry(unit).or_default().extend(targets);
        }
        self.claimed.extend(other.claimed);
        self.files += other.files;
        self.loose.extend(other.loose);
    }

    pub(super) fn gaps(&self, expected: &[Target]) -> Vec<Fault> {
        let units = self.archived.iter().filter(|(unit, _)| !self.claimed.contains(*unit));
        let units: Vec<_> = units.map(|(_, targets)| targets).collect();
        let mut gaps = Vec::new();
        for &device in expected {
            let runs = |id: &String| Target::parse(id).is_some_and(|own| own.runs_on(device));
            let lacking: Vec<_> =
                units.iter().filter(|targets| !targets.iter().any(runs)).collect();
            if !lacking.is_empty() {
                let share =
                    format!(" for {} of {} bundles in kpack archives", lacking.len(), units.len());
                gaps.push(missing(
                    device,
                    (&share, lacking.len() == units.len()),
                    lacking.into_iter().copied().flatten(),
                ));
            }
            if self.files != 0 && !self.loose.iter().any(runs) {
                let share = format!(" in {} named for a GPU", counted(self.files, "file"));
                gaps.push(missing(device, (&share, true), &self.loose));
            }
        }
        gaps
    }
}

/// `is_whole` if there is none at all. A baseline with a lesser gap must not hide that.
pub(super) fn missing<'p>(
    device: Target,
    (share, is_whole): (&str, bool),
    present: impl IntoIterator<Item = &'p String>,
) -> Fault {
    let present = Target::list(present.into_iter().map(|id| printable(id.as_bytes())));
    let others = if present.is_empty() { "nor on any other GPU" } else { "only for " };
    fault!(TargetMissing, "there is no code that runs on {device}{share}, {others}{present}")
        .about(Subject::Target(format!("{device}{}", if is_whole { "" } else { " in part" })))
}
