//! A split library, and how the runtime finds its code.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::abi::{Release, Setting, Target};
use crate::container::surroundings::{BundleId, Registered, Registry};
use crate::diagnostic::{Fault, fault};
use crate::resources::limits::{
    MAX_ENTRIES, MAX_KPACK_PATHS, MAX_KPACK_REFERENCE, MAX_METADATA_DEPTH,
};
use crate::text::name::{LONGEST_SHOWN, printable};
use crate::text::name_set::NameSet;

/// What an archive has code for.
#[derive(Clone)]
pub(crate) struct Index {
    /// The targets that it lists. The runtime looks into it only for these.
    pub targets: BTreeSet<String>,
    /// The targets of each unit.
    pub units: BTreeMap<String, BTreeSet<String>>,
    /// What its objects have, by unit and then by target. `verify` fills this in.
    pub names: BTreeMap<String, BTreeMap<String, ObjectNames>>,
}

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

/// A search path, relative to the library's folder unless it is absolute.
#[derive(Clone)]
pub(crate) struct Pattern(pub String);

impl Pattern {
    pub const PLACEHOLDER: &str = "@GFXARCH@";

    /// Whether `path` fits, and if so, with which target id for the placeholder.
    pub fn matches<'p>(&self, path: &'p str) -> Option<Option<&'p str>> {
        let Some((before, after)) = self.0.split_once(Self::PLACEHOLDER) else {
            return (path == self.0).then_some(None);
        };
        let target = path.strip_prefix(before)?.strip_suffix(after)?;
        (target.starts_with("gfx") && !target.contains('/')).then_some(Some(target))
    }
}

/// An archive that a search path leads to.
#[derive(Clone)]
pub(crate) struct Located {
    /// What stood for the placeholder. Only a GPU that runs this target opens the archive.
    pub opened_for: Option<String>,
    pub index: Arc<Index>,
}

#[derive(Clone)]
pub(crate) struct Split {
    pub units: BTreeSet<String>,
    pub patterns: Vec<Pattern>,
    /// What the library registers for each unit, as far as that is known.
    pub registered: BTreeMap<String, Arc<[Registered]>>,
    /// The run fills these in when it has read all files.
    pub archives: Vec<Located>,
}

impl Split {
    /// Reads the section with the kpack reference, and the one with the wrappers that the library registers.
    pub(in crate::container) fn read(
        reference: &[u8],
        wrappers: &[u8],
        registry: Option<&Registry>,
    ) -> Result<Self, Fault> {
        #[derive(Deserialize)]
        struct Reference {
            kernel_name: String,
            kpack_search_paths: Vec<String>,
        }
        let reference = &reference[..reference.len().min(MAX_KPACK_REFERENCE)];
        let Reference { kernel_name, kpack_search_paths } = decode(reference, "reference")?;
        if kpack_search_paths.len() > MAX_KPACK_PATHS || kernel_name.len() > LONGEST_SHOWN {
            return Err(fault!(
                LimitExceeded,
                "the kpack reference is past the limit of {MAX_KPACK_PATHS} paths, or of {LONGEST_SHOWN} bytes for its name"
            ));
        }
        // A wrapper holds "HIPK", a u32 version, a pointer to the reference, and the unit's number.
        let numbers = memchr::memmem::find_iter(wrappers, b"HIPK\x01\0\0\0").filter_map(|at| {
            wrappers.get(at + 16..)?.first_chunk().copied().map(u32::from_le_bytes)
        });
        let mut numbers: BTreeSet<_> = numbers.take(MAX_ENTRIES).collect();
        if numbers.is_empty() {
            numbers.insert(0);
        }
        let unit = |number: &u32| format!("{kernel_name}#{number}");
        let mut registered = BTreeMap::new();
        for number in &numbers {
            if let Some(names) = registry.and_then(|it| it.get(&BundleId::Unit(*number))) {
                registered.insert(unit(number), names.clone());
            }
        }
        Ok(Self {
            units: numbers.iter().map(unit).collect(),
            registered,
            patterns: kpack_search_paths.into_iter().map(Pattern).collect(),
            archives: Vec::new(),
        })
    }

    /// How many units have no code for `device`, in the best of the modes that it leaves open.
    pub fn lacking(&self, device: Target, look_up: LookUp) -> usize {
        let lacking_in = |mode| {
            let tries = self.tries(mode, look_up);
            self.units.iter().filter(|unit| !tries.iter().any(|it| it.has(unit))).count()
        };
        device.modes().map(lacking_in).min().unwrap_or(self.units.len())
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
            for archive in &self.archives {
                let is_opened = archive.opened_for.as_ref().is_none_or(|it| ids.contains(it));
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
        let Some((first, last)) = self.units.first().zip(self.units.last()) else { return false };
        let has_unit = |it: &Located| {
            it.index
                .units
                .range::<String, _>(first..=last)
                .any(|(unit, _)| self.units.contains(unit))
        };
        self.archives.iter().any(has_unit)
    }

    /// Returns the targets for which some archive has code of this library.
    pub fn targets(&self) -> BTreeSet<&String> {
        let mut targets = BTreeSet::new();
        let Some(first_unit) = self.units.first() else { return targets };
        for archive in &self.archives {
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

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8], what: &str) -> Result<T, Fault> {
    let mut reader = rmp_serde::Deserializer::from_read_ref(bytes);
    reader.set_max_depth(MAX_METADATA_DEPTH);
    T::deserialize(&mut reader).map_err(|error| {
        let error = printable(error.to_string().as_bytes());
        fault!(CodeUnread, "the kpack {what} is truncated or corrupt: {error:.200}")
    })
}
