//! Names and lines of Python's packaging.

use std::collections::VecDeque;

use hashbrown::HashSet;

/// The name of a distribution, as pip compares it.
pub(crate) fn normalized(name: &str) -> String {
    name.to_ascii_lowercase().replace(['_', '.'], "-")
}

/// The normalized name of the distribution that a folder such as `torch-2.7.0.dist-info` describes.
pub(crate) fn name_of_info_folder(folder: &str) -> Option<String> {
    folder.strip_suffix(".dist-info")?.split('-').next().map(normalized)
}

/// One `Requires-Dist` line. All its names are normalized.
pub(crate) struct Requirement {
    name: String,
    /// As in `rocm[libraries]`.
    extras: Vec<String>,
    /// It holds only if somebody asks for this extra.
    only_for: Option<String>,
}

impl Requirement {
    pub fn of_line(line: &str) -> Option<Self> {
        let line = line.strip_prefix("Requires-Dist:")?.trim();
        let (wanted, marker) = line.split_once(';').unwrap_or((line, ""));
        let ends_name = |c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c);
        let extras = wanted.split(['[', ']']).nth(1).into_iter().flat_map(|list| list.split(','));
        let extra = marker.split_once("extra").map(|(_, rest)| rest.split(['\'', '"']).nth(1));
        Some(Self {
            name: normalized(wanted.split(ends_name).next()?),
            extras: extras.map(|extra| normalized(extra.trim())).collect(),
            only_for: extra.map(|name| normalized(name.unwrap_or_default())),
        })
    }
}

/// The names of all that some requirements lead to, from the nearest.
pub(crate) fn required_names<'r>(
    first: &'r [Requirement],
    requirements_of: impl Fn(&str) -> Vec<&'r Requirement>,
) -> Vec<&'r str> {
    let mut pending = VecDeque::from_iter(first.iter().filter(|it| it.only_for.is_none()));
    let mut seen = HashSet::new();
    let mut names = Vec::new();
    while let Some(Requirement { name, extras, .. }) = pending.pop_front() {
        for extra in [None].into_iter().chain(extras.iter().map(Some)) {
            if seen.insert((name, extra)) {
                names.extend(extra.is_none().then_some(name.as_str()));
                pending.extend(
                    requirements_of(name).into_iter().filter(|it| it.only_for.as_ref() == extra),
                );
            }
        }
    }
    names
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
