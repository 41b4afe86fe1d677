//! LLVM's offload binary.
//!
//! ```text
//! header  10 FF 10 AD, u32 version, u64 size, u64 entries_offset, u64 entry_size (version 2: count)
//! entry   u16 image_kind, u16 offload_kind, u32 flags, u64 strings_offset, u64 string_count,
//!         u64 image_offset, u64 image_size
//! string  u64 key_offset, u64 value_offset (version 2: and u64 value_size)
//! ```
//!
//! `image_kind` can be 0 for a valid code object, so the image's own bytes decide.

use super::entries::{self, read, read_u64};
use super::format::{BIND_AT_LINK_TIME, Format, Listing, Part, Reading, Rebuild, SizeLimit};
use super::splice;
use crate::bytes::fields::{file_range, has_magic, short_c_string};
use crate::bytes::pieces::Pieces;
use crate::diagnostic::{Error, Fault, Result, fault};

pub(super) const MAGIC: &[u8] = b"\x10\xff\x10\xad";
pub(super) const ALIGN: usize = 8;

const HEADER_SIZE: usize = 32;
const ENTRY_SIZE: usize = 40;
const SIZE_AT: usize = 8;

pub(super) fn is_offload_binary(start: &[u8]) -> bool {
    has_magic(start, MAGIC, 2)
}

pub(super) struct OffloadBinary;

impl Format for OffloadBinary {
    fn noun(&self, _: &[u8]) -> &'static str {
        "an offload binary"
    }

    fn list(&self, from: Reading, listing: &mut Listing) -> Result<(), Fault> {
        parse(from.bytes).map(|(images, _)| listing.parts = images)
    }

    fn is_writable(&self, _: &Part) -> bool {
        true
    }

    fn rebuild<'a>(&self, old: Rebuild<'a, '_>) -> Result<Pieces<'a>> {
        let Rebuild { bytes, parts, .. } = old;
        let is_resized = (parts.iter().zip(&old.changes))
            .any(|(part, new)| new.as_ref().is_some_and(|new| new.len() != part.range.len()));
        let align = splice::alignment(parts).min(ALIGN);
        let (mut header, mut body) = splice::entries(old, align)?;
        if is_resized {
            if parse(bytes)?.1 > header.len() {
                return Err(Error::refused(
                    "an image must grow, but strings follow it",
                    BIND_AT_LINK_TIME,
                ));
            }
            let size = (header.len() + body.len()).next_multiple_of(ALIGN);
            body.pad_to(size - header.len());
            header[SIZE_AT..][..8].copy_from_slice(&(size as u64).to_le_bytes());
        }
        let mut binary = Pieces::from(header);
        binary.append(body);
        Ok(binary)
    }

    /// A host's table of device images holds where each image ends, too.
    fn size_limit(&self, part: &Part, padded: SizeLimit) -> SizeLimit {
        if padded == SizeLimit::Any { SizeLimit::Any } else { SizeLimit::AtMost(part.range.len()) }
    }
}

/// The size of the offload binary that `bytes` starts with.
pub(super) fn len(bytes: &[u8]) -> Result<usize, Fault> {
    shape(bytes)?;
    let size = read_u64(bytes, SIZE_AT)?;
    usize::try_from(size).ok().filter(|size| (HEADER_SIZE..=bytes.len()).contains(size)).ok_or_else(
        || {
            fault!(
                ContainerDamaged,
                "the header gives a size of {size} bytes, and {} are there",
                bytes.len()
            )
        },
    )
}

/// As `len`, for bytes that may only look like an offload binary. `effort` grows by the records to read.
pub(super) fn len_if_sound(bytes: &[u8], effort: &mut usize) -> Option<usize> {
    let len = len(bytes).ok()?;
    *effort += len / 16;
    parse(&bytes[..len]).ok()?.0.first().map(|_| len)
}

/// The number of entries, and the size of a string's record.
fn shape(bytes: &[u8]) -> Result<(u64, u64), Fault> {
    Ok(match u32::from_le_bytes(read(bytes, 4)?) {
        1 => (1, 16),
        2 => (read_u64(bytes, 24)?, 24),
        version => return Err(entries::unknown("offload binary version", version)),
    })
}

/// The images, and where the last string ends.
fn parse(bytes: &[u8]) -> Result<(Vec<Part>, usize), Fault> {
    let (count, string_size) = shape(bytes)?;
    let table = |offset: u64, size: u64| {
        file_range(bytes, offset, size)
            .ok_or_else(|| fault!(EntryBounds, "a table ends past the end of the offload binary"))
    };
    let records =
        table(read_u64(bytes, 16)?, (entries::check_count(count, "entries")? * ENTRY_SIZE) as u64)?;
    let mut parts = Vec::new();
    // The bytes of each pair of offsets, and of each string.
    let mut strings = Vec::new();
    let mut string_total = 0_u64;
    for entry in records.clone().step_by(ENTRY_SIZE) {
        let string_count = read_u64(bytes, entry + 16)?;
        string_total =
            entries::check_count(string_total.saturating_add(string_count), "strings")? as u64;
        let (mut triple, mut arch) = (&[][..], &[][..]);
        let pairs = table(read_u64(bytes, entry + 8)?, string_count * string_size)?;
        for pair in pairs.step_by(string_size as usize) {
            strings.push(pair..pair + string_size as usize);
            let mut text = |at: usize, size: u64| -> Result<&[u8], Fault> {
                let start = table(read_u64(bytes, at)?, 0)?.start;
                let text = short_c_string(bytes, start).unwrap_or_default();
                // The zero byte counts too, unless a size ends the string first.
                let len = size.min(text.len() as u64 + 1) as usize;
                strings.push(start..start + len);
                Ok(&text[..len.min(text.len())])
            };
            let size = if string_size == 24 { read_u64(bytes, pair + 16)? } else { u64::MAX };
            match (text(pair, u64::MAX)?, text(pair + 8, size)?) {
                (b"triple", value) => triple = value,
                (b"arch", value) => arch = value,
                _ => {}
            }
        }
        parts.extend(entries::entry(bytes, entry + 24, triple, arch)?);
    }
    let parts = entries::in_order(parts, records.end.max(HEADER_SIZE))?;
    strings.iter().try_for_each(|string| entries::refuse_overlap(&parts, string, "a string"))?;
    Ok((parts, strings.iter().map(|string| string.end).fold(0, usize::max)))
}
