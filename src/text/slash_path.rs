//! Paths with slashes, as text. They may be those of a package's members, so no file system is asked.

/// The path without empty names, `.` and `..`, and so also without a slash in front. It is `None` if
/// the path leads out of the tree that it starts in.
pub(crate) fn normalized(path: &str) -> Option<String> {
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." => _ = names.pop()?,
            _ => names.push(name),
        }
    }
    Some(names.join("/"))
}

/// The name after the last slash.
pub(crate) fn last_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// Where a member of a package is installed. pip moves what a wheel has in `x.data/platlib/` to the top.
pub(crate) fn installed(member: &str) -> &str {
    let Some((top, rest)) = member.split_once('/') else { return member };
    let moved = rest.strip_prefix("platlib/").or(rest.strip_prefix("purelib/"));
    moved.filter(|_| top.ends_with(".data")).unwrap_or(member)
}

/// Where `path` leads from the folder of `file`. An absolute one starts at the top of the tree, as it
/// does when a Debian package is installed.
pub(crate) fn beside(file: &str, path: &str) -> Option<String> {
    if path.starts_with('/') { normalized(path) } else { normalized(&format!("{file}/../{path}")) }
}
