//! Bounds on what a file can make kdbind do. `docs/reference/limits.md` gives them to users.

/// Inflated bytes that may be held inside each other, unless the user says otherwise.
pub(crate) const DEFAULT_MAX_INFLATED: u64 = 4 << 30;

/// A member of a package goes into a temporary file from this size on, where there can be one.
pub(crate) const SMALLEST_IN_TEMPORARY_FILE: u64 = 64 << 20;

/// The size of such a member, unless the user allows more in memory.
pub(crate) const MAX_IN_TEMPORARY_FILE: u64 = 64 << 30;

/// Beyond the limit for memory, a file may inflate to so many times its size in all. Large wheels reach 25.
pub(crate) const MAX_EXPANSION: u64 = 256;

/// A decoder's window of up to this size needs no share of the budget. The default presets have these.
pub(crate) const SMALL_WINDOW: u64 = 8 << 20;

/// So much of a larger one does not count against the limit, however low that is. It covers every preset.
pub(crate) const UNCOUNTED_WINDOW: u64 = 128 << 20;

/// A part of a container takes about as long as inflating so many bytes.
pub(crate) const PART_WORK: u64 = 16 << 10;

/// Packages inside packages. A `.conda` file has 2 levels.
pub(crate) const MAX_PACKAGE_DEPTH: usize = 8;

/// Headers, long names and padding between two members of a compressed tar file.
pub(crate) const MAX_TAR_GAP: u64 = 16 << 20;

/// The size of a split library's reference to its archives, as for the runtime.
pub(crate) const MAX_KPACK_REFERENCE: usize = 64 << 10;

/// The search paths in it.
pub(crate) const MAX_KPACK_PATHS: usize = 64;

/// How often one run may try an archive for a library.
pub(crate) const MAX_KPACK_LOOK_UPS: usize = 4 << 20;

/// The libraries and symbol versions that one host file names. Large ones have about a hundred.
pub(crate) const MAX_DYNAMIC_NAMES: usize = 10_000;

/// How often one installation may make the model of the dynamic loader look for a library.
pub(crate) const MAX_LIBRARY_LOOK_UPS: usize = 16 << 20;

/// Bytes from a pipe or device that starts in no known format, and so may have no end.
pub(crate) const MAX_UNKNOWN_STREAM: u64 = 256 << 20;

/// Containers inside containers. An archive of host objects with compressed bundles has 5 levels.
pub(crate) const MAX_CONTAINER_DEPTH: usize = 8;

/// Entries of one bundle or offload binary, bundles in one sequence, and members of one archive or package.
pub(crate) const MAX_ENTRIES: usize = 100_000;

/// Maps and lists inside each other in the metadata. LLVM writes 5 levels.
pub(crate) const MAX_METADATA_DEPTH: usize = 32;

/// The same in a Tensile index. That of rocBLAS has 22 levels.
pub(crate) const MAX_INDEX_DEPTH: usize = 128;

/// Symbols may share the tails of their names, so the names can add up to more than their string
/// table. This bounds the multiple, which keeps the work on names linear in the file's size.
pub(crate) const MAX_NAME_REUSE: usize = 64;

/// Response files or linker scripts that include each other.
pub(crate) const MAX_INCLUDE_DEPTH: usize = 32;

/// Response files or linker scripts read for one link.
pub(crate) const MAX_INCLUDES: usize = 10_000;

/// The names that the enqueue graph of an object repeats may have so many times its size, and 4 MiB.
pub(crate) const MAX_GRAPH_EXPANSION: usize = 16;

/// The program headers of a code object that is to be patched. lld writes about ten.
pub(crate) const MAX_PATCHED_SEGMENTS: usize = 1024;
