//! What a split library needs, and what an archive has.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::container::surroundings::{BundleId, Registered, Registry};
use crate::diagnostic::{Fault, fault};
use crate::resources::limits::{
    MAX_ENTRIES, MAX_KPACK_PATHS, MAX_KPACK_REFERENCE, MAX_METADATA_DEPTH,
};
use crate::text::name::{LONGEST_SHOWN, printable};

/// What an archive has code for.
#[derive(Clone)]
pub(crate) struct Index {
    /// The targets that it lists. The runtime looks into it only for these.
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

#[derive(Clone)]
pub(crate) struct Split {
    pub units: BTreeSet<String>,
    pub patterns: Vec<Pattern>,
    /// What the library registers for each unit, as far as that is known.
    pub registered: BTreeMap<String, Arc<[Registered]>>,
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
        })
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
