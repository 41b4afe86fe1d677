//! Bounds on what a file can make kdbind do. `docs/limits.md` gives them to users.

/// Bytes that one compressed bundle or debug section may inflate to, unless the user says otherwise.
pub(crate) const DEFAULT_MAX_INFLATED: u64 = 4 << 30;

/// Containers inside containers. An archive of host objects with compressed bundles has 5 levels.
pub(crate) const MAX_CONTAINER_DEPTH: usize = 8;

/// Entries of one bundle or offload binary, bundles in one row, and members of one archive.
pub(crate) const MAX_ENTRIES: usize = 100_000;

/// Maps and lists inside each other in the metadata. LLVM writes 5 levels.
pub(crate) const MAX_METADATA_DEPTH: usize = 32;

/// Symbols may share the tails of their names, so the names can add up to more than their string
/// table. This bounds the multiple, which keeps the work on names linear in the file's size.
pub(crate) const MAX_NAME_REUSE: usize = 64;

/// Response files or linker scripts that include each other.
pub(crate) const MAX_INCLUDE_DEPTH: usize = 32;

/// Response files or linker scripts read for one link.
pub(crate) const MAX_INCLUDES: usize = 10_000;
