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

use std::ops::Range;

use crate::bytes::fields::{file_range, has_magic, short_c_string};
use crate::bytes::pieces::Pieces;
use crate::container::format::{
    BIND_AT_LINK_TIME, Format, Listing, Part, Reading, Rebuild, SizeLimit,
};
use crate::container::formats::entries::{self, read, read_u64};
use crate::container::formats::splice::{self, HeaderAndBody};
use crate::diagnostic::{Error, Fault, Result, fault};

pub(in crate::container) const MAGIC: &[u8] = b"\x10\xff\x10\xad";
pub(in crate::container) const ALIGN: usize = 8;

const HEADER_SIZE: usize = 32;
const ENTRY_SIZE: usize = 40;
const SIZE_AT: usize = 8;

pub(in crate::container) fn is_offload_binary(start: &[u8]) -> bool {
    has_magic(start, MAGIC, 2)
}

pub(in crate::container) struct OffloadBinary;

impl Format for OffloadBinary {
    fn noun(&self, _: &[u8]) -> &'static str {
        "an offload binary"
    }

    fn list(&self, from: Reading, listing: &mut Listing) -> Result<(), Fault> {
        listing.parts = parse(from.bytes)?.images;
        Ok(())
    }

    fn is_writable(&self, _: &Part) -> bool {
        true
    }

    fn rebuild<'a>(&self, old: Rebuild<'a, '_>) -> Result<Pieces<'a>> {
        let Rebuild { bytes, parts, .. } = old;
        let mut is_resized = false;
        for (part, new) in parts.iter().zip(&old.changes) {
            if let Some(new) = new {
                is_resized |= new.len() != part.range.len();
            }
        }
        let align = splice::alignment(parts).min(ALIGN);
        let HeaderAndBody { mut header, mut body } = splice::entries(old, align)?;
        if is_resized {
            if parse(bytes)?.strings_end > header.len() {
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
pub(in crate::container) fn len(bytes: &[u8]) -> Result<usize, Fault> {
    shape(bytes)?;
    let size = read_u64(bytes, SIZE_AT)?;
    match usize::try_from(size) {
        Ok(size) if (HEADER_SIZE..=bytes.len()).contains(&size) => Ok(size),
        _ => Err(fault!(
            ContainerDamaged,
            "the header gives a size of {size} bytes, and {} are there",
            bytes.len()
        )),
    }
}

/// As `len`, for bytes that may only look like an offload binary. `effort` grows by the records to read.
pub(in crate::container) fn len_if_sound(bytes: &[u8], effort: &mut usize) -> Option<usize> {
    let len = len(bytes).ok()?;
    *effort += len / 16;
    let contents = parse(&bytes[..len]).ok()?;
    if contents.images.is_empty() { None } else { Some(len) }
}

/// What differs between the versions of the format.
struct Shape {
    entry_count: u64,
    string_record_size: u64,
}

fn shape(bytes: &[u8]) -> Result<Shape, Fault> {
    Ok(match u32::from_le_bytes(read(bytes, 4)?) {
        1 => Shape { entry_count: 1, string_record_size: 16 },
        2 => Shape { entry_count: read_u64(bytes, 24)?, string_record_size: 24 },
        version => return Err(entries::unknown("offload binary version", version)),
    })
}

struct Contents {
    images: Vec<Part>,
    /// The offset at which the last string ends.
    strings_end: usize,
}

fn parse(bytes: &[u8]) -> Result<Contents, Fault> {
    let Shape { entry_count, string_record_size } = shape(bytes)?;
    let entries_offset = read_u64(bytes, 16)?;
    let entries_size = entries::check_count(entry_count, "entries")? * ENTRY_SIZE;
    let records = table_range(bytes, entries_offset, entries_size as u64)?;
    let mut parts = Vec::new();
    // These ranges cover each string and each record of a key and a value.
    let mut strings = Vec::new();
    let mut string_total = 0_u64;
    for entry in records.clone().step_by(ENTRY_SIZE) {
        let string_count = read_u64(bytes, entry + 16)?;
        string_total =
            entries::check_count(string_total.saturating_add(string_count), "strings")? as u64;
        let mut triple: &[u8] = &[];
        let mut arch: &[u8] = &[];
        let pairs =
            table_range(bytes, read_u64(bytes, entry + 8)?, string_count * string_record_size)?;
        for pair in pairs.step_by(string_record_size as usize) {
            let value_size =
                if string_record_size == 24 { read_u64(bytes, pair + 16)? } else { u64::MAX };
            let key = read_string(bytes, pair, u64::MAX)?;
            let value = read_string(bytes, pair + 8, value_size)?;
            match key.text {
                b"triple" => triple = value.text,
                b"arch" => arch = value.text,
                _ => {}
            }
            strings.extend([pair..pair + string_record_size as usize, key.range, value.range]);
        }
        parts.extend(entries::entry(bytes, entry + 24, triple, arch)?);
    }
    let images = entries::in_order(parts, records.end.max(HEADER_SIZE))?;
    let mut strings_end = 0;
    for string in &strings {
        entries::refuse_overlap(&images, string, "a string")?;
        strings_end = strings_end.max(string.end);
    }
    Ok(Contents { images, strings_end })
}

fn table_range(bytes: &[u8], offset: u64, size: u64) -> Result<Range<usize>, Fault> {
    file_range(bytes, offset, size)
        .ok_or_else(|| fault!(EntryBounds, "a table ends past the end of the offload binary"))
}

struct StoredString<'a> {
    text: &'a [u8],
    /// The range includes the zero byte, unless a size ends the string first.
    range: Range<usize>,
}

/// Reads the string whose offset is stored at `field`.
fn read_string(bytes: &[u8], field: usize, max_size: u64) -> Result<StoredString<'_>, Fault> {
    let start = table_range(bytes, read_u64(bytes, field)?, 0)?.start;
    let text = short_c_string(bytes, start).unwrap_or_default();
    let len = max_size.min(text.len() as u64 + 1) as usize;
    Ok(StoredString { text: &text[..len.min(text.len())], range: start..start + len })
}
