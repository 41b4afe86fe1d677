//! Whether a host file needs the libraries of the release that `--rocm` names.

use hashbrown::HashSet;

use super::order::is_start;
use super::siblings::sibling_key;
use crate::abi::{Release, libraries};
use crate::diagnostic::{Fault, Subject, fault};
use crate::tree::{LibraryIndex, LibraryView, LinkedMember, PlacedFault};
use crate::verify::checks::Checks;

pub(super) fn check(index: &LibraryIndex, rocm: Release, checks: &Checks) -> Vec<PlacedFault> {
    let mut served = HashSet::new();
    let mut others = Vec::new();
    for file in index.linked.iter().filter(|file| is_start(&file.member, file.linkage)) {
        match misfit(file, index, rocm) {
            Some(fault) => others.push((file, fault)),
            None if file.linkage.uses_rocm() => _ = served.insert(sibling_key(file)),
            None => {}
        }
    }
    // A package may have dozens of modules without device code, which are all built with one ROCm.
    others.sort_by_key(|(file, _)| file.member.contents.hosts().is_empty());
    let mut told = HashSet::new();
    let mut faults = Vec::new();
    for (file, fault) in others.into_iter().filter(|(file, _)| !served.contains(&sibling_key(file)))
    {
        let is_new = told.insert((file.package, fault.subject.clone()));
        if is_new || checks.blames_files || !file.member.contents.hosts().is_empty() {
            faults.push(file.member.location().with(fault));
        }
    }
    faults
}

/// The first need of a file that neither the release nor the tree meets. That of HIP comes first.
fn misfit(file: &LinkedMember, index: &LibraryIndex, rocm: Release) -> Option<Fault> {
    let linkage = file.linkage;
    let view = LibraryView { index, package: file.package };
    let has_no_copy = |name: &&str| !view.has_version_of(name);
    let hip = linkage.hip_library().filter(has_no_copy);
    let others = linkage.needed.iter().map(String::as_str).filter(|it| libraries::is_of_rocm(it));
    for name in hip.into_iter().chain(others.filter(has_no_copy)) {
        if let Some(major) = rocm.other_major(name) {
            let library = if libraries::is_hip(name) { "the HIP library" } else { "that library" };
            let fault = fault!(
                HostRuntime,
                "it needs '{name}', but {library} of ROCm {rocm} has version {major}"
            );
            return Some(fault.about(Subject::Name(name.to_owned())));
        }
    }
    let versions = linkage.needed_versions.get(hip?)?;
    let lacking = versions.iter().filter_map(|it| Some((rocm.first_with_hip_version(it)?, it)));
    let (since, version) = lacking.max()?;
    let fault = fault!(
        HostRuntime,
        "it needs HIP's symbol version '{version}', which no ROCm before {since} has, and so not {rocm}"
    );
    Some(fault.about(Subject::Name(version.clone())))
}
