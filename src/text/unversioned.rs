//! Strips from names what changes from one build or release to the next.

/// The suffixes of packages, as releases up to 0.3.0 knew them. Baselines hold fingerprints made with these.
pub(crate) const FIRST_PACKAGES: &[&str] = PACKAGES.split_at(10).0;

/// A suffix is only ever added at the end.
#[rustfmt::skip]
pub(crate) const PACKAGES: &[&str] = &[
    ".whl", ".deb", ".conda", ".zip", ".tar", ".tgz", ".txz", ".tar.gz", ".tar.xz", ".tar.zst",
    ".rpm", ".tar.bz2", ".tbz", ".tbz2", ".tar.lzma", ".tlz", ".tpxz", ".tzst", ".tar.Z", ".tar.lz",
    ".tar.lz4", ".tar.lzo", ".7z", ".ddeb", ".udeb", ".egg", ".jar", ".nupkg",
];

/// Removes the hash that clang and LTO give a kernel that is local to its source file.
pub(crate) fn symbol(name: &str) -> &str {
    let marks = [".intern.", ".static.", "__intern__", "__static__", ".llvm."];
    let first_mark = marks.iter().filter_map(|mark| name.find(mark)).min();
    &name[..first_mark.unwrap_or(name.len())]
}

/// Removes versions, as in `x-1.2-py3-none-any.whl`, `rocm-6.4/` and `libx.so.1`, and also the
/// hash that auditwheel gives a library.
pub(crate) fn path(path: &str) -> String {
    path_with(path, PACKAGES)
}

/// Does the same, and takes only names with these suffixes for those of packages.
pub(crate) fn path_with(path: &str, packages: &[&str]) -> String {
    Vec::from_iter(path.split('/').map(|name| file_name(name, packages))).join("/")
}

/// These characters come before a version or a hash.
const SEPARATORS: [char; 2] = ['-', '_'];

fn file_name(name: &str, packages: &[&str]) -> String {
    if let Some(suffix) = packages.iter().find(|&suffix| name.ends_with(suffix)) {
        return package_name(name, suffix);
    }
    if let Some((stem, version)) = name.split_once(".so.")
        && version.starts_with(|c: char| c.is_ascii_digit())
    {
        return file_name(&format!("{stem}.so"), packages);
    }
    let suffix = alphabetic_suffix(name);
    let stem = &name[..name.len() - suffix.len()];
    for (at, _) in name.match_indices(SEPARATORS) {
        let rest = &stem[at + 1..];
        if starts_with_dotted_version(rest) || (suffix == ".so" && is_auditwheel_hash(rest)) {
            let version_len = rest.find(SEPARATORS).unwrap_or(rest.len());
            return format!("{}{}{suffix}", &stem[..at], &rest[version_len..]);
        }
    }
    name.to_owned()
}

/// Removes everything from the first number after a separator up to the suffix.
fn package_name(name: &str, suffix: &str) -> String {
    for (at, _) in name.match_indices(SEPARATORS) {
        if after_number(&name[at + 1..]).is_some() {
            return format!("{}{suffix}", &name[..at]);
        }
    }
    name.to_owned()
}

/// Returns the last dot and what follows it, if only letters do. Otherwise the result is empty.
fn alphabetic_suffix(name: &str) -> &str {
    match name.rfind('.') {
        Some(dot) if name[dot + 1..].bytes().all(|byte| byte.is_ascii_alphabetic()) => &name[dot..],
        _ => "",
    }
}

/// If the text starts with a number such as `12` or `v2`, returns what follows the number.
fn after_number(text: &str) -> Option<&str> {
    let number = text.trim_start_matches('v');
    let after = number.trim_start_matches(|c: char| c.is_ascii_digit());
    (after.len() < number.len()).then_some(after)
}

fn starts_with_dotted_version(text: &str) -> bool {
    after_number(text).is_some_and(|after| matches!(after.as_bytes(), [b'.', b'0'..=b'9', ..]))
}

fn is_auditwheel_hash(text: &str) -> bool {
    text.len() == 8 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A path without its digits and separators, which is the same for `liba_rocm64.so` and `liba_rocm7.2.so`.
/// The numbers of a GPU and of a Python stay, since they tell no release.
pub(crate) fn without_numbers(path: &str) -> String {
    let mut plain = String::new();
    let mut keeps_digits = false;
    for c in path.chars().filter(|c| !"._-".contains(*c)) {
        if !c.is_ascii_digit() {
            plain.push(c);
            keeps_digits = ["gfx", "python", "cp"].iter().any(|word| plain.ends_with(word));
        } else if keeps_digits {
            plain.push(c);
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    #[test]
    fn versions_go_and_other_numbers_stay() {
        for (name, unversioned) in [
            ("jax_rocm7_pjrt-0.12.0-py3-none-any.whl", "jax_rocm7_pjrt.whl"),
            ("librocrand1_5.3.3-4_amd64.deb", "librocrand1.deb"),
            ("k-v2.tar.gz", "k.tar.gz"),
            ("rocblas-4.4.0.60400-47.el9.x86_64.rpm", "rocblas.rpm"),
            ("a-1.0-h12ab_0.tar.bz2", "a.tar.bz2"),
            ("rocm-6.4.1/lib/librocblas.so.4.4", "rocm/lib/librocblas.so"),
            ("x.libs/libk-0a1b2c3d.so.1", "x.libs/libk.so"),
            ("k-1.2.0rc1-gfx900.hsaco", "k-gfx900.hsaco"),
            ("gfx942/gemm_128.co", "gfx942/gemm_128.co"),
            ("libk_rocm64.so", "libk_rocm64.so"),
            ("größe-.", "größe-."),
        ] {
            assert_eq!(super::path(name), unversioned);
        }
    }
}
