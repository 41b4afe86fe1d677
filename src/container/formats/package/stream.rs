//! Decoders for streams of deflate, gzip, bzip2, LZMA, xz and zstd.

use std::io::{self, Read};

use liblzma::bufread::XzDecoder;
use liblzma::stream as xz;
use zstd::zstd_safe::zstd_sys::ZSTD_ErrorCode::ZSTD_error_frameParameter_windowTooLarge;

use super::bzip2_streams::Bzip2Streams;
use super::parallel_xz::{self, ParallelXz};
use super::zstd_frames;
use crate::container::format::{MemberSink, Reading};
use crate::container::place::Name;
use crate::diagnostic::{Fault, fault};
use crate::resources::allowance::Allowance;
use crate::resources::budget::Meter;
use crate::resources::compression::InflateError;
use crate::resources::context::Watcher;
use crate::resources::inflater::{Gzip, Inflater};
use crate::resources::limits::{SMALL_WINDOW, UNCOUNTED_WINDOW};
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
    /// It has a zip archive's own header, and inflates to this size.
    LzmaInZip(u64),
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
            // The second pattern is a stream without a block.
            [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', b'Y', b'&', b'S', b'Y', ..]
            | [b'B', b'Z', b'h', b'1'..=b'9', 0x17, b'r', b'E', b'8', b'P', 0x90, ..] => {
                Some(Self::Bzip2)
            }
            _ => is_lzma(start).then_some(Self::Lzma),
        }
    }

    /// Does work while the budget holds the memory that the decoder of `from.bytes` needs. The work
    /// gets those bytes without any padding that the decoder would not take.
    pub fn with_window<'a>(
        self,
        mut from: Reading<'a>,
        allowance: &mut Allowance,
        work: impl FnOnce(Reading<'a>, &mut Allowance) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let window = match self {
            Self::Deflate | Self::Gzip | Self::Bzip2 => 0,
            Self::Lzma | Self::Xz => self.window_of_lzma(from),
            Self::LzmaInZip(size) => size.min(self.window_of_lzma(from)),
            Self::Zstd => {
                let frames = zstd_frames::survey(from);
                from.bytes = &from.bytes[..frames.len];
                frames.window
            }
        };
        // The decoder itself refuses a window that is past the limit.
        if window <= SMALL_WINDOW || window > largest_window(from.meter) {
            return work(from, allowance);
        }
        let counted = window.saturating_sub(UNCOUNTED_WINDOW);
        allowance.hold_in_part(window, counted, |inner| Ok(work(from, inner)))?
    }

    /// liblzma does not tell what a stream needs, but it refuses at once if it is given too little.
    fn window_of_lzma(self, from: Reading) -> u64 {
        // A dictionary's size is 2 or 3 times a power of two, and the decoder needs a little more.
        const DECODER: u64 = 1 << 20;
        let is_too_small = |&dictionary: &u64| {
            let first_byte = self
                .lzma_decoder(from.bytes, dictionary + DECODER)
                .and_then(|mut it| it.read(&mut [0]));
            first_byte.is_err_and(|it| parallel_xz::cause_of(&it) == Some(&xz::Error::MemLimit))
        };
        let mut sizes = (SMALL_WINDOW.ilog2() - 1..32).flat_map(|power| [2 << power, 3 << power]);
        sizes.find(|size| !is_too_small(size)).unwrap_or(u64::MAX)
    }

    /// The decoder of xz or LZMA for one thread, which may take `memory` bytes.
    fn lzma_decoder(self, data: &[u8], memory: u64) -> io::Result<XzDecoder<&[u8]>> {
        if self == Self::Xz {
            return parallel_xz::serial(data, memory);
        }
        let mut stream = xz::Stream::new_lzma_decoder(memory)?;
        let Self::LzmaInZip(size) = self else { return Ok(XzDecoder::new_stream(data, stream)) };
        // A version and a length come before the five bytes of properties, and no size after them.
        let Some(([_, _, 5, 0, properties @ ..], data)) = data.split_first_chunk::<9>() else {
            return Err(io::ErrorKind::InvalidData.into());
        };
        stream.process(
            &[&properties[..], &size.to_le_bytes()].concat(),
            &mut [0],
            xz::Action::Run,
        )?;
        Ok(XzDecoder::new_stream(data, stream))
    }

    /// Reads `from.bytes`, and tells `from.watcher` how far it has come.
    pub fn reader<'a>(self, from: Reading<'a>) -> io::Result<Decoder<'a>> {
        let Reading { bytes: data, meter, watcher, .. } = from;
        let window = largest_window(meter);
        let reader: Box<dyn Decompress> = match self {
            Self::Deflate => Box::new(meter.inflaters().raw(data)),
            Self::Gzip => Box::new(Gzip::new(meter.inflaters(), data)?),
            Self::Bzip2 => Box::new(Bzip2Streams::new(data, meter)),
            Self::Lzma | Self::LzmaInZip(_) => Box::new(self.lzma_decoder(data, window)?),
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

fn largest_window(meter: Meter) -> u64 {
    meter.limit().max(UNCOUNTED_WINDOW)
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

impl Decompress for Bzip2Streams<'_> {
    fn rest_len(&self) -> usize {
        self.rest().len()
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
