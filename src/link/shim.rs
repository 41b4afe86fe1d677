//! `kdbind shim`: an `ld.lld` and an `lld` that stand in for the real ones.

use std::ffi::{OsStr, OsString};
use std::fs;

use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::linker;
use super::shim_script::{is_shim, quoted, script};
use crate::diagnostic::{Error, Result};
use crate::files::output::Draft;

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
    let script = script(&own, &linker, flags);

    // clang runs the first for OpenCL, and the second for HIP.
    let files = ["ld.lld", "lld"].map(|name| directory.join(name));
    if let Some(foreign) = files.iter().find(|file| is_foreign(file)) {
        return Err(Error::unusable(
            foreign,
            "kdbind did not make this file, and will not overwrite it. Choose another directory.",
        ));
    }
    fs::create_dir_all(&directory)
        .map_err(|error| Error::io(&directory, "make the directory", &error))?;
    // A build links again when the shim is newer than its output, so the same shim is left alone.
    let is_current =
        |file: &Path| linker::is_program(file) && fs::read(file).is_ok_and(|old| old == script);
    for file in files.iter().filter(|file| !is_current(file)) {
        Draft::new(file.clone(), 0o777, &script[..].into(), None)
            .and_then(Draft::replace)
            .map_err(|error| Error::io(file, "write it", &error))?;
    }
    let mut exports = export_line("COMPILER_PATH", directory.as_os_str());
    if !flags.is_empty() {
        exports.extend(export_line("CCACHE_EXTRAFILES", &ccache_extra_files(&files[0])));
    }
    Ok(exports)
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
fn ccache_extra_files(shim: &Path) -> OsString {
    let configured = Command::new("ccache").args(["--get-config", "extra_files_to_hash"]).output();
    let earlier = match configured {
        Ok(answer) if answer.status.success() => answer.stdout.trim_ascii_end().to_vec(),
        _ => std::env::var_os("CCACHE_EXTRAFILES").unwrap_or_default().into_vec(),
    };
    let shim = shim.as_os_str().as_bytes();
    let others = earlier.split(|&byte| byte == b':').filter(|&f| !f.is_empty() && f != shim);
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
