//! A kpack archive.
//!
//! ```text
//! "KPAK", u32 version, u64 table_offset, data, one MessagePack map
//! data of zstd-per-kernel: u32 count, count x {u32 size, frame}
//! ```

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashSet;
use serde::Deserialize;

use super::split::{Index, decode};
use crate::abi::Target;
use crate::bytes::fields::file_range;
use crate::container::format::{Codec, Content, Fact, Format, Listing, Part, Reading, Visitor};
use crate::container::formats::entries::{self, read, read_u64};
use crate::container::place::Name;
use crate::diagnostic::{Fault, fault};
use crate::resources::allowance::Allowance;
use crate::resources::compression::Method;
use crate::resources::limits::MAX_ENTRIES;
use crate::text::name::{self, Quoted, printable};

const HEADER_SIZE: usize = 16;

#[derive(Deserialize)]
struct Table {
    /// The entries are keyed by unit, and then by target.
    toc: BTreeMap<String, BTreeMap<String, StoredCode>>,
    #[serde(default)]
    gfx_arches: Vec<String>,
    compression_scheme: Option<String>,
    #[serde(default)]
    blobs: Vec<Blob>,
    #[serde(default)]
    zstd_offset: u64,
}

#[derive(Deserialize)]
struct StoredCode {
    ordinal: usize,
    #[serde(default)]
    original_size: u64,
}

#[derive(Deserialize)]
struct Blob {
    offset: u64,
    size: u64,
}

impl Table {
    fn read(bytes: &[u8]) -> Result<Self, Fault> {
        let truncated = || fault!(CodeUnread, "the kpack archive is truncated");
        match u32::from_le_bytes(read(bytes, 4).map_err(|_| truncated())?) {
            1 => {}
            version => return Err(entries::unknown("kpack version", version)),
        }
        let offset = read_u64(bytes, 8).map_err(|_| truncated())?;
        let start = file_range(bytes, offset, 1).ok_or_else(truncated)?.start;
        let table: Self = decode(&bytes[start..], "archive")?;
        entries::check_count(table.toc.values().map(|unit| unit.len() as u64).sum(), "entries")?;
        Ok(table)
    }

    fn into_index(self) -> Index {
        let mut units = BTreeMap::new();
        for (unit, by_target) in self.toc {
            units.insert(unit, by_target.into_keys().collect());
        }
        Index { targets: self.gfx_arches.into_iter().collect(), units }
    }
}

/// Text can start with "KPAK" too, but has no zero byte in the version.
pub(crate) fn is_kpack(start: &[u8]) -> bool {
    start.starts_with(b"KPAK") && start.iter().skip(5).take(3).all(|&byte| byte == 0)
}

pub(in crate::container) struct Kpack;

impl Format for Kpack {
    fn noun(&self, _: &[u8]) -> &'static str {
        "a kpack archive"
    }

    fn list(&self, from: Reading, listing: &mut Listing) -> Result<(), Fault> {
        let bytes = from.bytes;
        let table = Table::read(bytes)?;
        let is_compressed = match table.compression_scheme.as_deref() {
            None | Some("none") => false,
            Some("zstd-per-kernel") => true,
            Some(other) => {
                return Err(entries::unknown("compression scheme", Quoted(other.as_bytes())));
            }
        };
        let payloads: Vec<_> = if is_compressed {
            frames(bytes, table.zstd_offset).map(Some).collect()
        } else {
            table.blobs.iter().map(|blob| file_range(bytes, blob.offset, blob.size)).collect()
        };
        let mut parts = Vec::new();
        let mut seen = HashSet::new();
        let shown = |text: &String| printable(name::shown(text.as_bytes()));
        for (unit, by_target) in &table.toc {
            for (target, entry) in by_target {
                // Units with the same code may share it.
                if !seen.insert(entry.ordinal) {
                    continue;
                }
                let name = Name::Unit { unit: shown(unit), target: shown(target) };
                let range = payloads.get(entry.ordinal).cloned().flatten().ok_or_else(|| {
                    fault!(EntryBounds, "entry '{name}' lies past the end of the archive's data")
                })?;
                let content = if target.starts_with("gfx") {
                    Content::AmdgpuCode
                } else {
                    Content::OtherCode
                };
                let part = Part { claim: Target::parse(target), ..Part::new(range, name, content) };
                parts.push(if is_compressed {
                    part.encoded(Frame { inflated_size: entry.original_size })
                } else {
                    part
                });
            }
        }
        listing.parts = entries::in_order(parts, HEADER_SIZE)?;
        listing.facts.extend([Fact::Choice, Fact::Index(Arc::new(table.into_index()))]);
        Ok(())
    }
}

/// Returns the ranges of the zstd frames, up to the first that does not lie within the bytes.
fn frames(bytes: &[u8], offset: u64) -> impl Iterator<Item = Range<usize>> {
    let number = |at: u64| read(bytes, usize::try_from(at).ok()?).ok().map(u32::from_le_bytes);
    let mut next = offset.saturating_add(4);
    (0..number(offset).unwrap_or(0)).take(MAX_ENTRIES).map_while(move |_| {
        let size = number(next)?;
        let frame = file_range(bytes, next + 4, size.into())?;
        next = frame.end as u64;
        Some(frame)
    })
}

/// The codec of one zstd frame.
struct Frame {
    inflated_size: u64,
}

impl Codec for Frame {
    fn decode(
        &self,
        encoded: Reading,
        allowance: &mut Allowance,
        visitor: &mut dyn Visitor,
    ) -> Result<(), Fault> {
        let visit = |plain: Vec<u8>, inner: &mut Allowance| visitor.visit(&plain, inner);
        Ok(allowance.inflate(Method::Zstd, encoded.bytes, self.inflated_size, visit)?)
    }
}
