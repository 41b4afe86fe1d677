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

use super::part::{self, Part, read, read_u64};
use crate::code_object::elf::{file_range, short_c_string};
use crate::error::{Error, Result};
use crate::pieces::Pieces;
use crate::rules::{Fault, fault};

pub(super) const MAGIC: &[u8] = b"\x10\xff\x10\xad";
pub(super) const ALIGN: usize = 8;

const HEADER_SIZE: usize = 32;
const ENTRY_SIZE: usize = 40;
const SIZE_AT: usize = 8;

/// The size of the offload binary that `bytes` starts with.
pub(super) fn len(bytes: &[u8]) -> Result<usize, Fault> {
    let size: u64 = read_u64(bytes, SIZE_AT)?;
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

pub(super) fn list(bytes: &[u8]) -> Result<Vec<Part>, Fault> {
    parse(bytes).map(|(parts, _)| parts)
}

/// The images, and where the last string ends.
fn parse(bytes: &[u8]) -> Result<(Vec<Part>, usize), Fault> {
    let (count, string_size): (u64, u64) = match u32::from_le_bytes(read(bytes, 4)?) {
        1 => (1, 16),
        2 => (read_u64(bytes, 24)?, 24),
        version => {
            return Err(fault!(ContainerDamaged, "offload binary version {version} is unknown"));
        }
    };
    let table = |offset: u64, size: u64| {
        file_range(bytes, offset, size)
            .ok_or_else(|| fault!(EntryBounds, "a table ends past the end of the offload binary"))
    };
    let entries: Range<usize> =
        table(read_u64(bytes, 16)?, (part::check_count(count, "entries")? * ENTRY_SIZE) as u64)?;
    let mut parts: Vec<Part> = Vec::new();
    // The bytes of each pair of offsets, and of each string.
    let mut strings: Vec<Range<usize>> = Vec::new();
    let mut string_total: u64 = 0;
    for entry in entries.clone().step_by(ENTRY_SIZE) {
        let string_count: u64 = read_u64(bytes, entry + 16)?;
        string_total =
            part::check_count(string_total.saturating_add(string_count), "strings")? as u64;
        let (mut triple, mut arch): (&[u8], &[u8]) = (&[], &[]);
        let pairs: Range<usize> = table(read_u64(bytes, entry + 8)?, string_count * string_size)?;
        for pair in pairs.step_by(string_size as usize) {
            strings.push(pair..pair + string_size as usize);
            let mut text = |at: usize, size: u64| -> Result<&[u8], Fault> {
                let start: usize = table(read_u64(bytes, at)?, 0)?.start;
                let text: &[u8] = short_c_string(bytes, start).unwrap_or_default();
                // The zero byte counts too, unless a size ends the string first.
                let len: usize = size.min(text.len() as u64 + 1) as usize;
                strings.push(start..start + len);
                Ok(&text[..len.min(text.len())])
            };
            let size: u64 = if string_size == 24 { read_u64(bytes, pair + 16)? } else { u64::MAX };
            match (text(pair, u64::MAX)?, text(pair + 8, size)?) {
                (b"triple", value) => triple = value,
                (b"arch", value) => arch = value,
                _ => {}
            }
        }
        parts.extend(Part::entry(bytes, entry + 24, triple, arch)?);
    }
    let parts: Vec<Part> = part::in_order(parts, entries.end.max(HEADER_SIZE))?;
    strings.iter().try_for_each(|string| part::refuse_overlap(&parts, string, "a string"))?;
    Ok((parts, strings.iter().map(|string| string.end).fold(0, usize::max)))
}

pub(super) fn rebuild<'a>(
    bytes: &'a [u8],
    parts: &[Part],
    new: Vec<Option<Pieces<'a>>>,
) -> Result<Pieces<'a>> {
    let grows: bool = parts
        .iter()
        .zip(&new)
        .any(|(part, new)| new.as_ref().is_some_and(|new| new.len() != part.range.len()));
    let align: usize = part::alignment(parts).min(ALIGN);
    let (mut header, mut body) = part::splice_entries(bytes, parts, new, align)?;
    if grows {
        if parse(bytes)?.1 > header.len() {
            return Err(Error::refused(
                "an image must grow, but strings follow it",
                "Bind it at link time instead.",
            ));
        }
        let size: usize = (header.len() + body.len()).next_multiple_of(ALIGN);
        body.pad_to(size - header.len());
        header[SIZE_AT..][..8].copy_from_slice(&(size as u64).to_le_bytes());
    }
    let mut binary: Pieces = header.into();
    binary.append(body);
    Ok(binary)
}
