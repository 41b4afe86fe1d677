//! Names without what changes from one build or release to the next.

const PACKAGES: [&str; 10] =
    [".whl", ".deb", ".conda", ".zip", ".tar", ".tgz", ".txz", ".tar.gz", ".tar.xz", ".tar.zst"];

/// Without the hash that clang and LTO give a kernel that is local to its source file.
pub(crate) fn symbol(name: &str) -> &str {
    let marks = [".intern.", ".static.", "__intern__", "__static__", ".llvm."];
    &name[..marks.iter().filter_map(|mark| name.find(mark)).min().unwrap_or(name.len())]
}

/// Without versions, as in `x-1.2-py3-none-any.whl`, `rocm-6.4/` and `libx.so.1`, and without the
/// hash that auditwheel gives a library.
pub(crate) fn path(path: &str) -> String {
    Vec::from_iter(path.split('/').map(file_name)).join("/")
}

fn file_name(name: &str) -> String {
    let number_at = |at: usize| {
        let rest = name[at + 1..].trim_start_matches('v');
        let after = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        (after.len() < rest.len()).then_some(after)
    };
    let mut separators = name.match_indices(['-', '_']).map(|(at, _)| at);
    if let Some(suffix) = PACKAGES.iter().find(|&suffix| name.ends_with(suffix)) {
        let version = separators.find(|&at| number_at(at).is_some());
        return version.map_or(name.to_owned(), |at| format!("{}{suffix}", &name[..at]));
    }
    if let Some(stem) = name
        .split_once(".so.")
        .map(|(stem, _)| stem)
        .filter(|stem| name[stem.len() + 4..].starts_with(|c: char| c.is_ascii_digit()))
    {
        return file_name(&format!("{stem}.so"));
    }
    let (stem, suffix) = match name.rsplit_once('.') {
        Some((stem, suffix)) if suffix.bytes().all(|byte| byte.is_ascii_alphabetic()) => {
            (stem, &name[stem.len()..])
        }
        _ => (name, ""),
    };
    let is_dotted = |after: &str| matches!(after.as_bytes(), [b'.', b'0'..=b'9', ..]);
    let is_hash = |at: usize| {
        suffix == ".so"
            && stem.len() == at + 9
            && stem[at + 1..].bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    match separators.find(|&at| number_at(at).is_some_and(is_dotted) || is_hash(at)) {
        Some(at) => {
            let version = stem[at + 1..].find(['-', '_']).map_or(stem.len(), |len| at + 1 + len);
            format!("{}{}{suffix}", &stem[..at], &stem[version..])
        }
        None => name.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn versions_go_and_other_numbers_stay() {
        for (name, stable) in [
            ("jax_rocm7_pjrt-0.12.0-py3-none-any.whl", "jax_rocm7_pjrt.whl"),
            ("librocrand1_5.3.3-4_amd64.deb", "librocrand1.deb"),
            ("k-v2.tar.gz", "k.tar.gz"),
            ("rocm-6.4.1/lib/librocblas.so.4.4", "rocm/lib/librocblas.so"),
            ("x.libs/libk-0a1b2c3d.so.1", "x.libs/libk.so"),
            ("k-1.2.0rc1-gfx900.hsaco", "k-gfx900.hsaco"),
            ("gfx942/gemm_128.co", "gfx942/gemm_128.co"),
            ("libk_rocm64.so", "libk_rocm64.so"),
            ("größe-.", "größe-."),
        ] {
            assert_eq!(super::path(name), stable);
        }
    }
}
