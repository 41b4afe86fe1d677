//! clang's offload bundle.
//!
//! ```text
//! "__CLANG_OFFLOAD_BUNDLE__", u64 count, count x {u64 offset, u64 size, u64 id_length, id}
//! ```
//!
//! Offsets count from the bundle's start, and may have any alignment.

use crate::bytes::fields::{file_range, has_magic};
use crate::bytes::pieces::Pieces;
use crate::container::format::{Fact, Format, Label, Listing, Part, Reading, Rebuild};
use crate::container::formats::entries::{self, read_u64};
use crate::container::formats::splice::{self, HeaderAndBody};
use crate::diagnostic::{Fault, Result, fault};
use crate::text::name::shown;

pub(in crate::container) const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";

pub(in crate::container) fn is_bundle(start: &[u8]) -> bool {
    has_magic(start, MAGIC, 8)
}

pub(in crate::container) struct Bundle;

impl Format for Bundle {
    fn noun(&self, _: &[u8]) -> &'static str {
        "an offload bundle"
    }

    fn list(&self, from: Reading, listing: &mut Listing) -> Result<(), Fault> {
        listing.facts.push(Fact::Choice);
        let mut labels = Vec::new();
        let table = parse(from.bytes, Some(&mut labels))?;
        listing.parts = table.parts;
        listing.facts.push(Fact::Bundle(labels));
        Ok(())
    }

    fn is_writable(&self, _: &Part) -> bool {
        true
    }

    fn rebuild<'a>(&self, old: Rebuild<'a, '_>) -> Result<Pieces<'a>> {
        let align = splice::alignment(old.parts);
        let HeaderAndBody { header, body } = splice::entries(old, align)?;
        let mut bundle = Pieces::from(header);
        bundle.append(body);
        Ok(bundle)
    }
}

/// The size of the bundle that `bytes` starts with.
pub(in crate::container) fn len(bytes: &[u8]) -> Result<usize, Fault> {
    let table = parse(bytes, None)?;
    Ok(table.parts.last().map_or(table.header_size, |last| last.range.end))
}

/// As `len`, for bytes that may only look like a bundle. `effort` grows by the records to read.
pub(in crate::container) fn len_if_sound(bytes: &[u8], effort: &mut usize) -> Option<usize> {
    let count = entries::check_count(read_u64(bytes, MAGIC.len()).ok()?, "entries").ok()?;
    // The first id must start with a small letter, as `host-x86_64-unknown-linux-gnu` does.
    let id_len = read_u64(bytes, MAGIC.len() + 24).ok()?;
    let id = file_range(bytes, MAGIC.len() as u64 + 32, id_len)?;
    if !bytes[id].first()?.is_ascii_lowercase() {
        return None;
    }
    *effort += count;
    let table = parse(bytes, None).ok()?;
    Some(table.parts.last()?.range.end)
}

/// One label for each entry, in the order of the table.
#[cfg(feature = "cli")]
pub(super) fn labels(bytes: &[u8]) -> Result<Vec<Label>, Fault> {
    let mut labels = Vec::new();
    parse(bytes, Some(&mut labels))?;
    Ok(labels)
}

struct Table {
    /// The entries that are not empty, in file order.
    parts: Vec<Part>,
    header_size: usize,
}

/// Reads the table of entries. If `labels` is given, it gets one label for each entry.
fn parse(bytes: &[u8], mut labels: Option<&mut Vec<Label>>) -> Result<Table, Fault> {
    let count = read_u64(bytes, MAGIC.len())?;
    if !bytes.starts_with(MAGIC) {
        return Err(fault!(ContainerDamaged, "the data is no offload bundle"));
    }
    let mut parts = Vec::new();
    let mut record = MAGIC.len() + 8;
    for _ in 0..entries::check_count(count, "entries")? {
        let id_range = file_range(bytes, record as u64 + 24, read_u64(bytes, record + 16)?)
            .ok_or_else(|| {
                fault!(ContainerDamaged, "an entry's id ends past the end of the bundle")
            })?;
        let id = &bytes[id_range.clone()];
        let entry = entries::entry(bytes, record, id, entries::target_in(id))?;
        if let Some(labels) = &mut labels {
            labels.push(Label { record, id: shown(id).into(), is_empty: entry.is_none() });
        }
        parts.extend(entry);
        record = id_range.end;
    }
    Ok(Table { parts: entries::in_order(parts, record)?, header_size: record })
}
