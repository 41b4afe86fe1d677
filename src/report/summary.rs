//! What `inspect --summary` finds. It serializes as `summary` in `docs/report.schema.json`.

use std::collections::BTreeMap;

use hashbrown::HashSet;
use serde::Serialize;

use crate::abi::{Releases, Target};
use crate::container::Place;

#[derive(Serialize)]
pub(crate) struct Summary {
    pub targets: BTreeMap<Target, Totals>,
    /// They are sorted by their paths.
    pub files: Vec<SummaryFile>,
}

/// A file, or a member of a package.
#[derive(Default, Serialize)]
pub(crate) struct SummaryFile {
    pub path: String,
    pub targets: BTreeMap<Target, Totals>,
    /// For each target, these are the bundles that have code for it.
    #[serde(skip)]
    pub bundles: BTreeMap<Target, HashSet<Place>>,
}

/// The sums over some code objects.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Totals {
    pub objects: u64,
    pub kernels: u64,
    pub bytes: u64,
    pub shipped_bytes: u64,
    #[serde(rename = "rocm", serialize_with = "as_text")]
    pub releases: Releases,
}

fn as_text<S: serde::Serializer>(releases: &Releases, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(releases)
}

impl Totals {
    pub const NONE: Self =
        Self { objects: 0, kernels: 0, bytes: 0, shipped_bytes: 0, releases: Releases::ALL };

    pub fn add(&mut self, other: Self) {
        self.objects += other.objects;
        self.kernels += other.kernels;
        self.bytes += other.bytes;
        self.shipped_bytes += other.shipped_bytes;
        self.releases = self.releases.and(other.releases);
    }

    pub fn of_all(targets: &BTreeMap<Target, Self>) -> Self {
        let mut sum = Self::NONE;
        for &totals in targets.values() {
            sum.add(totals);
        }
        sum
    }
}
