//! Puts new parts into a container, as most formats do it.

use std::ops::Range;

use super::format::{Part, Rebuild, SizeLimit};
use crate::bytes::pieces::Pieces;
use crate::diagnostic::Result;

/// The alignment that all parts have.
pub(super) fn alignment(parts: &[Part]) -> usize {
    const LARGEST: usize = 1 << 16;
    1 << parts.iter().fold(LARGEST, |bits, part| bits | part.range.start).trailing_zeros()
}

/// A part moves only if the one before it has grown past it. What follows the last part keeps its
/// place if it can, and a confined container never shrinks.
pub(super) fn parts<'a>(old: Rebuild<'a, '_>, align: usize) -> Pieces<'a> {
    from(0, old, align).0
}

/// The header with each entry's new offset and size in it, and the entries after it.
pub(super) fn entries<'a>(old: Rebuild<'a, '_>, align: usize) -> Result<(Vec<u8>, Pieces<'a>)> {
    let Rebuild { bytes, parts, .. } = old;
    let start = parts.first().map_or(bytes.len(), |first| first.range.start);
    let (body, ranges) = from(start, old, align);
    let mut header = Pieces::from(&bytes[..start]).into_vec()?;
    for (part, range) in parts.iter().zip(ranges) {
        let fields = [range.start, range.len()].map(|field| (field as u64).to_le_bytes());
        header[part.record..][..16].copy_from_slice(fields.as_flattened());
    }
    Ok((header, body))
}

/// The bytes from `start` on, and where each part now is.
fn from<'a>(start: usize, old: Rebuild<'a, '_>, align: usize) -> (Pieces<'a>, Vec<Range<usize>>) {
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
    (result, ranges)
}
