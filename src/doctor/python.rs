//! The folders from which Python imports. They are found from its files, and no Python is run.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hashbrown::HashSet;

use crate::files::contents::read_regular_text;
use crate::files::folder::names_starting;
use crate::text::python::path_in_record;

/// The folders of packages in an environment, or in its `lib`.
pub(super) fn sites_in(root: &Path) -> Vec<PathBuf> {
    let mut sites = Vec::new();
    for lib in [root.join("local/lib"), root.join("lib"), root.join("lib64"), root.to_owned()] {
        let mut pythons = names_starting(&lib, "python");
        pythons.sort_by_key(|python| python.is_symlink());
        for python in pythons {
            sites.extend(["site-packages", "dist-packages"].map(|name| python.join(name)));
        }
    }
    // Environments often have `lib64`, and conda `python3.1`, as links to what is there anyway.
    let mut seen = HashSet::new();
    sites.retain(|site| site.is_dir() && seen.insert(site.canonicalize().ok()));
    sites
}

pub(super) fn info_folders(site: &Path) -> Vec<PathBuf> {
    let mut folders = names_starting(site, "");
    folders.retain(|it| it.extension().is_some_and(|it| it == "dist-info" || it == "egg-info"));
    folders
}

pub(super) fn is_site(folder: &Path) -> bool {
    folder.ends_with("site-packages") || folder.ends_with("dist-packages")
}

/// The version in the path of a site, such as `3.12`.
pub(super) fn version_of(site: &Path) -> Option<&str> {
    site.parent()?.file_name()?.to_str()?.strip_prefix("python")
}

/// The sites that Python has outside of any environment, with the user's own first.
pub(super) fn system_sites(prefix: &Path, version: &str) -> Vec<PathBuf> {
    // Debian has one folder for all versions.
    let is_own = |site: &PathBuf| version_of(site).is_some_and(|it| it == version || it == "3");
    user_site(version).into_iter().chain(sites_in(prefix).into_iter().filter(is_own)).collect()
}

fn user_site(version: &str) -> Option<PathBuf> {
    let set = |variable| std::env::var_os(variable).filter(|value| !value.is_empty());
    let base = set("PYTHONUSERBASE")
        .map(PathBuf::from)
        .or_else(|| Some(Path::new(&set("HOME")?).join(".local")));
    let site = base?.join(format!("lib/python{version}/site-packages"));
    (set("PYTHONNOUSERSITE").is_none() && site.is_dir()).then_some(site)
}

/// The sites outside an environment that its Python also has.
pub(super) fn sites_beyond(root: &Path, own_sites: &[PathBuf]) -> Vec<PathBuf> {
    let Some(version) = own_sites.iter().find_map(|site| version_of(site)) else {
        return Vec::new();
    };
    let Some(settings) = read_regular_text(&root.join("pyvenv.cfg")) else {
        let is_conda = root.join("conda-meta").is_dir();
        return user_site(version).filter(|_| is_conda).into_iter().collect();
    };
    let value = |key: &str| {
        let mut pairs = settings.lines().filter_map(|line| line.split_once('='));
        pairs.find(|(name, _)| name.trim().eq_ignore_ascii_case(key)).map(|(_, value)| value.trim())
    };
    let has_system =
        value("include-system-site-packages").is_some_and(|it| it.eq_ignore_ascii_case("true"));
    match value("home").and_then(|home| Path::new(home).parent()) {
        Some(prefix) if has_system => system_sites(prefix, version),
        _ => Vec::new(),
    }
}

/// The program that imports from a site, if it lies where an environment has it.
pub(super) fn interpreter_of(site: &Path) -> Option<PathBuf> {
    let bin = site.ancestors().nth(3)?.join("bin");
    ["python3", "python"].iter().find_map(|name| bin.join(name).canonicalize().ok())
}

/// The folders that the `.pth` files of a site add. A line that imports something is left alone.
pub(super) fn added_folders(site: &Path) -> Vec<PathBuf> {
    let files =
        names_starting(site, "").into_iter().filter(|it| it.extension() == Some("pth".as_ref()));
    files.flat_map(|file| folders_in_pth(&file)).filter(|folder| folder.is_dir()).collect()
}

fn folders_in_pth(file: &Path) -> Vec<PathBuf> {
    let text = read_regular_text(file).unwrap_or_default();
    let is_path = |line: &&str| {
        !line.is_empty() && !["#", "import ", "import\t"].iter().any(|it| line.starts_with(it))
    };
    text.lines().map(str::trim_end).filter(is_path).map(|line| file.with_file_name(line)).collect()
}

/// Where the files of an editable install lie. `info` is its `.dist-info` folder.
pub(super) fn editable_folders(info: &Path) -> Vec<PathBuf> {
    let origin = read_regular_text(&info.join("direct_url.json")).unwrap_or_default();
    let origin: serde_json::Value = serde_json::from_str(&origin).unwrap_or_default();
    if origin["dir_info"]["editable"] != true {
        return Vec::new();
    }
    let mut folders = Vec::new();
    for line in read_regular_text(&info.join("RECORD")).unwrap_or_default().lines() {
        let file = info.with_file_name(path_in_record(line));
        if file.extension() == Some("pth".as_ref()) {
            folders.extend(folders_in_pth(&file));
        } else if file.to_string_lossy().ends_with("_finder.py") {
            folders.extend(folders_in_finder(&read_regular_text(&file).unwrap_or_default()));
        }
    }
    let url = origin["url"].as_str().and_then(|url| url.strip_prefix("file://"));
    if let Some(url) = url.filter(|_| folders.is_empty()) {
        let bytes = Vec::from_iter(percent_encoding::percent_decode_str(url));
        folders.push(OsStr::from_bytes(&bytes).into());
    }
    folders
}

/// The finder of setuptools has a line such as `MAPPING = {'mine': '/src/mine'}`. A module is given
/// there without its suffix, so its folder stands for it.
fn folders_in_finder(source: &str) -> Vec<PathBuf> {
    let line = source.lines().find(|line| line.starts_with("MAPPING")).unwrap_or_default();
    let paths = line.split(['\'', '"']).filter(|text| text.starts_with('/')).map(Path::new);
    paths
        .filter_map(|path| if path.is_dir() { Some(path) } else { path.parent() })
        .map(Path::to_owned)
        .collect()
}

/// `setup.py install` and some Linux distributions leave an `.egg-info` folder. That lists no files, but
/// names the folders that it has installed.
pub(super) fn egg_folders(info: &Path) -> Vec<PathBuf> {
    if info.extension() != Some("egg-info".as_ref()) {
        return Vec::new();
    }
    let names = read_regular_text(&info.join("top_level.txt")).unwrap_or_default();
    let folders = names.split_whitespace().map(|name| info.with_file_name(name));
    folders.filter(|folder| folder.is_dir()).collect()
}

/// The metadata of a distribution, with the requirements of an `.egg-info` folder in the newer form.
pub(super) fn metadata(info: &Path) -> String {
    let read = |name: &str| read_regular_text(&info.join(name));
    let mut text = String::new();
    let requirements = read("requires.txt").unwrap_or_default();
    for line in requirements.lines().take_while(|line| !line.starts_with('[')) {
        text += &format!("Requires-Dist: {line}\n");
    }
    text + &read("METADATA").or_else(|| read("PKG-INFO")).unwrap_or_default()
}

/// Whether a path below the source tree of an editable install leads into something that Python does not
/// import from there: another environment, or what setuptools has left of a build.
pub(super) fn is_left_over(path: &Path) -> bool {
    let is_output = |name: &OsStr| {
        ["lib.", "temp.", "bdist."].iter().any(|it| name.as_bytes().starts_with(it.as_bytes()))
    };
    let is_of_a_build = |folder: &Path| {
        folder.file_name().is_some_and(is_output)
            && folder.parent().is_some_and(|it| it.ends_with("build"))
    };
    let is_a_wheel = path.extension() == Some("whl".as_ref());
    is_a_wheel || path.ancestors().skip(1).any(|folder| is_site(folder) || is_of_a_build(folder))
}
