//! GPUs and their families in the names of files and folders, as in `k-gfx900.co` and `amd-gfx11xx`.

use crate::abi::{Gpu, Target};

/// The words of a name that start with `gfx`, in lower case.
fn words(name: &str) -> Vec<String> {
    let name = name.to_ascii_lowercase();
    let word_at =
        |(start, _)| name[start..].chars().take_while(char::is_ascii_alphanumeric).collect();
    name.match_indices("gfx").map(word_at).collect()
}

/// Whether a word is a GPU's name, or that of its family: `gfx1100`, `gfx110x`, `gfx11xx` or `gfx11`.
fn fits(word: &str, gpu: &Gpu) -> bool {
    let name = gpu.name.split('-').next().unwrap_or_default();
    let is_pattern = word.len() == name.len()
        && name.starts_with(word.trim_end_matches('x'))
        && word != "gfxxxx";
    // The last two characters of a GPU's name are its minor version and its step.
    let is_major = !gpu.is_generic() && word == &name[..name.len() - 2];
    is_pattern || is_major
}

pub(crate) fn names_any_gpu(name: &str) -> bool {
    words(name).iter().any(|word| Gpu::all().any(|gpu| fits(word, gpu)))
}

/// Whether a path names a GPU or a family that all of some code runs on.
pub(crate) fn names_gpu_of(path: &str, targets: &[Target]) -> bool {
    let runs = |word: &str, target: &Target| {
        let mut running =
            Gpu::all().filter(|gpu| gpu.mach == target.mach || gpu.generic == Some(target.mach));
        running.any(|gpu| fits(word, gpu))
    };
    !targets.is_empty()
        && words(path).iter().any(|word| targets.iter().all(|target| runs(word, target)))
}

/// The last GPU that a file's name spells out in full.
pub(crate) fn gpu_in(file_name: &str) -> Option<&'static Gpu> {
    words(file_name).iter().rev().find_map(|word| Gpu::by_name(word))
}

/// The target that is all of a folder's name, as in `gfx942` and `gfx942-xnack+`.
pub(crate) fn target_of_folder(name: &str) -> Option<Target> {
    name.starts_with("gfx").then(|| Target::parse(&name.replace("-xnack", ":xnack")))?
}

/// The target at the end of a file's name, as in `TensileLibrary_lazy_gfx90a-xnack+.dat`.
pub(crate) fn target_in(file_name: &str) -> Option<Target> {
    let id = file_name[file_name.rfind("gfx")?..].split('.').next()?;
    Target::typed_list(&[id.to_owned()]).ok()?.pop()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_names_a_gpu_or_the_family_that_code_runs_on() {
        for (path, target, is_named) in [
            ("k_GFX900.co", "gfx900", true),
            ("gfx9000/k", "gfx900", false),
            ("gfx90a/k", "gfx900", false),
            ("amd-gfx11xx/k", "gfx1151", true),
            ("amd-gfx110X/k", "gfx1151", false),
            ("gfx110x-all/k", "gfx11-generic", true),
            ("gfx94x/k", "gfx942", true),
            ("gfx12/k", "gfx1201", true),
            ("gfx1/k", "gfx1201", false),
            ("k_gfx9_4_generic.co", "gfx9-4-generic", true),
            ("gfx/k", "gfx900", false),
        ] {
            assert_eq!(names_gpu_of(path, &[Target::parse(target).unwrap()]), is_named, "{path}");
        }
    }
}
