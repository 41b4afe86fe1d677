//! Whether a Tensile library has a *root* for each expected GPU: the index that it opens by name.

use hashbrown::{HashMap, HashSet};

use super::gpu_names::target_in;
use super::inventory::{Contents, Entry, Inventory, PlacedFault};
use super::sets::Sets;
use crate::abi::Target;
use crate::diagnostic::{Subject, fault};
use crate::report::RecordKind;

/// Each of these looks for its indexes in a folder of its own name.
const LIBRARIES: [&str; 3] = ["rocblas", "hipblaslt", "hipsparselt"];
const PREFIX: &str = "TensileLibrary";

/// The GPUs that a root serves.
enum Root {
    For(Target),
    /// Old releases have one index for all.
    ForAll,
}

impl Root {
    fn of(file_name: &str) -> Option<Self> {
        let stem = [".dat", ".dat.zlib", ".yaml"]
            .iter()
            .find_map(|suffix| file_name.strip_suffix(suffix))?;
        let rest = stem.strip_prefix(PREFIX)?;
        let id = rest.strip_prefix("_lazy").unwrap_or(rest);
        match id.strip_prefix('_') {
            Some(id) if id.starts_with("gfx") => target_in(id).map(Self::For),
            _ => id.is_empty().then_some(Self::ForAll),
        }
    }
}

/// Whether a file that should be a binary index has been read, and is none.
fn is_no_index(entry: &Entry) -> bool {
    matches!(entry.contents, Contents::NoCode) && !entry.path.file_name().ends_with(".yaml")
}

/// Nothing names a root, so only its own name shows that one is damaged from its first byte on.
pub(super) fn unreadable_roots(inventory: &Inventory) -> Vec<PlacedFault> {
    let is_root = |entry: &&Entry| Root::of(entry.path.file_name()).is_some();
    let fault =
        fault!(CodeUnread, "it has the name of a Tensile index, and is none that kdbind can read");
    let unreadable = inventory.entries.iter().filter(|entry| is_no_index(entry)).filter(is_root);
    unreadable.map(|entry| entry.location.with(fault.clone())).collect()
}

pub(super) fn check(inventory: &Inventory, expected: &[Target]) -> Vec<PlacedFault> {
    let mut roots = Sets::default();
    for entry in &inventory.entries {
        let name = entry.path.file_name();
        let is_part = matches!(entry.contents, Contents::Record(RecordKind::TensileIndex(_)))
            && name.starts_with(PREFIX);
        match Root::of(name).filter(|_| !is_no_index(entry)) {
            Some(Root::For(target)) => roots.add(&entry.path, [target.to_string()]),
            Some(Root::ForAll) => roots.add(&entry.path, expected.iter().map(Target::to_string)),
            None if is_part => roots.add(&entry.path, []),
            None => {}
        }
    }
    let mut faults = Vec::new();
    for &device in expected {
        for lacking in roots.lacking(device) {
            let present = Target::list(lacking.set.targets.iter().cloned());
            let others = if present.is_empty() { "nor for any other GPU" } else { "only for " };
            let fault = fault!(
                IndexMissing,
                "the Tensile library has no index for {device}, {others}{present}"
            );
            faults.push(
                inventory
                    .at(lacking.folder.segments())
                    .with(fault.about(Subject::Target(device.to_string()))),
            );
        }
    }
    faults.extend(libraries_without_a_folder(inventory, &roots));
    faults
}

fn libraries_without_a_folder(inventory: &Inventory, roots: &Sets) -> Vec<PlacedFault> {
    let mut hosts: HashMap<&str, Vec<&Entry>> = HashMap::new();
    for entry in inventory.entries.iter().filter(|entry| !entry.is_alone) {
        if let Contents::Record(RecordKind::Host(host)) = entry.contents
            && let Some(library) =
                library_of(host.soname.as_deref().unwrap_or(entry.path.file_name()))
        {
            hosts.entry(library).or_default().push(entry);
        }
    }
    let mut faults = Vec::new();
    for library in LIBRARIES {
        let Some(hosts) = hosts.get(library) else { continue };
        let with_a_folder = packages_with_a_folder(inventory, roots, library);
        // A package that has its own copy of the library keeps its folder for that.
        let with_a_copy: HashSet<_> = hosts.iter().map(|host| host.path.package()).collect();
        if !with_a_folder.is_subset(&with_a_copy) {
            continue;
        }
        for host in hosts.iter().filter(|host| !with_a_folder.contains(host.path.package())) {
            let fault = fault!(
                IndexMissing,
                "the library has no Tensile index for any GPU: there is no folder '{library}' with one"
            );
            faults.push(host.location.with(fault));
        }
    }
    faults
}

/// The packages that have indexes which may be those of a library.
fn packages_with_a_folder<'r>(
    inventory: &'r Inventory,
    roots: &'r Sets,
    library: &str,
) -> HashSet<&'r [String]> {
    let has_name = |path: &str, name: &str| path.split('/').any(|it| it.eq_ignore_ascii_case(name));
    let mut packages = HashSet::new();
    for folder in roots.0.keys() {
        let is_anothers = LIBRARIES.iter().any(|other| has_name(&folder.path, other));
        if has_name(&folder.path, library) || !is_anothers {
            packages.insert(&folder.package[..]);
        }
    }
    // The folder may also be excluded, or be a symbolic link.
    for entry in &inventory.entries {
        if matches!(entry.contents, Contents::Unknown) && has_name(entry.path.installed(), library)
        {
            packages.insert(entry.path.package());
        }
    }
    packages
}

/// Recognizes names such as `librocblas.so.5`, `librocblas-1a2b3c4d.so.4` and `rocblas.dll`.
fn library_of(name: &str) -> Option<&'static str> {
    let name = name.to_ascii_lowercase();
    let stem = name.strip_prefix("lib").unwrap_or(&name).split(['.', '-']).next()?;
    let is_shared = name.contains(".so") || name.ends_with(".dll");
    LIBRARIES.into_iter().find(|&library| is_shared && library == stem)
}
