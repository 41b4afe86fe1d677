//! Decoders for streams of deflate, gzip, bzip2, LZMA, xz and zstd.

use std::io::{self, Read};

use bzip2::bufread::MultiBzDecoder;
use liblzma::bufread::XzDecoder;
use liblzma::stream as xz;
use zstd::zstd_safe::zstd_sys::ZSTD_ErrorCode::ZSTD_error_frameParameter_windowTooLarge;

use super::parallel_xz::{self, ParallelXz};
use crate::container::format::{MemberSink, Reading};
use crate::container::place::Name;
use crate::diagnostic::{Fault, fault};
use crate::resources::budget::Meter;
use crate::resources::compression::InflateError;
use crate::resources::context::Watcher;
use crate::resources::inflater::{Gzip, Inflater};
use crate::resources::unpack::UnpackError;

/// What xz's threads may take. Each needs about 70 MB for the blocks of the default preset.
const MEMORY_OF_XZ_THREADS: u64 = 256 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::container) enum Compressor {
    /// It has no header, so only a zip archive's directory can name it.
    Deflate,
    Gzip,
    Bzip2,
    Lzma,
    Xz,
    Zstd,
}

impl Compressor {
    pub fn of(start: &[u8]) -> Option<Self> {
        match start {
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            // The second pattern is a skippable frame, which pzstd starts with.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', b'Y', b'&', b'S', b'Y', ..] => {
                Some(Self::Bzip2)
            }
            _ => is_lzma(start).then_some(Self::Lzma),
        }
    }

    /// Reads `from.bytes`, and tells `from.watcher` how far it has come.
    pub fn reader<'a>(self, from: Reading<'a>) -> io::Result<Decoder<'a>> {
        let Reading { bytes: data, meter, watcher, .. } = from;
        // 128 MiB is the decoders' own default, which covers every preset.
        let window = meter.limit().max(128 << 20);
        let reader: Box<dyn Decompress> = match self {
            Self::Deflate => Box::new(meter.inflaters().raw(data)),
            Self::Gzip => Box::new(Gzip::new(meter.inflaters(), data)?),
            Self::Bzip2 => Box::new(MultiBzDecoder::new(data)),
            Self::Lzma => {
                Box::new(XzDecoder::new_stream(data, xz::Stream::new_lzma_decoder(window)?))
            }
            Self::Xz => {
                let threads = from.threads.available(data.len() as u64);
                if threads > 1
                    && let Some(memory) = meter.reserve(MEMORY_OF_XZ_THREADS)
                {
                    Box::new(ParallelXz::new(data, window, threads, memory)?)
                } else {
                    Box::new(parallel_xz::serial(data, window)?)
                }
            }
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(data)?;
                decoder.window_log_max(window.ilog2().min(31))?;
                Box::new(decoder)
            }
        };
        Ok(Decoder { reader, meter, watcher, rest_len: data.len() })
    }
}

/// LZMA has no magic number, so each field of its header must be as an encoder writes it.
fn is_lzma(start: &[u8]) -> bool {
    const USUAL_PROPERTIES: u8 = 0x5d;
    const LAST_PROPERTIES: u8 = 224;
    // The range coder's first byte is always 0.
    let Some(&[properties, d0, d1, d2, d3, ref size @ .., 0]) = start.first_chunk::<14>() else {
        return false;
    };
    let dictionary = u32::from_le_bytes([d0, d1, d2, d3]);
    let is_round =
        dictionary >= 1 << 16 && matches!(dictionary >> dictionary.trailing_zeros(), 1 | 3);
    is_round
        && match u64::from_le_bytes(*size) {
            u64::MAX => properties <= LAST_PROPERTIES,
            size => properties == USUAL_PROPERTIES && (1..1 << 38).contains(&size),
        }
}

/// Gives a member of a streamed archive to the sink. `unread` makes the fault if the stream fails.
pub(super) fn add_member(
    sink: &mut dyn MemberSink,
    names: Vec<Name>,
    contents: &mut dyn Read,
    size: u64,
    unread: fn(io::Error) -> Fault,
) -> Result<(), Fault> {
    let Some(name) = names.first().cloned() else { return Ok(()) };
    sink.add(names, contents, size).map_err(|error| match error {
        UnpackError::Stream(error) => unread(error),
        UnpackError::Budget(error) => fault!(LimitExceeded, "member '{name}': {error}"),
    })
}

trait Decompress: Read {
    /// The number of compressed bytes that have not been read yet.
    fn rest_len(&self) -> usize;
}

impl Decompress for Inflater<'_> {
    fn rest_len(&self) -> usize {
        self.rest.len()
    }
}

impl Decompress for ParallelXz<'_> {
    fn rest_len(&self) -> usize {
        self.rest().len()
    }
}

impl Decompress for Gzip<'_> {
    fn rest_len(&self) -> usize {
        self.rest().len()
    }
}

impl Decompress for MultiBzDecoder<&[u8]> {
    fn rest_len(&self) -> usize {
        self.get_ref().len()
    }
}

impl Decompress for XzDecoder<&[u8]> {
    fn rest_len(&self) -> usize {
        self.get_ref().len()
    }
}

impl Decompress for zstd::Decoder<'_, &[u8]> {
    fn rest_len(&self) -> usize {
        self.get_ref().len()
    }
}

/// Reads compressed data, and tells a decoder that lacks memory from data that is corrupt.
pub(in crate::container) struct Decoder<'a> {
    reader: Box<dyn Decompress + 'a>,
    meter: Meter<'a>,
    watcher: &'a dyn Watcher,
    /// The number of compressed bytes that were left when the watcher was last told.
    rest_len: usize,
}

impl Decoder<'_> {
    /// Whether it has read all of the compressed bytes.
    pub fn is_at_end(&self) -> bool {
        self.reader.rest_len() == 0
    }

    fn report_progress(&mut self) {
        let rest_len = self.reader.rest_len();
        let consumed = self.rest_len.saturating_sub(rest_len);
        self.watcher.finished_bytes(consumed as u64);
        self.watcher.passed(consumed);
        self.rest_len = rest_len;
    }
}

impl Read for Decoder<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let error = match self.reader.read(buffer) {
            Ok(read) => {
                self.report_progress();
                return Ok(read);
            }
            Err(error) => error,
        };
        let of_xz = parallel_xz::cause_of(&error);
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

pub(super) fn not_unpacked(error: UnpackError) -> Fault {
    match error {
        UnpackError::Stream(error) => unread(error),
        UnpackError::Budget(error) => error.into(),
    }
}

pub(in crate::container) fn unread(error: io::Error) -> Fault {
    if error.kind() == io::ErrorKind::QuotaExceeded {
        return fault!(LimitExceeded, "{error}");
    }
    fault!(CodeUnread, "the compressed data is truncated or corrupt: {error}")
}
