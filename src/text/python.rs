//! Names and lines of Python's packaging.

/// The name of a distribution, as pip compares it.
pub(crate) fn normalized(name: &str) -> String {
    name.to_ascii_lowercase().replace(['_', '.'], "-")
}

/// The normalized name of the distribution that a folder such as `torch-2.7.0.dist-info` describes.
pub(crate) fn name_of_info_folder(folder: &str) -> Option<String> {
    folder.strip_suffix(".dist-info")?.split('-').next().map(normalized)
}

/// The normalized name in a `Requires-Dist` line. What only an extra requires may not be installed.
pub(crate) fn required_name(line: &str) -> Option<String> {
    let requirement = line.strip_prefix("Requires-Dist:")?.trim();
    if requirement.split_once(';').is_some_and(|(_, marker)| marker.contains("extra")) {
        return None;
    }
    let ends_name = |c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c);
    requirement.split(ends_name).next().map(normalized)
}

/// A line of a `RECORD` has a path, a hash and a size. Only the path can have a comma, and then it is quoted.
pub(crate) fn path_in_record(line: &str) -> String {
    let path = line.rsplitn(3, ',').last().unwrap_or_default();
    let quoted = path.strip_prefix('"').and_then(|path| path.strip_suffix('"'));
    quoted.map_or_else(|| path.to_owned(), |path| path.replace("\"\"", "\""))
}

/// The oldest glibc that a wheel's name promises to run on, as its major and minor version.
pub(crate) fn promised_glibc(wheel: &str) -> Option<(u32, u32)> {
    let name = wheel.to_ascii_lowercase();
    let platforms = name.strip_suffix(".whl")?.rsplit('-').next()?;
    platforms.split('.').filter_map(glibc_of_platform).min()
}

fn glibc_of_platform(tag: &str) -> Option<(u32, u32)> {
    let mut words = tag.split('_');
    match words.next()? {
        "manylinux1" => Some((2, 5)),
        "manylinux2010" => Some((2, 12)),
        "manylinux2014" => Some((2, 17)),
        "manylinux" => Some((words.next()?.parse().ok()?, words.next()?.parse().ok()?)),
        _ => None,
    }
}
