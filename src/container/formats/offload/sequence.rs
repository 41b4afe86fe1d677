//! Bundles or offload binaries one after another, with zeros between them. A linker makes such a
//! sequence from the sections of its inputs, and a file with one bundle is a sequence of one.

use super::offload_binary;
use super::signature::{InSequence, MakePart, SIGNATURES};
use crate::bytes::pieces::Pieces;
use crate::container::format::{Content, Format, Listing, Part, Reading, Rebuild, SizeLimit};
use crate::container::formats::package::compressed_file::CompressedFile;
use crate::container::formats::{entries, splice};
use crate::container::place::Name;
use crate::diagnostic::{Fault, Result, fault};
use crate::resources::budget::Meter;

/// The part of a sequence that some bytes start with, as the table of signatures has it.
fn signature_at(start: &[u8]) -> Option<(&'static InSequence, MakePart)> {
    for signature in &SIGNATURES {
        if let Some(in_sequence) = &signature.in_sequence
            && (in_sequence.starts)(start)
        {
            return Some((in_sequence, signature.part));
        }
    }
    None
}

pub(in crate::container) fn is_sequence(start: &[u8]) -> bool {
    signature_at(start).is_some()
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::container) enum Sequence {
    Bundles,
    /// The images of DPC++, each of which may also be a bare zstd frame around a bundle.
    SyclImages,
}

pub(in crate::container) fn is_zstd_frame(start: &[u8]) -> bool {
    start.starts_with(&zstd::zstd_safe::MAGICNUMBER.to_le_bytes())
}

impl Sequence {
    /// The part that starts at an offset. `number` counts from 1.
    fn part_at(
        self,
        bytes: &[u8],
        start: usize,
        number: usize,
        meter: Meter,
    ) -> Result<Part, Fault> {
        let rest = &bytes[start..];
        if self == Self::SyclImages && is_zstd_frame(rest) {
            let name = Name::Image(number);
            let Ok(len) = zstd::zstd_safe::find_frame_compressed_size(rest) else {
                return Err(fault!(
                    ContainerDamaged,
                    "{name}: the compressed data is truncated or corrupt"
                ));
            };
            return Ok(Part::new(start..start + len, name, Content::Container(&CompressedFile)));
        }
        let Some((kind, make_part)) = signature_at(rest) else {
            return Err(fault!(
                ContainerDamaged,
                "the bytes at offset {start:#x} belong to no bundle"
            ));
        };
        let name = (kind.name)(number);
        match (kind.len)(rest, meter) {
            Ok(len) => Ok(make_part(start..start + len, name)),
            Err(fault) => Err(Fault { message: format!("{name}: {}", fault.message), ..fault }),
        }
    }
}

impl Format for Sequence {
    fn noun(&self, bytes: &[u8]) -> &'static str {
        signature_at(bytes).map_or("an empty section", |(kind, _)| kind.format.noun(bytes))
    }

    fn list(&self, from: Reading, listing: &mut Listing) -> Result<(), Fault> {
        let mut end = 0;
        while let Some(zeros) = from.bytes[end..].iter().position(|&byte| byte != 0) {
            let number = entries::check_count(listing.parts.len() as u64 + 1, "bundles")
                .inspect_err(|_| listing.parts.clear())?;
            let part = self.part_at(from.bytes, end + zeros, number, from.meter)?;
            from.watcher.passed(part.range.end - end);
            end = part.range.end;
            listing.parts.push(part);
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
        let is_dense = old.size_limit == SizeLimit::Any && old.parts.iter().any(is_image);
        let most = if is_dense { offload_binary::ALIGN } else { usize::MAX };
        let align = splice::alignment(old.parts).min(most);
        Ok(splice::parts(old, align))
    }
}
