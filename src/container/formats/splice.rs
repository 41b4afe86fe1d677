//! Puts new parts into a container, as most formats do it.

use std::ops::Range;

use crate::bytes::pieces::Pieces;
use crate::container::format::{Part, Rebuild, SizeLimit};
use crate::diagnostic::Result;

/// Returns the largest alignment that all parts have, up to 64 KiB.
pub(super) fn alignment(parts: &[Part]) -> usize {
    const LARGEST: usize = 1 << 16;
    let mut offset_bits = LARGEST;
    for part in parts {
        offset_bits |= part.range.start;
    }
    1 << offset_bits.trailing_zeros()
}

/// A part moves only if the one before it has grown past it. What follows the last part keeps its
/// place if it can, and a container with a size limit never shrinks.
pub(super) fn parts<'a>(old: Rebuild<'a, '_>, align: usize) -> Pieces<'a> {
    splice_from(0, old, align).bytes
}

/// A rebuilt container that starts with a table of its entries.
pub(super) struct HeaderAndBody<'a> {
    pub header: Vec<u8>,
    pub body: Pieces<'a>,
}

/// Puts in the new entries, and writes the new offset and size of each into the header.
pub(super) fn entries<'a>(old: Rebuild<'a, '_>, align: usize) -> Result<HeaderAndBody<'a>> {
    let Rebuild { bytes, parts, .. } = old;
    let start = parts.first().map_or(bytes.len(), |first| first.range.start);
    let Spliced { bytes: body, ranges } = splice_from(start, old, align);
    let mut header = Pieces::from(&bytes[..start]).into_vec()?;
    for (part, range) in parts.iter().zip(ranges) {
        let fields = [range.start, range.len()].map(|field| (field as u64).to_le_bytes());
        header[part.record..][..16].copy_from_slice(fields.as_flattened());
    }
    Ok(HeaderAndBody { header, body })
}

struct Spliced<'a> {
    bytes: Pieces<'a>,
    /// Where each part now is in the container.
    ranges: Vec<Range<usize>>,
}

/// Rebuilds the container from the offset `start` on.
fn splice_from<'a>(start: usize, old: Rebuild<'a, '_>, align: usize) -> Spliced<'a> {
    let Rebuild { bytes, parts, changes, size_limit } = old;
    let mut result = Pieces::default();
    let mut ranges = Vec::with_capacity(parts.len());
    let keep_gap = |result: &mut Pieces<'a>, gap: Range<usize>| {
        result.pad_to(gap.start - start);
        result.borrow(bytes.get(start + result.len()..gap.end).unwrap_or_default());
    };
    let mut old_end = start;
    for (part, new) in parts.iter().zip(changes) {
        keep_gap(&mut result, old_end..part.range.start);
        let offset = (start + result.len()).next_multiple_of(align);
        result.pad_to(offset - start);
        result.append(new.unwrap_or_else(|| bytes[part.range.clone()].into()));
        ranges.push(offset..start + result.len());
        old_end = part.range.end;
    }
    if old_end < bytes.len() || size_limit != SizeLimit::Any {
        keep_gap(&mut result, old_end..bytes.len());
    }
    Spliced { bytes: result, ranges }
}
