//! Bundles or offload binaries one after another, with zeros between them. A linker makes such a
//! row from the sections of its inputs, and a file with one bundle is a row of one.

use super::format::{Format, has_magic};
use super::part::{self, Part, Room};
use super::{Watcher, bundle, compressed, offload_binary};
use crate::pieces::Pieces;
use crate::rules::{Fault, fault};

pub(super) fn format_of_item(bytes: &[u8]) -> Option<Format> {
    // Text can start with "CCOB" too, but has no zero byte in the version.
    let is_compressed: bool =
        has_magic(bytes, compressed::MAGIC, 4) && bytes.get(5).is_none_or(|&high| high < b'\t');
    if has_magic(bytes, bundle::MAGIC, 8) {
        Some(Format::Bundle)
    } else if is_compressed {
        Some(Format::Compressed)
    } else {
        has_magic(bytes, offload_binary::MAGIC, 2).then_some(Format::OffloadBinary)
    }
}

/// Lists the items up to the first fault.
pub(super) fn list(
    bytes: &[u8],
    max_inflated: u64,
    watcher: &dyn Watcher,
    parts: &mut Vec<Part>,
) -> Result<(), Fault> {
    let mut end: usize = 0;
    while let Some(zeros) = bytes[end..].iter().position(|&byte| byte != 0) {
        let (start, rest) = (end + zeros, &bytes[end + zeros..]);
        let format: Format = format_of_item(rest).ok_or_else(|| {
            fault!(ContainerDamaged, "the bytes at offset {start:#x} belong to no bundle")
        })?;
        let (noun, len) = match format {
            Format::Bundle => ("bundle", bundle::len(rest)),
            Format::Compressed => ("bundle", compressed::len(rest, max_inflated)),
            _ => ("image", offload_binary::len(rest)),
        };
        let number: usize =
            part::check_count(parts.len() as u64 + 1, "bundles").inspect_err(|_| parts.clear())?;
        end = start
            + len.map_err(|fault| Fault {
                message: format!("{noun} {number}: {}", fault.message),
                ..fault
            })?;
        parts.push(Part::new(start..end, format!(":{noun} {number}"), Some(format)));
        watcher.passed(end - start + zeros);
    }
    Ok(())
}

pub(super) fn rebuild<'a>(
    bytes: &'a [u8],
    parts: &[Part],
    new: Vec<Option<Pieces<'a>>>,
    room: Room,
) -> Pieces<'a> {
    // LLVM expects each offload binary right after the last.
    let is_dense: bool =
        room == Room::Any && parts.iter().any(|part| part.format == Some(Format::OffloadBinary));
    let align: usize =
        part::alignment(parts).min(if is_dense { offload_binary::ALIGN } else { usize::MAX });
    part::splice(bytes, 0, parts, new, align).0
}
