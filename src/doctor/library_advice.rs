//! What to do about a library that the dynamic loader does not find, or that is too old.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::command::unbroken_shell_word;
use super::diagnosis::{Cause, Diagnosis, PackageReport, Problem};
use super::machine::Machine;
use crate::abi::{Release, libraries};
use crate::text::wording::listed;

/// Needs that have one cure.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Cure<'d> {
    NameFolder(&'d Path),
    OtherRelease,
    InstallRocm,
    InstallTorch,
    InstallOther,
    NewerSystem,
    NewerCxx,
    NewerLibrary,
}

#[derive(Default)]
struct Group<'d> {
    packages: BTreeSet<&'d str>,
    libraries: BTreeSet<&'d str>,
}

pub(super) fn paragraphs(machine: &Machine, diagnosis: &Diagnosis) -> Vec<String> {
    let mut groups: BTreeMap<Cure, Group> = BTreeMap::new();
    for package in &diagnosis.packages {
        let mut needs = needs_of(package, machine);
        // Another build has other needs.
        if needs.iter().any(|(cure, _)| *cure == Cure::OtherRelease) {
            needs.retain(|(cure, _)| *cure == Cure::OtherRelease);
        }
        for (cure, library) in needs {
            let group = groups.entry(cure).or_default();
            group.packages.insert(&package.name);
            group.libraries.insert(library);
        }
    }
    // All folders go into one setting, since a second would undo the first.
    let folder_of = |cure: &Cure<'_>| {
        if let Cure::NameFolder(folder) = cure { Some(unbroken_shell_word(folder)) } else { None }
    };
    let folders = Vec::from_iter(groups.keys().filter_map(folder_of)).join(":");
    let mut out_of_reach = Group::default();
    let mut paragraphs = Vec::new();
    for (cure, group) in groups {
        if matches!(cure, Cure::NameFolder(_)) {
            out_of_reach.packages.extend(group.packages);
            out_of_reach.libraries.extend(group.libraries);
        } else {
            paragraphs.push(sentence(&cure, &group, machine));
        }
    }
    if !folders.is_empty() {
        let rest = if std::env::var_os("LD_LIBRARY_PATH").is_some_and(|it| !it.is_empty()) {
            ":$LD_LIBRARY_PATH"
        } else {
            ""
        };
        paragraphs.insert(
            0,
            format!(
                "Set LD_LIBRARY_PATH={folders}{rest} to have the loader find {} for {}.",
                names(&out_of_reach.libraries),
                names(&out_of_reach.packages)
            ),
        );
    }
    paragraphs
}

/// Each library that a package lacks, with its cure.
fn needs_of<'d>(package: &'d PackageReport, machine: &Machine) -> Vec<(Cure<'d>, &'d str)> {
    let mut needs = Vec::new();
    for problem in package.outcomes.iter().flat_map(|outcome| &outcome.problems) {
        if let Some(library) = &problem.subject {
            needs.extend(
                cure_of(problem, library, machine.release()).map(|cure| (cure, &**library)),
            );
        }
    }
    needs
}

/// Whether it is advised to take a package's build for another release.
pub(super) fn is_for_another_release(package: &PackageReport, machine: &Machine) -> bool {
    needs_of(package, machine).iter().any(|(cure, _)| *cure == Cure::OtherRelease)
}

fn names(set: &BTreeSet<&str>) -> String {
    listed(&Vec::from_iter(set))
}

fn cure_of<'d>(problem: &'d Problem, library: &str, rocm: Option<Release>) -> Option<Cure<'d>> {
    let stem = libraries::stem(library);
    Some(match (problem.cause, &problem.folder) {
        (Cause::MissingLibrary, Some(folder)) => Cure::NameFolder(folder),
        (Cause::MissingLibrary, _) if rocm.is_some_and(|it| it.other_major(library).is_some()) => {
            Cure::OtherRelease
        }
        (Cause::MissingLibrary, _) if libraries::is_of_rocm(library) => Cure::InstallRocm,
        (Cause::MissingLibrary, _) if stem.starts_with("torch") || stem.starts_with("c10") => {
            Cure::InstallTorch
        }
        (Cause::MissingLibrary, _) => Cure::InstallOther,
        (Cause::OldLibrary, _) if libraries::is_of_glibc(library) => Cure::NewerSystem,
        (Cause::OldLibrary, _) if stem == "stdc++" || stem == "gcc_s" => Cure::NewerCxx,
        (Cause::OldLibrary, _) => Cure::NewerLibrary,
        _ => return None,
    })
}

fn sentence(cure: &Cure, group: &Group, machine: &Machine) -> String {
    let (packages, needed) = (names(&group.packages), names(&group.libraries));
    let rocm = machine.release().map_or("ROCm".to_owned(), |release| format!("ROCm {release}"));
    match cure {
        Cure::OtherRelease => format!(
            "Install the build of {packages} that is for {rocm}, or the release that has {needed}."
        ),
        Cure::InstallRocm => {
            let of_amd = BTreeSet::from_iter(group.libraries.iter().map(|it| amds_package(it)));
            let of_amd = Vec::from_iter(of_amd).join(" ");
            format!(
                "Install the rest of {rocm} for {packages}. In AMD's repository, these packages usually have what is missing: {of_amd}. Linux distributions have them too."
            )
        }
        Cure::InstallTorch => format!(
            "Install PyTorch's build for ROCm, which has {needed} for {packages}, and import torch first."
        ),
        Cure::InstallOther | Cure::NameFolder(_) => format!(
            "Install {needed} for {packages}. Such a file usually comes from your Linux distribution, or from a Python package that it requires."
        ),
        Cure::NewerSystem => format!(
            "This system's glibc is too old for {packages}. Use a build for an older system, or a container with a newer one."
        ),
        Cure::NewerCxx => format!(
            "Update {needed} for {packages}. In a conda environment, that is conda-forge's libstdcxx-ng."
        ),
        Cure::NewerLibrary => format!(
            "Update {needed}, or install the build of {packages} that is for the one that is loaded. --verbose says which that is."
        ),
    }
}

/// The package that has a library of ROCm. Most are named for it.
fn amds_package(library: &str) -> String {
    let stem = libraries::stem(library);
    let name = match &*stem {
        "amdhip64" | "hiprtc" => "hip-runtime-amd",
        "amd_comgr" => "comgr",
        "amd_smi" => "amd-smi-lib",
        "hsa-runtime64" => "hsa-rocr",
        "miopen" => "miopen-hip",
        "rocm_smi64" => "rocm-smi-lib",
        "roctracer64" | "roctx64" => "roctracer",
        _ if stem.starts_with("migraphx") => "migraphx",
        _ if stem.starts_with("rocprofiler-sdk") => "rocprofiler-sdk",
        other => other,
    };
    name.to_owned()
}
