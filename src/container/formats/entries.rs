//! Reads a container's table of entries, with the checks that all formats share.

use std::ops::Range;

use crate::abi::Target;
use crate::bytes::fields::file_range;
use crate::container::format::{Content, Part};
use crate::container::place::Name;
use crate::diagnostic::{Fault, fault};
use crate::resources::limits::MAX_ENTRIES;
use crate::text::name::{Quoted, printable, shown};

/// Reads the entry of a bundle or offload binary whose offset and size are stored at `record`.
/// Returns `None` if it is empty, as the host's entry is.
pub(super) fn entry(
    bytes: &[u8],
    record: usize,
    triple: &[u8],
    arch: &[u8],
) -> Result<Option<Part>, Fault> {
    let offset = read_u64(bytes, record)?;
    let size = read_u64(bytes, record + 8)?;
    if size == 0 {
        return Ok(None);
    }
    let range = file_range(bytes, offset, size).ok_or_else(|| {
        fault!(
            EntryBounds,
            "entry {} ({size} bytes at offset {offset}) ends past the end of its container",
            Quoted(if arch.is_empty() { triple } else { arch })
        )
    })?;
    Ok(Some(Part { record, ..for_target(range, triple, arch) }))
}

/// A part that is labelled with its target. `triple` may be a whole id.
pub(super) fn for_target(range: Range<usize>, triple: &[u8], arch: &[u8]) -> Part {
    let has = |word: &[u8]| memchr::memmem::find(shown(triple), word).is_some();
    // Newer triples have the GPU's version in them, as `amdgpu9.06-amd-amdhsa` does.
    let is_for_amdgpu =
        (has(b"amdgcn-") || has(b"amdgpu")) && has(b"-amd-amdhsa") && !has(b"spirv");
    let content = if is_for_amdgpu { Content::AmdgpuCode } else { Content::OtherCode };
    let name = Name::Entry(printable(shown(if arch.is_empty() { triple } else { arch })));
    let claim = str::from_utf8(shown(arch)).ok().and_then(Target::parse);
    Part { claim, ..Part::new(range, name, content) }
}

/// Returns the last part of `<kind>-<triple>-<target id>`. Counting dashes would not do, because the
/// triple has three or four parts, and a generic target has dashes too.
pub(super) fn target_in(id: &[u8]) -> &[u8] {
    memchr::memmem::find(shown(id), b"-gfx").map_or(&[][..], |dash| &id[dash + 1..])
}

/// Reports a version or method that kdbind cannot read. The container does not count as damaged.
pub(super) fn unknown(what: &str, value: impl std::fmt::Display) -> Fault {
    fault!(CodeUnread, "{what} {value} is unknown to kdbind").of_unread_format()
}

pub(super) fn read_u64(bytes: &[u8], at: usize) -> Result<u64, Fault> {
    read(bytes, at).map(u64::from_le_bytes)
}

pub(super) fn read<const N: usize>(bytes: &[u8], at: usize) -> Result<[u8; N], Fault> {
    let field = bytes.get(at..).and_then(<[u8]>::first_chunk);
    field
        .copied()
        .ok_or_else(|| fault!(ContainerDamaged, "the container is truncated inside a header"))
}

pub(super) fn check_count(count: u64, things: &str) -> Result<usize, Fault> {
    match usize::try_from(count) {
        Ok(count) if count <= MAX_ENTRIES => Ok(count),
        _ => Err(fault!(
            LimitExceeded,
            "the count of {things} is {count} or more, past the limit of {MAX_ENTRIES}"
        )),
    }
}

/// Sorts parts by offset. They must not overlap each other, nor the first `header` bytes.
pub(super) fn in_order(mut parts: Vec<Part>, header: usize) -> Result<Vec<Part>, Fault> {
    parts.sort_by_key(|part| part.range.start);
    if let Some(pair) = parts.windows(2).find(|pair| pair[0].range.end > pair[1].range.start) {
        let first = pair[0].name();
        let second = pair[1].name();
        return Err(fault!(EntryOverlap, "entries '{first}' and '{second}' overlap"));
    }
    refuse_overlap(&parts, &(0..header), "the header")?;
    Ok(parts)
}

/// No bytes of the container's own may lie in one of its sorted parts, where a patch would change them.
pub(super) fn refuse_overlap(parts: &[Part], own: &Range<usize>, what: &str) -> Result<(), Fault> {
    match parts.get(parts.partition_point(|part| part.range.end <= own.start)) {
        Some(part) if part.range.start < own.end && !own.is_empty() => {
            Err(fault!(EntryOverlap, "entry '{}' overlaps {what}", part.name()))
        }
        _ => Ok(()),
    }
}
