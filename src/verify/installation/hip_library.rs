//! Whether a host file needs the HIP library of the release that `--rocm` names.

use std::collections::BTreeSet;

use hashbrown::HashSet;

use crate::abi::Release;
use crate::diagnostic::{Subject, fault};
use crate::text::unversioned;
use crate::tree::{Installation, Location, PlacedFault, TreePath};

/// A host file that needs one major version of HIP.
struct Client<'i> {
    path: TreePath<'i>,
    location: Location,
    library: &'i str,
    major: u16,
}

pub(super) fn check(installation: &Installation, rocm: Release) -> Vec<PlacedFault> {
    let Some(major) = rocm.hip_major() else { return Vec::new() };
    let (fitting, others): (Vec<_>, Vec<_>) =
        clients(installation).into_iter().partition(|it| it.major == major);
    let served: HashSet<_> = fitting.iter().map(|it| without_numbers(it.path)).collect();
    let file_names = installation.members().map(|it| it.path.file_name().to_ascii_lowercase());
    let copies: BTreeSet<_> = file_names.filter(|name| name.contains("amdhip64")).collect();

    let mut faults = Vec::new();
    for Client { path, location, library, .. } in others {
        // The copy may have more of its version in its name.
        let has_copy =
            copies.range(library.to_owned()..).next().is_some_and(|it| it.starts_with(library));
        if !has_copy && !served.contains(&without_numbers(path)) {
            let fault = fault!(
                HostRuntime,
                "it needs '{library}', but the HIP library of ROCm {rocm} has version {major}"
            );
            faults.push(location.with(fault.about(Subject::Name(library.to_owned()))));
        }
    }
    faults
}

fn clients<'i>(installation: &'i Installation) -> Vec<Client<'i>> {
    let mut clients = Vec::new();
    for member in installation.members() {
        for file in member.contents.hosts() {
            if let Some(library) = &file.host.hip_library
                && let Some(major) = file.host.hip_major()
            {
                let location = member.location_of(&file.place);
                clients.push(Client { path: member.path, location, library, major });
            }
        }
    }
    clients
}

/// Siblings for different releases, such as `liba_rocm64.so` and `liba_rocm72.so`, have the same one.
fn without_numbers(path: TreePath) -> Vec<String> {
    let mut segments = Vec::from_iter(path.package().into_iter().map(str::to_owned));
    segments.push(unversioned::without_numbers(path.installed()));
    segments
}
