//! A split library, and how the runtime finds its code.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::abi::{Setting, Target};
use crate::bytes::limits::{MAX_ENTRIES, MAX_KPACK_PATHS, MAX_KPACK_REFERENCE, MAX_METADATA_DEPTH};
use crate::bytes::name::{LONGEST_SHOWN, printable};
use crate::diagnostic::{Fault, fault};

/// What an archive has code for.
pub(crate) struct Index {
    /// The runtime takes the first archive that lists a target, whatever is in it.
    pub targets: BTreeSet<String>,
    /// The targets of each unit.
    pub units: BTreeMap<String, BTreeSet<String>>,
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
    /// The run fills these in when it has read all files.
    pub archives: Vec<Located>,
}

impl Split {
    /// Reads the section with the kpack reference, and the one with the wrappers that the library registers.
    pub(in crate::container) fn read(reference: &[u8], wrappers: &[u8]) -> Result<Self, Fault> {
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
        Ok(Self {
            units: numbers.iter().map(|number| format!("{kernel_name}#{number}")).collect(),
            patterns: kpack_search_paths.into_iter().map(Pattern).collect(),
            archives: Vec::new(),
        })
    }

    /// How many units have no code for `device`, in the best of the modes that it leaves open.
    pub fn lacking(&self, device: Target) -> usize {
        device.modes().map(|mode| self.lacking_in_mode(mode)).min().unwrap_or(self.units.len())
    }

    fn lacking_in_mode(&self, mode: Target) -> usize {
        let Some(Picked { index, target }) = self.pick(mode) else { return self.units.len() };
        let mut lacking = 0;
        for unit in &self.units {
            let has_code = index.units.get(unit).is_some_and(|targets| targets.contains(&target));
            if !has_code {
                lacking += 1;
            }
        }
        lacking
    }

    /// The runtime tries the GPU with ever fewer features, and then its generic target.
    fn pick(&self, mode: Target) -> Option<Picked<'_>> {
        let generic = mode.gpu().and_then(|gpu| gpu.generic);
        let mut ids = Vec::new();
        for mach in [Some(mode.mach), generic].into_iter().flatten() {
            for xnack in [mode.xnack, Setting::Any] {
                for sramecc in [mode.sramecc, Setting::Any] {
                    ids.push(Target { mach, sramecc, xnack }.to_string());
                }
            }
        }
        for id in &ids {
            for archive in &self.archives {
                let is_opened = archive.opened_for.as_ref().is_none_or(|it| ids.contains(it));
                if is_opened && archive.index.targets.contains(id) {
                    return Some(Picked { index: &archive.index, target: id.clone() });
                }
            }
        }
        None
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

/// The archive that the runtime takes for a GPU, and the target id that it looks up there.
struct Picked<'a> {
    index: &'a Index,
    target: String,
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8], what: &str) -> Result<T, Fault> {
    let mut reader = rmp_serde::Deserializer::from_read_ref(bytes);
    reader.set_max_depth(MAX_METADATA_DEPTH);
    T::deserialize(&mut reader).map_err(|error| {
        let error = printable(error.to_string().as_bytes());
        fault!(CodeUnread, "the kpack {what} is truncated or corrupt: {error:.200}")
    })
}
