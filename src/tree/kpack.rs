//! A split library with its kpack archives, and how the runtime finds its code in them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::abi::{Release, Setting, Target};
use crate::container::{Index, Place, Split};
use crate::text::name_set::NameSet;

#[derive(Clone)]
pub(crate) struct Archive {
    pub place: Place,
    pub index: Arc<Index>,
    /// Only `verify` looks for these.
    pub names: Arc<ArchiveNames>,
}

/// What the objects of an archive have, by unit and then by target id.
pub(crate) type ArchiveNames = BTreeMap<String, BTreeMap<String, ObjectNames>>;

/// The names that a host can ask one code object for.
#[derive(Clone)]
pub(crate) struct ObjectNames {
    pub kernels: NameSet,
    pub variables: NameSet,
}

/// How a release looks for a unit among the archives that list a fitting target.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LookUp {
    /// The first such archive decides, whatever is in it.
    FirstArchive,
    /// It goes on until one of them has the unit.
    EveryArchive,
}

impl LookUp {
    /// Without a release it is that of the newest. For 10.0 it is not known, so that fails nothing.
    pub fn of(rocm: Option<Release>) -> Self {
        if rocm.is_some_and(|rocm| rocm <= Release(7, 14)) {
            Self::FirstArchive
        } else {
            Self::EveryArchive
        }
    }
}

/// An archive that a search path leads to.
#[derive(Clone)]
pub(crate) struct Located {
    /// What stood for the placeholder. Only a GPU that runs this target opens the archive.
    pub opened_for: Option<String>,
    pub archive: Archive,
}

#[derive(Clone)]
pub(crate) struct SplitLibrary {
    pub place: Place,
    pub split: Split,
    /// `join` finds these as the tree is built.
    pub archives: Vec<Located>,
}

impl SplitLibrary {
    pub(super) fn new(place: Place, split: Split) -> Self {
        Self { place, split, archives: Vec::new() }
    }

    /// How many units have no code for `device`, in the best of the modes that it leaves open.
    pub fn lacking(&self, device: Target, look_up: LookUp) -> usize {
        let lacking_in = |mode| {
            let tries = self.tries(mode, look_up);
            self.split.units.iter().filter(|unit| !tries.iter().any(|it| it.has(unit))).count()
        };
        device.by_default().modes().map(lacking_in).min().unwrap_or(self.split.units.len())
    }

    /// Where the runtime looks for each unit, in order. It tries the GPU with ever fewer features, and
    /// then its generic target.
    pub fn tries(&self, mode: Target, look_up: LookUp) -> Vec<Try<'_>> {
        let generic = mode.gpu().and_then(|gpu| gpu.generic);
        let mut ids = Vec::new();
        for mach in [Some(mode.mach), generic].into_iter().flatten() {
            for xnack in [mode.xnack, Setting::Any] {
                for sramecc in [mode.sramecc, Setting::Any] {
                    ids.push(Target { mach, sramecc, xnack }.to_string());
                }
            }
        }
        let mut tries = Vec::new();
        for id in &ids {
            for Located { opened_for, archive } in &self.archives {
                let is_opened = opened_for.as_ref().is_none_or(|it| ids.contains(it));
                if is_opened && archive.index.targets.contains(id) {
                    tries.push(Try { index: &archive.index, target: id.clone() });
                }
            }
        }
        if look_up == LookUp::FirstArchive {
            tries.truncate(1);
        }
        tries
    }

    /// Whether any of its archives has any code of this library.
    pub fn has_code_in_archives(&self) -> bool {
        // The units of one library lie side by side in an archive's sorted table.
        let Some((first, last)) = self.split.units.first().zip(self.split.units.last()) else {
            return false;
        };
        let has_unit = |it: &Located| {
            it.archive
                .index
                .units
                .range::<String, _>(first..=last)
                .any(|(unit, _)| self.split.units.contains(unit))
        };
        self.archives.iter().any(has_unit)
    }

    /// Returns the target ids for which some archive has code of this library.
    pub fn target_ids(&self) -> BTreeSet<&String> {
        let mut targets = BTreeSet::new();
        let Some(first_unit) = self.split.units.first() else { return targets };
        for Located { archive, .. } in &self.archives {
            if let Some(in_archive) = archive.index.units.get(first_unit) {
                targets.extend(in_archive);
            }
        }
        targets
    }
}

/// An archive that the runtime looks into for a GPU, and the target id that it looks up there.
pub(crate) struct Try<'a> {
    pub index: &'a Index,
    pub target: String,
}

impl Try<'_> {
    pub fn has(&self, unit: &str) -> bool {
        self.index.units.get(unit).is_some_and(|targets| targets.contains(&self.target))
    }
}
