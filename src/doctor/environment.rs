//! The active Python environment, the ROCm installation, and the distributions that own files.

use std::fs;
use std::path::{Component, Path, PathBuf};

use hashbrown::{HashMap, HashSet};

use super::machine::{Distribution, FoundRocm, Searched};
use crate::abi::Release;
use crate::files::contents::read_text;
use crate::text::name::{printable, shown};

const DEFAULT_ROCM: &str = "/opt/rocm";
/// The distribution that has HIP in a ROCm that is made of wheels.
const ROCM_WHEEL: &str = "rocm_sdk_core-";
/// The package that has HIP in a conda environment.
const ROCM_CONDA_PACKAGE: &str = "hip-runtime-amd-";

fn folder_in(variable: &'static str) -> Option<Searched> {
    let path = PathBuf::from(std::env::var_os(variable)?);
    path.is_dir().then_some(Searched { path, named_by: Some(variable) })
}

/// What to read if no PATH is given. An environment that has its own ROCm does not use the machine's.
pub(crate) fn default_places() -> Vec<Searched> {
    // conda's first environment also has all others and its cache of packages in it.
    let conda = || folder_in("CONDA_PREFIX").map(|it| Searched { path: it.path.join("lib"), ..it });
    let mut places = Vec::from_iter(folder_in("VIRTUAL_ENV").or_else(conda));
    if rocm_in(&places).is_none() {
        let default = Searched { path: DEFAULT_ROCM.into(), named_by: Some("the default place") };
        places.extend(folder_in("ROCM_PATH").or(Some(default).filter(|it| it.path.is_dir())));
    }
    places
}

/// The release of the first ROCm that is installed in any of the places.
pub(crate) fn rocm_in(places: &[Searched]) -> Option<FoundRocm> {
    places
        .iter()
        .find_map(|place| rocm_of_wheels(&place.path).or_else(|| rocm_of_packages(&place.path)))
}

fn rocm_of_wheels(root: &Path) -> Option<FoundRocm> {
    let mut pythons = names_in(&root.join("lib"), "python");
    pythons.extend(names_in(root, "python"));
    let mut folders =
        pythons.iter().map(|python| python.join("site-packages")).chain([root.to_owned()]);
    folders.find_map(|folder| newest_named(&folder, ROCM_WHEEL))
}

fn rocm_of_packages(root: &Path) -> Option<FoundRocm> {
    let in_file = |source: PathBuf| {
        let release = read_regular(&source)?.parse().ok()?;
        Some(FoundRocm { release, source: Some(source) })
    };
    in_file(root.join(".info/version"))
        .or_else(|| in_file(root.join("core/.info/version")))
        .or_else(|| newest_named(root, "core-"))
        .or_else(|| newest_named(&root.join("conda-meta"), ROCM_CONDA_PACKAGE))
        .or_else(|| {
            newest_named(
                &root.parent().filter(|_| root.ends_with("lib"))?.join("conda-meta"),
                ROCM_CONDA_PACKAGE,
            )
        })
}

/// The newest release among the names in a folder that are a prefix and a version.
fn newest_named(folder: &Path, prefix: &str) -> Option<FoundRocm> {
    let found = |path: PathBuf| {
        let release: Release = path.file_name()?.to_str()?.strip_prefix(prefix)?.parse().ok()?;
        Some(FoundRocm { release, source: Some(path) })
    };
    names_in(folder, prefix).into_iter().filter_map(found).max_by_key(|found| found.release)
}

fn names_in(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let fitting =
        entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()));
    let mut paths = Vec::from_iter(fitting.map(|entry| entry.path()));
    paths.sort();
    paths
}

/// Reading a pipe could block.
fn read_regular(path: &Path) -> Option<String> {
    path.is_file().then(|| read_text(path).ok())?
}

/// Finds the distribution of each wanted file, from the `RECORD` files among `others`.
pub(crate) fn owners<'p>(
    wanted: &[&'p Path],
    others: impl Iterator<Item = &'p Path>,
) -> HashMap<&'p Path, Distribution> {
    let mut by_plain_path: HashMap<_, _> =
        wanted.iter().map(|&path| (without_dots(path), path)).collect();
    let mut owners = HashMap::new();
    let mut with_own_hip = HashSet::new();
    let mut seen = HashSet::new();
    for record in others.filter(|path| path.ends_with("RECORD")) {
        let Some(info) =
            record.parent().filter(|it| it.extension().is_some_and(|it| it == "dist-info"))
        else {
            continue;
        };
        let Some(text) = read_regular(record).filter(|_| seen.insert(info)) else { continue };
        let files = Vec::from_iter(text.lines().filter_map(path_in_record));
        let mut distribution = describe(info);
        // ROCm's own wheels are the machine's release.
        distribution.has_own_hip = files.iter().any(|file| file.contains("libamdhip64"))
            && !normalized(&distribution.name).starts_with("rocm-sdk");
        if distribution.has_own_hip {
            with_own_hip.insert(normalized(&distribution.name));
        }
        for file in files {
            if let Some(path) = by_plain_path.remove(&without_dots(&info.with_file_name(file))) {
                owners.insert(path, distribution.clone());
            }
        }
    }
    // An extension, such as one of PyTorch, uses the HIP that the package which it requires has loaded.
    for owner in owners.values_mut() {
        owner.has_own_hip |= owner.requires.iter().any(|name| with_own_hip.contains(name));
    }
    owners
}

fn normalized(name: &str) -> String {
    name.to_ascii_lowercase().replace(['_', '.'], "-")
}

/// A line has a path, a hash and a size. Only the path can have a comma, and then it is quoted.
fn path_in_record(line: &str) -> Option<String> {
    let path = line.rsplitn(3, ',').last()?;
    let quoted = path.strip_prefix('"').and_then(|path| path.strip_suffix('"'));
    Some(quoted.map_or_else(|| path.to_owned(), |path| path.replace("\"\"", "\"")))
}

/// The name is the one that pip knows, which the folder spells with underscores.
fn describe(info: &Path) -> Distribution {
    let metadata = read_regular(&info.join("METADATA")).unwrap_or_default();
    let folder = info.file_stem().unwrap_or_default().to_string_lossy();
    let name = metadata.lines().find_map(|line| line.strip_prefix("Name:"));
    let name =
        printable(shown(name.or(folder.split('-').next()).unwrap_or_default().trim().as_bytes()));
    let requirements = metadata.lines().filter_map(|line| line.strip_prefix("Requires-Dist:"));
    let ends_name = |c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c);
    let always = requirements.filter(|it| !it.contains("extra"));
    let requires =
        always.filter_map(|it| it.trim().split(ends_name).next()).map(normalized).collect();
    Distribution { name, has_own_hip: false, requires }
}

fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => _ = plain.pop(),
            other => plain.push(other),
        }
    }
    plain
}
