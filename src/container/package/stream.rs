//! A file that is compressed as a whole, with gzip, xz or zstd.

use std::io::{self, Read};

use liblzma::bufread::XzDecoder;
use liblzma::stream as xz;

use zstd::zstd_safe::zstd_sys::ZSTD_ErrorCode::ZSTD_error_frameParameter_windowTooLarge;

use super::{tar, tar_stream};
use crate::bytes::budget::{Allowance, Meter};
use crate::bytes::compression::InflateError;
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
            // The second pattern is a skippable frame, which pzstd starts with.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }

    pub fn reader<'a>(self, data: &'a [u8], meter: Meter<'a>) -> io::Result<Decoder<'a>> {
        // 128 MiB is the decoders' own default, which covers every preset.
        let window = meter.limit().max(128 << 20);
        let reader: Box<dyn Read> = match self {
            Self::Gzip => Box::new(Gzip::new(meter.inflaters(), data)?),
            Self::Xz => {
                let stream = xz::Stream::new_stream_decoder(window, xz::CONCATENATED)?;
                Box::new(XzDecoder::new_stream(data, stream))
            }
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(data)?;
                decoder.window_log_max(window.ilog2().min(31))?;
                Box::new(decoder)
            }
        };
        Ok(Decoder { reader, meter })
    }
}

/// Reads compressed data, and tells a decoder that lacks memory from data that is corrupt.
pub(super) struct Decoder<'a> {
    reader: Box<dyn Read + 'a>,
    meter: Meter<'a>,
}

impl Read for Decoder<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let error = match self.reader.read(buffer) {
            Ok(read) => return Ok(read),
            Err(error) => error,
        };
        let of_xz = error.get_ref().and_then(|cause| cause.downcast_ref::<xz::Error>());
        let of_zstd = error.get_ref().and_then(|cause| cause.downcast_ref::<zstd::Error>());
        if of_xz == Some(&xz::Error::Mem) || error.kind() == io::ErrorKind::OutOfMemory {
            self.meter.record(InflateError::NoMemory { size: None });
        } else if of_xz == Some(&xz::Error::MemLimit)
            || of_zstd.is_some_and(|cause| cause.is(ZSTD_error_frameParameter_windowTooLarge))
        {
            let limit = self.meter.limit();
            let text =
                format!("its decoder needs more memory than the --max-inflated limit of {limit}");
            return Err(io::Error::new(io::ErrorKind::QuotaExceeded, text));
        }
        Err(error)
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
        encoded: Reading,
        allowance: &mut Allowance,
        visitor: &mut dyn Visitor,
    ) -> Result<(), Fault> {
        let open = || self.reader(encoded.bytes, encoded.meter).map_err(unread);
        let mut reader = open()?;
        let mut start = Vec::new();
        (&mut reader).take(tar::BLOCK as u64).read_to_end(&mut start).map_err(unread)?;
        let mut all = start.chain(reader);
        if !tar::is_tar(&start) {
            let mut visit = |plain: &[u8], inner: &mut Allowance| visitor.visit(plain, inner);
            return allowance.hold_stream(Vec::new(), &mut all, &mut visit)?.map_err(unread);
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

pub(super) fn unread(error: io::Error) -> Fault {
    if error.kind() == io::ErrorKind::QuotaExceeded {
        return fault!(LimitExceeded, "{error}");
    }
    fault!(CodeUnread, "the compressed data is truncated or corrupt: {error}")
}
