//! A file that is compressed as a whole. It holds a tar archive, or one other file.

use std::io::Read;

use super::stream::{Compressor, not_unpacked, unread};
use super::{tar_header, tar_stream};
use crate::container::format::{Codec, Content, Format, Listing, Part, Reading, Visitor};
use crate::diagnostic::Fault;
use crate::resources::allowance::Allowance;
use crate::resources::unpack;

pub(in crate::container) fn is_compressed(start: &[u8]) -> bool {
    Compressor::of(start).is_some()
}

pub(in crate::container) struct CompressedFile;

impl Format for CompressedFile {
    fn noun(&self, _: &[u8]) -> &'static str {
        "a compressed file"
    }

    fn list(&self, from: Reading, listing: &mut Listing) -> Result<(), Fault> {
        let whole = Part::new(0..from.bytes.len(), None, Content::Anything);
        listing.parts.extend(Compressor::of(from.bytes).map(|codec| whole.encoded(codec)));
        Ok(())
    }

    fn is_package(&self) -> bool {
        true
    }
}

impl Codec for Compressor {
    fn reports_progress(&self) -> bool {
        true
    }

    fn decode(
        &self,
        encoded: Reading,
        allowance: &mut Allowance,
        visitor: &mut dyn Visitor,
    ) -> Result<(), Fault> {
        self.with_window(encoded, allowance, |encoded, allowance| {
            self.visit_contents(encoded, allowance, visitor)
        })
    }
}

impl Compressor {
    fn visit_contents(
        self,
        encoded: Reading,
        allowance: &mut Allowance,
        visitor: &mut dyn Visitor,
    ) -> Result<(), Fault> {
        let open = || self.reader(encoded).map_err(unread);
        let mut reader = open()?;
        let mut start = Vec::new();
        (&mut reader).take(tar_header::BLOCK as u64).read_to_end(&mut start).map_err(unread)?;
        let mut all = start.chain(reader);
        if !tar_header::is_tar(&start) {
            let mut visit = |file, inner: &mut Allowance| visitor.visit_file(&file, inner);
            return unpack::hold(&mut all, None, allowance, &mut visit).map_err(not_unpacked);
        }
        let links = tar_stream::visit_members(&mut all, encoded, allowance, visitor)?;
        drop(all);
        if links.is_empty() {
            return Ok(());
        }
        // A hard link comes after the bytes of its file, so those have to be inflated again.
        tar_stream::visit_links(&mut open()?, links, encoded, allowance, visitor)
    }
}
