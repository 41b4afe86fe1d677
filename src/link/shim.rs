//! `kdbind shim`: scripts that stand in for lld under each of its names.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::linker;
use super::shim_script::{is_shim, quoted, script};
use crate::diagnostic::{Error, Result};
use crate::files::output::Draft;

/// clang runs the first for OpenCL, and the second for HIP.
const PLAIN_NAMES: [&str; 2] = ["ld.lld", "lld"];

/// Makes the shims in `directory`, and gives the lines of shell that put them to use.
///
/// `flags` are the words that each shim passes to `kdbind link`.
pub(crate) fn make(directory: &Path, linker: &Path, flags: &[Vec<u8>]) -> Result<Vec<u8>> {
    let absolute =
        |path: &Path| std::path::absolute(path).map_err(|error| Error::io(path, "find it", &error));
    let linker = as_gnu_linker(absolute(&linker::find(linker)?)?);
    let directory = absolute(directory)?;
    if directory.as_os_str().as_bytes().contains(&b':') {
        return Err(Error::unusable(
            &directory,
            "COMPILER_PATH cannot hold a path with a colon. Choose another directory.",
        ));
    }
    let own = std::env::current_exe()
        .map_err(|error| Error::io(Path::new("kdbind"), "find itself", &error))?;

    let linkers = linkers_by_name(&linker);
    let mut files = linkers.keys().map(|name| directory.join(name));
    if let Some(foreign) = files.find(|file| is_foreign(file)) {
        return Err(Error::unusable(
            &foreign,
            "kdbind did not make this file, and will not overwrite it. Choose another directory.",
        ));
    }
    fs::create_dir_all(&directory)
        .map_err(|error| Error::io(&directory, "make the directory", &error))?;
    for (name, real) in &linkers {
        write_unless_current(&directory.join(name), &script(&own, real, flags))?;
    }
    // A shim for a version that has gone would keep its old options.
    for old in versions_in(&directory).into_iter().filter(|file| is_shim(file)) {
        if old.file_name().is_some_and(|name| !linkers.contains_key(name)) {
            fs::remove_file(&old).map_err(|error| Error::io(&old, "remove it", &error))?;
        }
    }

    let shim = directory.join(PLAIN_NAMES[0]);
    let mut exports = export_line("COMPILER_PATH", directory.as_os_str());
    // sccache hashes neither `COMPILER_PATH` nor the files there.
    let for_sccache = std::env::var_os("SCCACHE_EXTRAFILES").unwrap_or_default();
    exports.extend(export_line("SCCACHE_EXTRAFILES", &ending_with(for_sccache.as_bytes(), &shim)));
    if !flags.is_empty() {
        exports
            .extend(export_line("CCACHE_EXTRAFILES", &ending_with(&ccache_extra_files(), &shim)));
    }
    Ok(exports)
}

/// Gives the real linker for each name under which clang may look for one. With `-fuse-ld=lld-19` it
/// looks for `ld.lld-19`, and that shim runs the version that the build has asked for.
fn linkers_by_name(linker: &Path) -> BTreeMap<OsString, PathBuf> {
    let mut linkers = BTreeMap::from(PLAIN_NAMES.map(|name| (name.into(), linker.to_owned())));
    let mut folders = Vec::from_iter(linker.parent().map(Path::to_owned));
    folders.extend(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
    for file in folders.iter().flat_map(|folder| versions_in(folder)) {
        if let Some(name) = file.file_name()
            && let Ok(real) = std::path::absolute(&file)
            && linker::find(&real).is_ok()
        {
            linkers.entry(name.to_owned()).or_insert(real);
        }
    }
    linkers
}

/// Lists the files whose names start with `ld.lld`.
fn versions_in(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().as_bytes().starts_with(PLAIN_NAMES[0].as_bytes()) {
            files.push(entry.path());
        }
    }
    files
}

/// A build links again when the shim is newer than its output, so the same shim is left alone.
fn write_unless_current(file: &Path, script: &[u8]) -> Result<()> {
    if linker::is_program(file) && fs::read(file).is_ok_and(|old| old == script) {
        return Ok(());
    }
    Draft::new(file.to_owned(), 0o777, &script.into(), None)
        .and_then(Draft::replace)
        .map_err(|error| Error::io(file, "write it", &error))
}

/// A file is foreign if it exists and is not a shim.
fn is_foreign(file: &Path) -> bool {
    fs::symlink_metadata(file).is_ok_and(|old| !old.is_file() || !is_shim(file))
}

fn export_line(variable: &str, value: &OsStr) -> Vec<u8> {
    [b"export ", variable.as_bytes(), b"=", &quoted(value.as_bytes()), b"\n"].concat()
}

/// ccache hashes `COMPILER_PATH`, but sees the options in a shim only if it hashes that file too.
/// The variable outweighs ccache's configuration, so it must repeat what is set there.
fn ccache_extra_files() -> Vec<u8> {
    match Command::new("ccache").args(["--get-config", "extra_files_to_hash"]).output() {
        Ok(answer) if answer.status.success() => answer.stdout.trim_ascii_end().to_vec(),
        _ => std::env::var_os("CCACHE_EXTRAFILES").unwrap_or_default().into_vec(),
    }
}

/// Puts the shim at the end of a list of files with colons between them, and has it there once.
fn ending_with(list: &[u8], shim: &Path) -> OsString {
    let shim = shim.as_os_str().as_bytes();
    let others = list.split(|&byte| byte == b':').filter(|&f| !f.is_empty() && f != shim);
    OsString::from_vec(others.chain([shim]).collect::<Vec<_>>().join(&b':'))
}

/// Called as `lld` and without `-flavor`, lld does not know which linker to be.
fn as_gnu_linker(linker: PathBuf) -> PathBuf {
    let name = linker.file_name().unwrap_or_default().as_bytes();
    if !name.starts_with(b"lld") {
        return linker;
    }
    let sibling = linker.with_file_name(OsStr::from_bytes(&[b"ld.", name].concat()));
    let is_same_file = fs::canonicalize(&sibling).ok() == fs::canonicalize(&linker).ok();
    if is_same_file { sibling } else { linker }
}
