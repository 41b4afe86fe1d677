//! A file that is compressed as a whole, with gzip, xz or zstd.

use std::io::{self, Read};

use liblzma::bufread::XzDecoder;
use liblzma::stream as xz;

use super::tar;
use crate::bytes::budget::Allowance;
use crate::bytes::inflater::Gzip;
use crate::container::format::{Codec, Content, Format, Listing, Part, Reading, Visitor};
use crate::diagnostic::{Fault, fault};

#[derive(Clone, Copy)]
pub(super) enum Compressor {
    Gzip,
    Xz,
    Zstd,
}

impl Compressor {
    fn of(start: &[u8]) -> Option<Self> {
        match start {
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            // Or a skippable frame, which pzstd starts with.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }

    pub fn reader<'a>(
        self,
        data: &'a [u8],
        allowance: &Allowance<'a>,
    ) -> io::Result<Box<dyn Read + 'a>> {
        // The decoders' own default, which covers every preset.
        let window = allowance.limit().max(128 << 20);
        Ok(match self {
            Self::Gzip => Box::new(Gzip::new(allowance.inflaters(), data)?),
            Self::Xz => {
                let stream = xz::Stream::new_stream_decoder(window, xz::CONCATENATED)?;
                Box::new(XzDecoder::new_stream(data, stream))
            }
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(data)?;
                decoder.window_log_max(window.ilog2().min(31))?;
                Box::new(decoder)
            }
        })
    }
}

pub(in crate::container) fn is_stream(start: &[u8]) -> bool {
    Compressor::of(start).is_some()
}

pub(in crate::container) struct Stream;

impl Format for Stream {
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
    fn decode(
        &self,
        encoded: &[u8],
        allowance: &Allowance,
        visit: &mut Visitor,
    ) -> Result<(), Fault> {
        let mut reader = self.reader(encoded, allowance).map_err(unread)?;
        let mut start = Vec::new();
        (&mut reader).take(tar::BLOCK as u64).read_to_end(&mut start).map_err(unread)?;
        let mut all = start.chain(reader);
        if tar::is_tar(&start) {
            return tar::visit_members(&mut all, allowance, visit);
        }
        let mut visit = |plain: &[u8], inner: &Allowance| visit(None, plain, inner);
        allowance.hold_stream(Vec::new(), &mut all, &mut visit)?.map_err(unread)
    }
}

pub(super) fn unread(error: io::Error) -> Fault {
    fault!(CodeUnread, "the compressed data is truncated or corrupt: {error}")
}
