//! Newer hipBLASLt and hipSPARSELt have a *mapping* beside each GPU's index, which leads from a
//! solution's number to its part.
//!
//! Older releases have one for all GPUs, or none. So a mapping counts as missing only where the same
//! library has that of another GPU. Only a caller that picks a solution by its number needs it, so
//! this is a warning.

use hashbrown::HashSet;

use crate::diagnostic::{Subject, fault};
use crate::tree::gpu_names::{gpu_in, target_in};
use crate::tree::sets::SetFolder;
use crate::tree::{FolderFiles, Installation, PlacedFault};
use crate::verify::checks::Checks;

const MAPPING_FOR_ALL: &str = "TensileLiteLibrary_lazy_Mapping.dat";

pub(super) fn check(installation: &Installation, checks: &Checks) -> Vec<PlacedFault> {
    let mut with_mappings = HashSet::new();
    for member in installation.members() {
        let name = member.path.file_name();
        if name.starts_with("TensileLiteLibrary_lazy_gfx") && name.contains("_Mapping.dat") {
            with_mappings.insert(SetFolder::of(member.path));
        }
    }
    if with_mappings.is_empty() {
        return Vec::new();
    }
    let mut faults = Vec::new();
    let folders = installation.folders_with(|contents| contents.tensile_index().is_some());
    for files in folders.values().flat_map(|packages| packages.values()) {
        for (name, index) in files {
            let Some(mapping) = mapping_of(name, files, checks) else { continue };
            if !has(files, &mapping)
                && !has(files, MAPPING_FOR_ALL)
                && with_mappings.contains(&SetFolder::of(index.path))
            {
                let fault = fault!(
                    IndexDangling,
                    "the library finds a solution by its number through '{mapping}', and that is not beside this index"
                );
                let gpu = gpu_in(&mapping).map(|gpu| gpu.mach);
                let fault = fault.about(Subject::IndexedFile { name: mapping.into(), gpu });
                faults.push(index.location().with(fault.unproven()));
            }
        }
    }
    faults
}

/// The name of the mapping that a file needs, if it is the index of a GPU that is to be checked.
fn mapping_of(name: &str, files: &FolderFiles, checks: &Checks) -> Option<String> {
    let gpu = name.strip_prefix("TensileLibrary_lazy_")?.split('.').next()?;
    let target = target_in(name)?;
    let is_of_interest =
        checks.expected.is_empty() || checks.expected.iter().any(|&device| target.serves(device));
    let has_parts = !files[name].contents.tensile_index()?.placeholders.is_empty();
    (is_of_interest && has_parts).then(|| format!("TensileLiteLibrary_lazy_{gpu}_Mapping.dat"))
}

fn has(files: &FolderFiles, name: &str) -> bool {
    files.contains_key(name) || files.contains_key(&*format!("{name}.zlib"))
}
