//! Whether a Tensile library has a *root* for each expected GPU: the index that it opens by name.

use hashbrown::{HashMap, HashSet};

use super::gap::blame;
use crate::abi::Target;
use crate::diagnostic::{Subject, fault};
use crate::tree::gpu_names::target_in;
use crate::tree::sets::{Sets, TENSILE_LIBRARIES};
use crate::tree::{Contents, Installation, InstalledMember, Location, PlacedFault};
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
    let expected = &checks.expected;
    let mut roots = Sets::default();
    for member in installation.members() {
        let name = member.path.file_name();
        let is_part = member.contents.tensile_index().is_some() && name.starts_with(PREFIX);
        match Root::of(name).filter(|_| !is_no_index(member)) {
            Some(Root::For(target)) => roots.add(member, [target]),
            Some(Root::ForAll) => roots.add(member, expected.iter().copied()),
            None if is_part => roots.add(member, []),
            None => {}
        }
    }
    let mut faults = Vec::new();
    for &device in expected {
        for lacking in roots.lacking(device) {
            let present = Target::list(lacking.targets.iter().map(Target::to_string));
            let others = if present.is_empty() { "nor for any other GPU" } else { "only for " };
            let fault = fault!(
                IndexMissing,
                "the Tensile library has no index for {device}, {others}{present}"
            );
            let fault =
                fault.about(Subject::Gap { gpu: device, is_partial: false, other_mode: None });
            faults.extend(blame(
                installation.folder(&lacking.segments),
                &lacking.files,
                fault,
                checks,
            ));
        }
    }
    faults.extend(libraries_without_a_folder(installation, &roots));
    faults
}

fn libraries_without_a_folder(installation: &Installation, roots: &Sets) -> Vec<PlacedFault> {
    struct LibraryCopy<'i> {
        package: Vec<&'i str>,
        location: Location,
    }
    let mut hosts: HashMap<&str, Vec<LibraryCopy>> = HashMap::new();
    for member in installation.members().filter(|member| !member.path.is_alone()) {
        for file in member.contents.hosts() {
            let name = file.host.soname.as_deref().unwrap_or(member.path.file_name());
            if let Some(library) = library_of(name) {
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
            faults.push(host.location.with(fault));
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

/// Recognizes names such as `librocblas.so.5`, `librocblas-1a2b3c4d.so.4` and `rocblas.dll`.
fn library_of(name: &str) -> Option<&'static str> {
    let name = name.to_ascii_lowercase();
    let stem = name.strip_prefix("lib").unwrap_or(&name).split(['.', '-']).next()?;
    let is_shared = name.contains(".so") || name.ends_with(".dll");
    TENSILE_LIBRARIES.into_iter().find(|&library| is_shared && library == stem)
}
