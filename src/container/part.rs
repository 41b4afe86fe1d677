//! A part of a container, and what all formats do alike with their parts.

use std::collections::TryReserveError;
use std::ops::Range;

use hashbrown::HashMap;

use super::format::Format;
use crate::abi::Target;
use crate::code_object::elf::file_range;
use crate::limits::MAX_ENTRIES;
use crate::name::{LONGEST_SHOWN, Quoted, printable};
use crate::pieces::Pieces;
use crate::rules::{Fault, fault};

/// How large the new bytes of something may be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Room {
    Any,
    /// It is inside a host file, whose code and data hold its address and those of its neighbours.
    AtMost(usize),
}

pub(super) struct Part {
    pub range: Range<usize>,
    /// What it adds to the path.
    pub label: String,
    /// `None` if its own bytes must tell.
    pub format: Option<Format>,
    pub is_for_amdgpu: bool,
    pub claim: Option<Target>,
    /// Where the container records this part's offset and size.
    pub record: usize,
    pub room: Room,
}

impl Part {
    pub fn new(range: Range<usize>, label: String, format: Option<Format>) -> Self {
        Self { range, label, format, is_for_amdgpu: false, claim: None, record: 0, room: Room::Any }
    }

    fn name(&self) -> &str {
        self.label.trim_start_matches(':')
    }

    /// An entry of a bundle or offload binary, whose offset and size stand at `record`.
    /// `None` if it is empty, as the host's entry is.
    pub fn entry(
        bytes: &[u8],
        record: usize,
        triple: &[u8],
        arch: &[u8],
    ) -> Result<Option<Self>, Fault> {
        let name: &[u8] = if arch.is_empty() { triple } else { arch };
        let name: &[u8] = &name[..name.len().min(LONGEST_SHOWN)];
        let (offset, size) = (read_u64(bytes, record)?, read_u64(bytes, record + 8)?);
        if size == 0 {
            return Ok(None);
        }
        let range: Range<usize> = file_range(bytes, offset, size).ok_or_else(|| {
            fault!(
                EntryBounds,
                "entry {} ({size} bytes at offset {offset}) ends past the end of its container",
                Quoted(name)
            )
        })?;
        let has = |word: &[u8]| {
            memchr::memmem::find(&triple[..triple.len().min(LONGEST_SHOWN)], word).is_some()
        };
        Ok(Some(Self {
            is_for_amdgpu: has(b"amdgcn-amd-amdhsa") && !has(b"spirv"),
            claim: str::from_utf8(arch).ok().and_then(Target::parse),
            record,
            ..Self::new(range, format!(":{}", printable(name)), None)
        }))
    }
}

pub(super) fn read_u64(bytes: &[u8], at: usize) -> Result<u64, Fault> {
    read(bytes, at).map(u64::from_le_bytes)
}

pub(super) fn read<const N: usize>(bytes: &[u8], at: usize) -> Result<[u8; N], Fault> {
    let field: Option<&[u8; N]> = bytes.get(at..).and_then(<[u8]>::first_chunk);
    field
        .copied()
        .ok_or_else(|| fault!(ContainerDamaged, "the container is truncated inside a header"))
}

pub(super) fn check_count(count: u64, things: &str) -> Result<usize, Fault> {
    usize::try_from(count).ok().filter(|&count| count <= MAX_ENTRIES).ok_or_else(|| {
        fault!(
            LimitExceeded,
            "the count of {things} is {count} or more, past the limit of {MAX_ENTRIES}"
        )
    })
}

/// Sorts parts by offset. They must not overlap each other, nor the first `header` bytes.
pub(super) fn in_order(mut parts: Vec<Part>, header: usize) -> Result<Vec<Part>, Fault> {
    parts.sort_by_key(|part| part.range.start);
    if let Some(pair) = parts.windows(2).find(|pair| pair[0].range.end > pair[1].range.start) {
        let (first, second) = (pair[0].name(), pair[1].name());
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

/// Gives the second part with some label the label plus `#2`, and so on.
pub(super) fn make_labels_unique(parts: &mut [Part]) {
    let mut seen: HashMap<String, usize> = HashMap::new();
    for part in parts {
        while let count @ 2.. =
            *seen.entry(part.label.clone()).and_modify(|count| *count += 1).or_insert(1)
        {
            part.label += &format!("#{count}");
        }
    }
}

/// Lets each part grow into the padding after it, where the container itself is confined.
pub(super) fn share_room(format: Format, parts: &mut [Part], room: Room) {
    let mut next: Option<usize> = None;
    for part in parts.iter_mut().rev() {
        part.room = match (format, room) {
            // The host's table of device images holds where each image ends, too.
            (Format::Host, _) | (Format::OffloadBinary, Room::AtMost(_)) => {
                Room::AtMost(part.range.len())
            }
            (Format::Archive, _) | (_, Room::Any) => Room::Any,
            (_, Room::AtMost(end)) => Room::AtMost(next.unwrap_or(end) - part.range.start),
        };
        next = Some(part.range.start);
    }
}

/// The alignment that all parts have.
pub(super) fn alignment(parts: &[Part]) -> usize {
    const LARGEST: usize = 1 << 16;
    1 << parts.iter().fold(LARGEST, |bits, part| bits | part.range.start).trailing_zeros()
}

/// The bytes from `start` on with new parts in them, and where each part now is. A part moves only
/// if the one before it has grown past it. What follows the last part keeps its place if it can.
pub(super) fn splice<'a>(
    bytes: &'a [u8],
    start: usize,
    parts: &[Part],
    new: Vec<Option<Pieces<'a>>>,
    align: usize,
) -> (Pieces<'a>, Vec<Range<usize>>) {
    let mut result: Pieces = Pieces::default();
    let mut ranges: Vec<Range<usize>> = Vec::with_capacity(parts.len());
    let keep_gap = |result: &mut Pieces<'a>, gap: Range<usize>| {
        result.pad_to(gap.start - start);
        result.borrow(bytes.get(start + result.len()..gap.end).unwrap_or_default());
    };
    let mut old_end: usize = start;
    for (part, new) in parts.iter().zip(new) {
        keep_gap(&mut result, old_end..part.range.start);
        let offset: usize = (start + result.len()).next_multiple_of(align);
        result.pad_to(offset - start);
        result.append(new.unwrap_or_else(|| bytes[part.range.clone()].into()));
        ranges.push(offset..start + result.len());
        old_end = part.range.end;
    }
    if old_end < bytes.len() || parts.last().is_some_and(|last| last.room != Room::Any) {
        keep_gap(&mut result, old_end..bytes.len());
    }
    (result, ranges)
}

/// The header with each entry's new offset and size in it, and the entries after it.
pub(super) fn splice_entries<'a>(
    bytes: &'a [u8],
    parts: &[Part],
    new: Vec<Option<Pieces<'a>>>,
    align: usize,
) -> Result<(Vec<u8>, Pieces<'a>), TryReserveError> {
    let start: usize = parts.first().map_or(bytes.len(), |first| first.range.start);
    let (body, ranges) = splice(bytes, start, parts, new, align);
    let mut header: Vec<u8> = Pieces::from(&bytes[..start]).into_vec()?;
    for (part, range) in parts.iter().zip(ranges) {
        header[part.record..][..8].copy_from_slice(&(range.start as u64).to_le_bytes());
        header[part.record + 8..][..8].copy_from_slice(&(range.len() as u64).to_le_bytes());
    }
    Ok((header, body))
}
