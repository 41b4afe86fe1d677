//! Finds the real linker, and makes sure that it is not kdbind again.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::shim_script::is_shim;
use crate::diagnostic::{Error, Result};
use crate::files::identity::Inode;

/// Set for the linker. It catches a loop through somebody's script, which no look at a file can.
const INSIDE: &str = "KDBIND_INSIDE_LINK";

pub(super) fn is_program(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
}

/// Looks a bare name up in `PATH`, past any shim. Symbolic links stay as they are, because lld
/// picks its mode by the name that it is called by.
pub(super) fn find(linker: &Path) -> Result<PathBuf> {
    let found = if linker.as_os_str().as_encoded_bytes().contains(&b'/') {
        is_program(linker).then(|| linker.to_owned())
    } else {
        let search = std::env::var_os("PATH").unwrap_or_default();
        let mut candidates = std::env::split_paths(&search)
            .map(|directory| Path::new(".").join(directory).join(linker));
        candidates.find(|candidate| is_program(candidate) && !is_shim(candidate))
    };
    let found = found.ok_or_else(|| {
        Error::unusable(linker, "there is no such linker. Give --linker the path of ld.lld.")
    })?;

    if is_shim(&found)
        || std::env::current_exe().is_ok_and(|own| Inode::at(&own) == Inode::at(&found))
    {
        return Err(Error::unusable(
            linker,
            "this is kdbind's own wrapper, which would call itself. Give --linker the real ld.lld.",
        ));
    }
    Ok(found)
}

pub(super) fn command(linker: &Path) -> Result<Command> {
    if let Some(outer) = std::env::var_os(INSIDE) {
        return Err(Error::unusable(
            Path::new(&outer),
            "this linker runs kdbind again, so the wrapper would call itself. Give --linker the real ld.lld.",
        ));
    }
    let mut command = Command::new(linker);
    command.env(INSIDE, linker);
    Ok(command)
}
