//! The two files of a Python distribution that tell which libraries are loaded before which.

use std::sync::Arc;

use crate::container::linkage::LoaderRole;
use crate::text::name::{printable, shown};
use crate::text::python;

/// Tells them by their first line. Only the tree knows whether their names agree.
pub(super) fn role(bytes: &[u8]) -> Option<LoaderRole> {
    let first_line = lines(shown(bytes)).next()?;
    if first_line.starts_with(b"Metadata-Version:") || first_line.starts_with(b"Name:") {
        let header = lines(bytes).take_while(|line| !line.is_empty());
        let names =
            header.filter_map(|line| python::Requirement::of_line(str::from_utf8(line).ok()?));
        return Some(LoaderRole::Requirements(Arc::new(names.collect())));
    }
    if !is_line_of_record(first_line) {
        return None;
    }
    let mut libraries = Vec::new();
    for line in lines(bytes).take_while(|line| is_line_of_record(line)) {
        if [&b".so"[..], b".dll", b".pyd"].iter().any(|it| memchr::memmem::find(line, it).is_some())
        {
            libraries.push(python::path_in_record(&printable(line)));
        }
    }
    Some(LoaderRole::Record(Arc::new(libraries)))
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line))
}

/// It has a path, a hash and a size, of which the last two may be empty.
fn is_line_of_record(line: &[u8]) -> bool {
    let mut fields = line.rsplitn(3, |&byte| byte == b',');
    let (Some(size), Some(hash), Some(_)) = (fields.next(), fields.next(), fields.next()) else {
        return false;
    };
    size.iter().all(u8::is_ascii_digit) && (hash.is_empty() || hash.starts_with(b"sha"))
}
