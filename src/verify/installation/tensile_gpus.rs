//! Whether a Tensile library has a *root* for each expected GPU: the index that it opens by name.

use hashbrown::{HashMap, HashSet};

use super::gap::blame;
use super::tensile_folders::GpuFolders;
use crate::abi::Target;
use crate::diagnostic::{Fault, Subject, fault};
use crate::text::slash_path::last_name;
use crate::tree::gpu_names::{gpu_in, target_in};
use crate::tree::sets::{PlacedSet, Set, Sets, TENSILE_LIBRARIES, tensile_library_of};
use crate::tree::{Contents, Installation, InstalledMember, Location, PlacedFault, TreePath};
use crate::verify::checks::Checks;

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
fn is_no_index(member: InstalledMember) -> bool {
    matches!(member.contents, Contents::NoCode(_)) && !member.path.file_name().ends_with(".yaml")
}

/// Whether a file has the name of a root, and has turned out to be something else.
pub(super) fn is_unreadable_root(member: InstalledMember) -> bool {
    is_no_index(member) && Root::of(member.path.file_name()).is_some()
}

pub(super) fn check(installation: &Installation, checks: &Checks) -> Vec<PlacedFault> {
    let folders = GpuFolders::of(installation);
    let files = Vec::from_iter(installation.members().filter(|member| is_of_tensile(*member)));
    let mut faults = Vec::new();
    let mut roots = Sets::default();
    for &device in &checks.expected {
        roots = roots_for(device, &files, &folders);
        // These are the sets that have any file for this GPU.
        let mut with_files = Sets::default();
        for &file in files.iter().filter(|file| is_for_gpu(file.path, device)) {
            with_files.add(file, []);
        }
        for PlacedSet { folder, set } in roots.lacking(device) {
            let fault = missing_index(device, set, with_files.0.contains_key(folder));
            faults.extend(blame(
                installation.location_of_folder(&set.segments),
                &set.files,
                fault,
                checks,
            ));
        }
    }
    faults.extend(libraries_without_a_folder(installation, &roots));
    faults
}

fn is_of_tensile(member: InstalledMember) -> bool {
    let name = member.path.file_name();
    name.starts_with("Tensile") || name.starts_with("Kernels.so-")
}

/// Whether a file's name or its folder has this GPU in it.
fn is_for_gpu(path: TreePath, device: Target) -> bool {
    let folder = last_name(path.folder());
    gpu_in(path.file_name()).or(gpu_in(folder)).is_some_and(|gpu| gpu.mach == device.mach)
}

/// The indexes of each library, and the GPUs that they are roots for. A root for this GPU counts only
/// if the library would find it.
fn roots_for(device: Target, files: &[InstalledMember], folders: &GpuFolders) -> Sets {
    let mut roots = Sets::default();
    for &member in files {
        let name = member.path.file_name();
        let is_part = member.contents.tensile_index().is_some() && name.starts_with(PREFIX);
        let target = match Root::of(name).filter(|_| !is_no_index(member)) {
            Some(Root::For(target)) => Some(target),
            Some(Root::ForAll) => Some(device),
            None if is_part => None,
            None => continue,
        };
        let is_out_of_reach =
            |it: &Target| it.serves(device) && !folders.is_in_reach(member.path, device);
        roots.add(member, target.filter(|it| !is_out_of_reach(it)));
    }
    roots
}

/// Without any file for the GPU, all of them may ship in another package.
fn missing_index(device: Target, set: &Set, has_other_files: bool) -> Fault {
    let present = Target::list(set.targets.iter().map(Target::to_string));
    let others = if present.is_empty() { "nor for any other GPU" } else { "only for " };
    let subject = Subject::Gap { gpu: device, is_partial: false, other_mode: None };
    if !has_other_files {
        let fault = fault!(
            IndexMissing,
            "the Tensile library has no index for {device}, {others}{present}"
        );
        return fault.about(subject).unproven();
    }
    let fault = fault!(
        IndexMissing,
        "the Tensile library has files for {device}, but no index for it in the folder that it opens"
    );
    fault.about(subject).with_cure(
        "Put `TensileLibrary_lazy_<gpu>.dat` into `library/<gpu>/` if that folder exists, and else into `library/`.",
    )
}

fn libraries_without_a_folder(installation: &Installation, roots: &Sets) -> Vec<PlacedFault> {
    struct LibraryCopy<'i> {
        package: Vec<&'i str>,
        location: Location,
    }
    let mut hosts: HashMap<&str, Vec<LibraryCopy>> = HashMap::new();
    for member in installation.members().filter(|member| !member.path.is_alone()) {
        for file in member.contents.hosts() {
            let name = file.linkage.soname.as_deref().unwrap_or(member.path.file_name());
            if let Some(library) = tensile_library_of(name) {
                let location = member.location_of(&file.place);
                let copy = LibraryCopy { package: member.path.package(), location };
                hosts.entry(library).or_default().push(copy);
            }
        }
    }
    let mut faults = Vec::new();
    for library in TENSILE_LIBRARIES {
        let Some(hosts) = hosts.get(library) else { continue };
        let with_a_folder = packages_with_a_folder(installation, roots, library);
        // A package that has its own copy of the library keeps its folder for that.
        let with_a_copy: HashSet<_> = hosts.iter().map(|host| host.package.clone()).collect();
        if !with_a_folder.is_subset(&with_a_copy) {
            continue;
        }
        for host in hosts.iter().filter(|host| !with_a_folder.contains(&host.package)) {
            let fault = fault!(
                IndexMissing,
                "the library has no Tensile index for any GPU: there is no folder '{library}' with one"
            );
            faults.push(host.location.with(fault.unproven()));
        }
    }
    faults
}

/// The packages that have indexes which may be those of a library.
fn packages_with_a_folder<'r>(
    installation: &'r Installation,
    roots: &'r Sets,
    library: &str,
) -> HashSet<Vec<&'r str>> {
    let has_name = |path: &str, name: &str| path.split('/').any(|it| it.eq_ignore_ascii_case(name));
    let mut packages = HashSet::new();
    for folder in roots.0.keys() {
        let is_anothers = TENSILE_LIBRARIES.iter().any(|other| has_name(&folder.path, other));
        if has_name(&folder.path, library) || !is_anothers {
            packages.insert(folder.package.iter().map(String::as_str).collect());
        }
    }
    // The folder may also be excluded, or be a symbolic link.
    for member in installation.members() {
        let path = member.path.installed();
        let may_be_folder =
            [library, "library"].contains(&member.path.file_name()) && !has_name(path, "include");
        if member.contents.is_unknown() && may_be_folder && has_name(path, library) {
            packages.insert(member.path.package());
        }
    }
    packages
}
