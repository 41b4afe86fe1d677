//! Finds the ROCm that would be loaded, and its release.

use std::path::{Path, PathBuf};

use super::disk;
use super::loader_cache::LoaderCache;
use super::machine::{FoundRocm, Role, Site};
use super::places::{Places, folder_in};
use crate::abi::Release;
use crate::files::contents::read_regular_text;
use crate::files::folder::{absolute, names_starting};

const DEFAULT_FOLDER: &str = "/opt/rocm";
const HIP: &str = "libamdhip64.so";
/// The distribution that has HIP in a ROCm that is made of wheels.
const ROCM_WHEEL: &str = "rocm_sdk_core-";
/// The package that has HIP in a conda environment.
const CONDA_PACKAGE: &str = "hip-runtime-amd-";
/// Where a ROCm or a system has its libraries.
const LIBRARY_FOLDERS: [&str; 4] = ["lib", "lib64", "lib/x86_64-linux-gnu", ""];

/// The ROCm that some places have themselves.
pub(super) fn in_places(places: &Places) -> Option<FoundRocm> {
    let in_sites = places.sites.iter().find_map(in_site);
    in_sites.or_else(|| places.searched.iter().find_map(|place| in_folder(&place.path)))
}

/// A ROCm outside of Python, and what has led to its folder.
pub(super) struct Installed {
    pub folder: PathBuf,
    pub named_by: &'static str,
}

impl Installed {
    /// The loader's choice comes first. Only on this machine does it count at all.
    pub fn find(is_this_machine: bool) -> Option<Self> {
        let with_hip = |folders: Vec<PathBuf>, named_by| {
            let folder = folders.into_iter().find(|it| !names_starting(it, HIP).is_empty())?;
            let prefix = folder.parent().filter(|it| it.join(".info/version").is_file());
            Some(Self { folder: prefix.unwrap_or(&folder).to_owned(), named_by })
        };
        let of_variable = || Some(Self { folder: folder_in("ROCM_PATH")?, named_by: "ROCM_PATH" });
        let default = Self { folder: DEFAULT_FOLDER.into(), named_by: "the default place" };
        let default = Some(default).filter(|it| it.folder.is_dir());
        if !is_this_machine {
            return of_variable().or(default);
        }
        let loaded = with_hip(disk::library_path(), "LD_LIBRARY_PATH");
        let is_loaded = |named: &Self| {
            loaded.as_ref().is_none_or(|it| it.folder.starts_with(absolute(&named.folder)))
        };
        let in_cache = || with_hip(LoaderCache::read().folders_with(HIP), "the loader's cache");
        of_variable().filter(is_loaded).or(loaded).or_else(in_cache).or(default)
    }

    pub fn add_to(self, places: &mut Places) {
        places.add(self.folder, Role::Rocm, self.named_by);
    }
}

/// The folders in which a library of ROCm may lie, although the loader does not look there.
pub(super) fn library_folders() -> Vec<PathBuf> {
    let mut roots = Vec::from_iter(["ROCM_PATH", "CONDA_PREFIX"].into_iter().filter_map(folder_in));
    roots.extend(names_starting(Path::new("/opt"), "rocm"));
    roots.extend(names_starting(Path::new(DEFAULT_FOLDER), "core"));
    roots.iter().flat_map(|root| LIBRARY_FOLDERS.map(|name| root.join(name))).collect()
}

/// PyTorch is the ROCm of its environment if it brings its own.
fn in_site(site: &Site) -> Option<FoundRocm> {
    let of_torch = || {
        let info = names_starting(&site.folder, "torch-").pop()?;
        names_starting(&site.folder.join("torch/lib"), "libamdhip64").first()?;
        Some(FoundRocm { release: of_distribution(&info)?, source: Some(info) })
    };
    newest_named(&site.folder, ROCM_WHEEL).or_else(of_torch)
}

/// The release in a name such as `torch-2.7.0+rocm6.3.dist-info`. PyTorch also has it in a file.
pub(super) fn of_distribution(info: &Path) -> Option<Release> {
    let name = info.file_name()?.to_str()?;
    of_label(name).or_else(|| {
        let text = read_regular_text(&info.with_file_name("torch/version.py"))?;
        let line =
            text.lines().find(|line| line.starts_with("hip") && name.starts_with("torch-"))?;
        Some(of_hip_number(line.split(['\'', '"']).nth(1)?.parse().ok()?))
    })
}

/// The release in the version of a wheel or a distribution.
pub(super) fn of_label(name: &str) -> Option<Release> {
    let (_, label) = name.split_once("+rocm")?;
    let end = label.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(label.len());
    label[..end].contains('.').then(|| label[..end].parse().ok())?
}

pub(super) fn in_folder(root: &Path) -> Option<FoundRocm> {
    let conda_root = root.parent().filter(|_| root.ends_with("lib")).unwrap_or(root);
    let of_library =
        |name: &&str| names_starting(&root.join(name), HIP).iter().rev().find_map(|it| of_hip(it));
    in_version_file(root)
        .or_else(|| in_version_file(&root.join("core")))
        .or_else(|| newest_named(root, "core-"))
        .or_else(|| newest_named(&conda_root.join("conda-meta"), CONDA_PACKAGE))
        .or_else(|| LIBRARY_FOLDERS.iter().find_map(of_library))
}

/// The release of one HIP library on the disk.
pub(super) fn of_hip(library: &Path) -> Option<FoundRocm> {
    let real = library.canonicalize().ok()?;
    in_version_file(real.parent()?.parent()?).or_else(|| {
        let release = of_hip_name(real.file_name()?.to_str()?)?;
        Some(FoundRocm { release, source: Some(real) })
    })
}

/// The release in a name such as `libamdhip64.so.6.3.42134`. One number alone does not tell it.
pub(super) fn of_hip_name(name: &str) -> Option<Release> {
    let (_, version) = name.split_once(".so.").filter(|(_, version)| version.contains('.'))?;
    Some(of_hip_number(version.parse().ok()?))
}

/// HIP had ROCm's own number until that became 10.0.
fn of_hip_number(number: Release) -> Release {
    match number {
        Release(7, minor @ 15..) => Release(10, minor - 15),
        other => other,
    }
}

fn in_version_file(root: &Path) -> Option<FoundRocm> {
    let source = root.join(".info/version");
    Some(FoundRocm { release: read_regular_text(&source)?.parse().ok()?, source: Some(source) })
}

/// The newest release among the names in a folder that are a prefix and a version.
fn newest_named(folder: &Path, prefix: &str) -> Option<FoundRocm> {
    let found = |path: PathBuf| {
        let release: Release = path.file_name()?.to_str()?.strip_prefix(prefix)?.parse().ok()?;
        Some(FoundRocm { release, source: Some(path) })
    };
    names_starting(folder, prefix).into_iter().filter_map(found).max_by_key(|found| found.release)
}
