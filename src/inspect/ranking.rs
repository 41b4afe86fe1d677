//! `--sort` and `--top`.

use std::cmp::Reverse;

use crate::report::Kernel;
use crate::report::Run;
use crate::report::{FIELDS, Field};

/// What kernels are sorted by: some fields from the worst, and then the name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct SortKey {
    /// The word for it in `--sort`, and then its aliases.
    pub names: &'static [&'static str],
}

/// A kernel's position in a ranking. An unknown value comes last.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank<'k> {
    badness: Reverse<Vec<Option<i64>>>,
    name: &'k str,
}

impl SortKey {
    pub const SIZE: Self = Self { names: &["size"] };
    const NAME: Self = Self { names: &["name", "kernel"] };

    pub fn all() -> Vec<Self> {
        let named = FIELDS.iter().filter(|field| !field.sort_names.is_empty());
        let mut keys = Vec::from_iter(named.map(|field| Self { names: field.sort_names }));
        keys.dedup_by_key(|key| key.names[0]);
        keys.push(Self::NAME);
        keys
    }

    pub fn has(self, field: &Field) -> bool {
        field.sort_names.first() == self.names.first()
    }

    pub fn rank(self, kernel: &Kernel) -> Rank<'_> {
        let mut badness = Vec::new();
        for field in FIELDS.iter().filter(|field| self.has(field)) {
            badness.push((field.value)(kernel).map(|value| field.badness(value)));
        }
        Rank { badness: Reverse(badness), name: &kernel.name }
    }

    /// Leaves each object of a run with its share of the first `top` kernels, in order.
    pub fn keep_the_top(self, run: &mut Run, top: usize) {
        let mut objects = Vec::from_iter(run.files.iter_mut().flat_map(|file| &mut file.objects));
        let mut kernels = Vec::new();
        let mut owners = Vec::new();
        for (owner, object) in objects.iter_mut().enumerate() {
            kernels.append(&mut object.kernels);
            owners.resize(kernels.len(), owner);
        }
        let mut order = Vec::from_iter(0..kernels.len());
        order.sort_by_cached_key(|&index| self.rank(&kernels[index]));
        for index in order.into_iter().take(top) {
            objects[owners[index]].kernels.push(std::mem::take(&mut kernels[index]));
        }
        for file in &mut run.files {
            file.objects.retain(|object| !object.kernels.is_empty() || !object.findings.is_empty());
        }
    }
}
