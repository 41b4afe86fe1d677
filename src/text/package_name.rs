//! What the name of a file says about its format. The bytes decide how a file is read, and the name
//! only how sure it is that a file which cannot be read was meant to be a package.

use super::slash_path::last_name;

/// No sound file with one of these endings is anything but a package.
const OF_PACKAGES: [&str; 12] = [
    ".whl", ".conda", ".deb", ".rpm", ".zip", ".tgz", ".txz", ".tbz2", ".tar.gz", ".tar.xz",
    ".tar.bz2", ".tar.zst",
];

/// A tar archive without members is only zeros, and some programs give their own formats these endings.
const OF_OTHER_ARCHIVES: [&str; 13] = [
    ".tar", ".tbz", ".tzst", ".cpio", ".ddeb", ".udeb", ".egg", ".gz", ".xz", ".bz2", ".zst",
    ".zstd", ".lzma",
];

pub(crate) fn is_of_package(path: &str) -> bool {
    let name = last_name(path).to_ascii_lowercase();
    // macOS keeps the attributes of a file beside it, under its name with this in front.
    !name.starts_with("._") && OF_PACKAGES.iter().any(|ending| name.ends_with(ending))
}

/// Whether it has an extension such as `.bin` or `.txt`. Such a file may start as a package by chance.
pub(crate) fn is_of_other_data(path: &str) -> bool {
    let name = last_name(path).to_ascii_lowercase();
    let Some((_, extension)) = name.rsplit_once('.') else { return false };
    extension.starts_with(char::is_alphabetic)
        && !OF_PACKAGES.iter().chain(&OF_OTHER_ARCHIVES).any(|ending| name.ends_with(ending))
}

/// Whether it is the member of a conda package that has the files to install.
pub(crate) fn is_of_conda_payload(member: &str) -> bool {
    member.starts_with("pkg-") && member.ends_with(".tar.zst") && !member.contains('/')
}
