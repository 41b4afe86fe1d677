//! The one folder in which a Tensile library looks for the files of a GPU.
//!
//! rocBLAS takes the first that exists of `library/<gpu>-xnack±/`, `library/<gpu>/` and `library/`, and
//! looks in no other. The releases of hipBLASLt differ in which of the last two they take, so for any
//! other library only the folder of another GPU or mode is out of reach.

use std::path::Path;

use hashbrown::HashSet;

use crate::abi::{Setting, Target};
use crate::text::slash_path::last_name;
use crate::tree::gpu_names::target_of_folder;
use crate::tree::{Contents, Installation, TreePath};

/// A folder, by the segments of its package and by its installed path.
#[derive(PartialEq, Eq, Hash)]
struct FolderName<'i> {
    package: Vec<&'i str>,
    path: &'i str,
}

/// The folders of an installation that are named for a GPU.
#[derive(Default)]
pub(super) struct GpuFolders<'i> {
    read: HashSet<FolderName<'i>>,
    /// These are excluded, or are symbolic links.
    unknown: HashSet<FolderName<'i>>,
    /// The PATH may be `rocblas` itself or lie in it, so the folders above count too.
    above: Option<&'i Path>,
}

impl<'i> GpuFolders<'i> {
    pub fn of(installation: &'i Installation) -> Self {
        let mut folders = Self { above: installation.real_folder(), ..Self::default() };
        for member in installation.members() {
            let name = |path| FolderName { package: member.path.package(), path };
            if target_of_folder(last_name(member.path.folder())).is_some() {
                folders.read.insert(name(member.path.folder()));
            }
            // A folder is a member itself if it is empty or was not entered.
            if target_of_folder(member.path.file_name()).is_some() {
                let is_empty = matches!(member.contents, Contents::NoCode(_));
                let set = if is_empty { &mut folders.read } else { &mut folders.unknown };
                set.insert(name(member.path.installed()));
            }
        }
        folders
    }

    /// Whether a library may open this file's folder on a GPU.
    pub fn is_in_reach(&self, file: TreePath, device: Target) -> bool {
        let device = device.by_default();
        let folder = file.folder();
        let own_target = target_of_folder(last_name(folder));
        if own_target.is_some_and(|own| !own.runs_on(device)) {
            return false;
        }
        let library = match own_target {
            Some(_) => folder.strip_suffix(last_name(folder)).unwrap_or_default().to_owned(),
            None if folder.is_empty() => String::new(),
            None => format!("{folder}/"),
        };
        let above = self.above.filter(|_| file.package().is_empty()).unwrap_or(Path::new(""));
        let is_of_rocblas = above.join(&library).ends_with("rocblas/library");
        let Some(gpu) = device.gpu().filter(|_| is_of_rocblas) else { return true };
        let with_mode = match device.xnack {
            Setting::Off => Some(format!("{library}{}-xnack-", gpu.name)),
            Setting::On => Some(format!("{library}{}-xnack+", gpu.name)),
            Setting::Any => None,
        };
        for path in with_mode.into_iter().chain([format!("{library}{}", gpu.name)]) {
            let candidate = FolderName { package: file.package(), path: &path };
            if path == folder || self.unknown.contains(&candidate) {
                return true;
            } else if self.read.contains(&candidate) {
                return false;
            }
        }
        true
    }
}
