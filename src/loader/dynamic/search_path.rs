//! From the text of a search path to its folders.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use object::elf;

use crate::container::Platform;

/// The folders of a list with colons. `origin` is the folder of the file that has the list.
pub(super) fn folders(list: &str, origin: &Path, platform: Platform) -> Vec<PathBuf> {
    list.split(':').flat_map(|entry| expand(entry, origin, platform)).collect()
}

/// The paths that one entry may stand for. `$LIB` differs between distributions, so it gives each
/// value. An entry that starts at the current directory leads to nothing that a package can rely on.
pub(super) fn expand(entry: &str, origin: &Path, platform: Platform) -> Vec<PathBuf> {
    if !entry.starts_with('/') && token_at(entry, "ORIGIN").is_none() {
        return Vec::new();
    }
    let processor = processor(platform);
    let mut paths = Vec::new();
    for lib in [&format!("lib/{processor}-linux-gnu"), "lib64", "lib"] {
        let values =
            [("ORIGIN", origin), ("LIB", Path::new(lib)), ("PLATFORM", Path::new(processor))];
        let path = with_values(entry, &values);
        if !paths.contains(&path) {
            paths.push(path);
        }
    }
    paths
}

fn with_values(entry: &str, values: &[(&str, &Path)]) -> PathBuf {
    let mut path = OsString::new();
    let mut rest = entry;
    while let Some(dollar) = rest.find('$') {
        path.push(&rest[..dollar]);
        rest = &rest[dollar..];
        let token = values.iter().find_map(|(name, value)| Some((*value, token_at(rest, name)?)));
        let (value, after) = token.unwrap_or((Path::new("$"), &rest[1..]));
        path.push(value);
        rest = after;
    }
    path.push(rest);
    path.into()
}

/// If the text starts with `$NAME` or `${NAME}`, gives what follows.
fn token_at<'t>(text: &'t str, name: &str) -> Option<&'t str> {
    let text = text.strip_prefix('$')?;
    if let Some(in_braces) = text.strip_prefix('{') {
        return in_braces.strip_prefix(name)?.strip_prefix('}');
    }
    let rest = text.strip_prefix(name)?;
    (!rest.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')).then_some(rest)
}

fn processor(platform: Platform) -> &'static str {
    match platform {
        Platform::Linux { machine } if machine == elf::EM_AARCH64.0 => "aarch64",
        Platform::Linux { machine } if machine == elf::EM_PPC64.0 => "powerpc64le",
        Platform::Linux { .. } | Platform::Windows { .. } => "x86_64",
    }
}

/// The folders in which the loader of one distribution or another looks last.
pub(crate) fn default_folders(platform: Platform) -> Vec<PathBuf> {
    let multiarch = format!("lib/{}-linux-gnu", processor(platform));
    let mut folders = Vec::new();
    for name in [&multiarch, "lib64", "lib"] {
        folders.extend([Path::new("/").join(name), Path::new("/usr").join(name)]);
    }
    folders
}
