//! Bundles or offload binaries one after another, with zeros between them. A linker makes such a
//! row from the sections of its inputs, and a file with one bundle is a row of one.

use super::bundle::{self, Bundle};
use super::compressed::{self, CompressedBundle};
use super::format::{Content, Format, Listing, Part, Reading, Rebuild, Room, Storage};
use super::offload_binary::{self, OffloadBinary};
use super::package::stream::Stream;
use super::place::Name;
use super::{entries, splice};
use crate::bytes::budget::Allowance;
use crate::bytes::pieces::Pieces;
use crate::diagnostic::{Fault, Result, fault};

/// A kind of thing that can stand in a row.
struct Item {
    starts: fn(&[u8]) -> bool,
    /// The size of the one that some bytes start with.
    len: fn(&[u8], &Allowance) -> Result<usize, Fault>,
    name: fn(usize) -> Name,
    storage: fn() -> Storage,
    format: &'static dyn Format,
}

const ITEMS: [Item; 3] = [
    Item {
        starts: bundle::is_bundle,
        len: |bytes, _| bundle::len(bytes),
        name: Name::Bundle,
        storage: || Storage::Stored,
        format: &Bundle,
    },
    Item {
        starts: compressed::is_compressed,
        len: compressed::len,
        name: Name::Bundle,
        storage: || Storage::Encoded(Box::new(CompressedBundle)),
        format: &Bundle,
    },
    Item {
        starts: offload_binary::is_offload_binary,
        len: |bytes, _| offload_binary::len(bytes),
        name: Name::Image,
        storage: || Storage::Stored,
        format: &OffloadBinary,
    },
];

pub(super) fn is_row(start: &[u8]) -> bool {
    ITEMS.iter().any(|item| (item.starts)(start))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Row {
    Bundles,
    /// The images of DPC++, each of which may also be a bare zstd frame around a bundle.
    SyclImages,
}

const ZSTD_FRAME: Item = Item {
    starts: is_zstd_frame,
    len: |bytes, _| {
        zstd::zstd_safe::find_frame_compressed_size(bytes)
            .map_err(|_| fault!(ContainerDamaged, "the compressed data is truncated or corrupt"))
    },
    name: Name::Image,
    storage: || Storage::Stored,
    format: &Stream,
};

pub(super) fn is_zstd_frame(start: &[u8]) -> bool {
    start.starts_with(&zstd::zstd_safe::MAGICNUMBER.to_le_bytes())
}

impl Row {
    fn item_at(self, start: &[u8]) -> Option<&'static Item> {
        let frame = (self == Self::SyclImages).then_some(&ZSTD_FRAME);
        ITEMS.iter().chain(frame).find(|item| (item.starts)(start))
    }
}

impl Format for Row {
    fn noun(&self, bytes: &[u8]) -> &'static str {
        self.item_at(bytes).map_or("an empty section", |item| item.format.noun(bytes))
    }

    fn list(&self, from: Reading, listing: &mut Listing) -> Result<(), Fault> {
        let (mut end, parts) = (0, &mut listing.parts);
        while let Some(zeros) = from.bytes[end..].iter().position(|&byte| byte != 0) {
            let (start, rest) = (end + zeros, &from.bytes[end + zeros..]);
            let item = self.item_at(rest).ok_or_else(|| {
                fault!(ContainerDamaged, "the bytes at offset {start:#x} belong to no bundle")
            })?;
            let count = entries::check_count(parts.len() as u64 + 1, "bundles");
            let name = (item.name)(count.inspect_err(|_| parts.clear())?);
            let named =
                |fault: Fault| Fault { message: format!("{name}: {}", fault.message), ..fault };
            end = start + (item.len)(rest, from.allowance).map_err(named)?;
            let part = Part::new(start..end, name, Content::Container(item.format));
            parts.push(Part { storage: (item.storage)(), ..part });
            from.watcher.passed(end - start + zeros);
        }
        Ok(())
    }

    fn is_writable(&self, _: &Part) -> bool {
        true
    }

    fn rebuild<'a>(&self, old: Rebuild<'a, '_>) -> Result<Pieces<'a>> {
        // LLVM expects each offload binary right after the last.
        let is_image =
            |part: &Part| offload_binary::is_offload_binary(&old.bytes[part.range.clone()]);
        let is_dense = old.room == Room::Any && old.parts.iter().any(is_image);
        let most = if is_dense { offload_binary::ALIGN } else { usize::MAX };
        let align = splice::alignment(old.parts).min(most);
        Ok(splice::parts(old, align))
    }
}
