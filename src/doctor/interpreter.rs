//! The Python that a shell would start. It is found from its files, and is not run.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::python;
use crate::files::contents::read_regular_text;

/// `python -m kdbind` puts the folders of its own Python there, unless that has an environment.
const OWN_SITES_VARIABLE: &str = "KDBIND_SITE_PACKAGES";

/// Where the packages of a Python are, if no variable names an environment.
pub(super) enum Interpreter {
    /// A container has an environment in `PATH` without activating it.
    InEnvironment(PathBuf),
    WithSites(Vec<PathBuf>),
    /// This program is a wrapper that does not show which Python it starts.
    Unknown(PathBuf),
}

impl Interpreter {
    pub fn find() -> Self {
        if let Some(list) = std::env::var_os(OWN_SITES_VARIABLE) {
            return Self::WithSites(
                std::env::split_paths(&list).filter(|it| it.is_dir()).collect(),
            );
        }
        let Some(program) = first_in_path() else { return Self::WithSites(Vec::new()) };
        let root = prefix_of(&program);
        if root.join("pyvenv.cfg").is_file() || root.join("conda-meta").is_dir() {
            return Self::InEnvironment(root.to_owned());
        }
        let real = program.canonicalize().unwrap_or_default();
        match version_of(&real) {
            Some(version) => Self::WithSites(python::system_sites(prefix_of(&real), &version)),
            None => Self::Unknown(program),
        }
    }
}

fn prefix_of(program: &Path) -> &Path {
    program.ancestors().nth(2).unwrap_or(program)
}

/// It is in the name of the program, or else in that of the only site beside it.
fn version_of(program: &Path) -> Option<String> {
    let in_name = program.file_name().and_then(OsStr::to_str)?.strip_prefix("python");
    if let Some(version) = in_name.filter(|version| version.contains('.')) {
        return Some(version.to_owned());
    }
    let sites = python::sites_in(prefix_of(program));
    let [only] = &sites[..] else { return None };
    python::version_of(only).map(str::to_owned)
}

fn first_in_path() -> Option<PathBuf> {
    for folder in std::env::split_paths(&std::env::var_os("PATH")?) {
        let folder = match pyenv_version(&folder) {
            Some(version) if version == "system" => continue,
            Some(version) => {
                let chosen = folder.with_file_name("versions").join(version).join("bin");
                if chosen.is_dir() { chosen } else { folder }
            }
            None => folder,
        };
        let programs = ["python3", "python"].map(|name| folder.join(name));
        if let Some(program) = programs.into_iter().find(|path| path.is_file()) {
            return Some(program);
        }
    }
    None
}

/// The Python that pyenv would choose, if the folder has its wrappers.
fn pyenv_version(folder: &Path) -> Option<String> {
    if !folder.ends_with("shims") || !folder.with_file_name("versions").is_dir() {
        return None;
    }
    let here = std::env::current_dir().unwrap_or_default();
    let mut files = Vec::from_iter(here.ancestors().map(|it| it.join(".python-version")));
    files.push(folder.with_file_name("version"));
    let named = std::env::var("PYENV_VERSION").ok().filter(|value| !value.is_empty());
    let choice = named.or_else(|| files.iter().find_map(|file| read_regular_text(file)));
    let first = choice.as_deref().and_then(|text| text.trim().split([':', ' ', '\r', '\n']).next());
    Some(first.unwrap_or("system").to_owned())
}
