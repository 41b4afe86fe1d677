//! clang's offload bundle.
//!
//! ```text
//! "__CLANG_OFFLOAD_BUNDLE__", u64 count, count x {u64 offset, u64 size, u64 id_length, id}
//! ```
//!
//! Offsets count from the bundle's start, and may have any alignment.

use super::part::{self, Part, read_u64};
use crate::code_object::elf::file_range;
use crate::error::Result;
use crate::pieces::Pieces;
use crate::rules::{Fault, fault};

pub(super) const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";

pub(super) fn list(bytes: &[u8]) -> Result<Vec<Part>, Fault> {
    parse(bytes).map(|(parts, _)| parts)
}

/// The size of the bundle that `bytes` starts with.
pub(super) fn len(bytes: &[u8]) -> Result<usize, Fault> {
    parse(bytes).map(|(parts, header)| parts.last().map_or(header, |last| last.range.end))
}

/// The entries, and the size of the header.
fn parse(bytes: &[u8]) -> Result<(Vec<Part>, usize), Fault> {
    let count: u64 = read_u64(bytes, MAGIC.len())?;
    if !bytes.starts_with(MAGIC) {
        return Err(fault!(ContainerDamaged, "the data is no offload bundle"));
    }
    let mut parts: Vec<Part> = Vec::new();
    let mut record: usize = MAGIC.len() + 8;
    for _ in 0..part::check_count(count, "entries")? {
        let id_range = file_range(bytes, record as u64 + 24, read_u64(bytes, record + 16)?)
            .ok_or_else(|| {
                fault!(ContainerDamaged, "an entry's id ends past the end of the bundle")
            })?;
        // `<kind>-<triple>-<target id>`. The triple has three or four parts, and a generic target has dashes.
        let id: &[u8] = &bytes[id_range.clone()];
        let arch: &[u8] = memchr::memmem::find(id, b"-gfx").map_or(&[], |dash| &id[dash + 1..]);
        parts.extend(Part::entry(bytes, record, id, arch)?);
        record = id_range.end;
    }
    Ok((part::in_order(parts, record)?, record))
}

pub(super) fn rebuild<'a>(
    bytes: &'a [u8],
    parts: &[Part],
    new: Vec<Option<Pieces<'a>>>,
) -> Result<Pieces<'a>> {
    let (header, body) = part::splice_entries(bytes, parts, new, part::alignment(parts))?;
    let mut bundle: Pieces = header.into();
    bundle.append(body);
    Ok(bundle)
}
