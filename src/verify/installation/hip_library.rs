//! Whether a host file needs the HIP library of the release that `--rocm` names.

use std::collections::BTreeSet;

use hashbrown::HashSet;

use super::inventory::{Contents, Entry, Inventory, PlacedFault};
use crate::abi::Release;
use crate::diagnostic::{Subject, fault};
use crate::report::RecordKind;
use crate::text::unversioned;

/// A host file that needs one major version of HIP.
struct Client<'r> {
    entry: &'r Entry<'r>,
    library: &'r str,
    major: u16,
}

pub(super) fn check(inventory: &Inventory, rocm: Release) -> Vec<PlacedFault> {
    let Some(major) = rocm.hip_major() else { return Vec::new() };
    let (fitting, others): (Vec<_>, Vec<_>) =
        inventory.entries.iter().filter_map(client).partition(|it| it.major == major);
    let served: HashSet<_> = fitting.iter().map(|it| path_without_numbers(it.entry)).collect();
    let file_names =
        inventory.entries.iter().map(|entry| entry.path.file_name().to_ascii_lowercase());
    let copies: BTreeSet<_> = file_names.filter(|name| name.contains("amdhip64")).collect();

    let mut faults = Vec::new();
    for Client { entry, library, .. } in others {
        // The copy may have more of its version in its name.
        let has_copy =
            copies.range(library.to_owned()..).next().is_some_and(|it| it.starts_with(library));
        if !has_copy && !served.contains(&path_without_numbers(entry)) {
            let fault = fault!(
                HostRuntime,
                "it needs '{library}', but the HIP library of ROCm {rocm} has version {major}"
            );
            faults.push(entry.location.with(fault.about(Subject::Feature(library.to_owned()))));
        }
    }
    faults
}

fn client<'r>(entry: &'r Entry<'r>) -> Option<Client<'r>> {
    let Contents::Record(RecordKind::Host(host)) = entry.contents else { return None };
    Some(Client { entry, library: host.hip_library.as_deref()?, major: host.hip_major()? })
}

/// Siblings for different releases, such as `liba_rocm64.so` and `liba_rocm72.so`, have the same one.
fn path_without_numbers(entry: &Entry) -> Vec<String> {
    let mut segments = entry.path.package().to_vec();
    segments.push(unversioned::without_numbers(entry.path.installed()));
    segments
}
