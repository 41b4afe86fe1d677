//! zlib and zstd, on data whose size is known.

use std::fmt;
use std::io::{self, Read, Write};

use flate2::{Compress, Compression};

use super::inflater::{Framing, Inflaters};
use super::pages;
use crate::bytes::pieces::Pieces;

// No data inflates to more than so many times its size.
const MAX_DEFLATE_RATIO: usize = 1032;
const MAX_ZSTD_RATIO: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Method {
    Zlib,
    /// zlib without its header and checksum.
    Deflate,
    Zstd,
}

#[derive(Clone, Copy)]
pub(crate) enum InflateError {
    /// `held` is the number of bytes that the enclosing parts have inflated to.
    PastLimit {
        size: Option<u64>,
        held: u64,
        limit: u64,
    },
    TooMuchWork {
        limit: u64,
    },
    /// The size is unknown if it is a decoder that has got no memory.
    NoMemory {
        size: Option<usize>,
    },
    WrongSize {
        size: usize,
    },
    Corrupt,
}

impl fmt::Display for InflateError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PastLimit { size, held, limit } => {
                f.write_str("it inflates ")?;
                if let Some(size) = size {
                    write!(f, "to {size} bytes, ")?;
                }
                if *held != 0 {
                    write!(f, "inside {held} bytes that are inflated too, and so ")?;
                }
                write!(f, "past the --max-inflated limit of {limit}")
            }
            Self::TooMuchWork { limit } => write!(
                f,
                "its parts are so many or so large that in all they pass the limit of {limit} \
                 inflated bytes, which --max-inflated raises"
            ),
            Self::NoMemory { size: None } => {
                f.write_str("its decoder's window is past the limit of this process's memory")
            }
            Self::NoMemory { size: Some(size) } => write!(
                f,
                "it inflates to {size} bytes, which is within --max-inflated but past the limit of \
                 this process's memory"
            ),
            Self::WrongSize { size } => {
                write!(f, "the data does not inflate to the {size} bytes that the header gives")
            }
            Self::Corrupt => f.write_str(
                "the compressed data is corrupt, or has other sizes than the header gives",
            ),
        }
    }
}

impl From<InflateError> for io::Error {
    fn from(error: InflateError) -> Self {
        Self::new(io::ErrorKind::QuotaExceeded, error.to_string())
    }
}

/// An empty buffer with capacity for `size` bytes, and for one more that shows whether the data
/// goes on.
pub(crate) fn buffer(size: usize) -> Result<Vec<u8>, InflateError> {
    let mut plain = Vec::new();
    plain
        .try_reserve_exact(size.saturating_add(1))
        .map_err(|_| InflateError::NoMemory { size: Some(size) })?;
    pages::prefer_huge(plain.spare_capacity_mut());
    Ok(plain)
}

impl Method {
    /// Inflates all of `data`, which must give exactly `size` bytes.
    pub fn inflate(
        self,
        data: &[u8],
        size: usize,
        inflaters: &Inflaters,
    ) -> Result<Vec<u8>, InflateError> {
        if !self.may_inflate_to(data, size) {
            return Err(InflateError::WrongSize { size });
        }
        let mut plain = buffer(size)?;
        let is_whole = self.inflate_into(&mut plain, data, inflaters);
        if !is_whole && plain.len() <= size {
            return Err(InflateError::Corrupt);
        }
        if plain.len() != size {
            return Err(InflateError::WrongSize { size });
        }
        Ok(plain)
    }

    /// Rules out a false size before any memory is reserved for it.
    pub fn may_inflate_to(self, data: &[u8], size: usize) -> bool {
        match self {
            Self::Zlib | Self::Deflate => size / MAX_DEFLATE_RATIO <= data.len(),
            Self::Zstd => match size_of_only_frame(data) {
                Some(declared) => declared == size as u64,
                None => size / MAX_ZSTD_RATIO <= data.len(),
            },
        }
    }

    /// Fills the capacity of `plain`. Returns whether that took all of `data`, without an error.
    fn inflate_into(self, plain: &mut Vec<u8>, data: &[u8], inflaters: &Inflaters) -> bool {
        match self {
            Self::Zlib | Self::Deflate => {
                let mut inflater = inflaters.start(data, self.framing());
                inflater.read_into(plain).is_ok() && inflater.rest.is_empty()
            }
            Self::Zstd => {
                let Ok(mut decompressor) = zstd::bulk::Decompressor::new() else { return false };
                decompressor.decompress_to_buffer(data, plain).is_ok()
            }
        }
    }

    fn framing(self) -> Framing {
        if self == Self::Zlib { Framing::Zlib } else { Framing::Raw }
    }

    /// Measures the stream that `data` starts with, if it ends within `size` inflated bytes.
    ///
    /// Returns how many bytes of `data` it takes up, and how many bytes had to be inflated to tell.
    pub fn stream_len(self, data: &[u8], size: u64, inflaters: &Inflaters) -> Option<(usize, u64)> {
        match self {
            Self::Zstd => {
                let len = zstd::zstd_safe::find_frame_compressed_size(data).ok()?;
                Some((len, 0))
            }
            Self::Zlib | Self::Deflate => {
                let mut inflater = inflaters.start(data, self.framing());
                let mut limited = inflater.by_ref().take(size.saturating_add(1));
                let inflated = io::copy(&mut limited, &mut io::sink()).ok()?;
                if inflated > size {
                    return None;
                }
                Some((data.len() - inflater.rest.len(), inflated))
            }
        }
    }

    /// The levels worth trying, from clang's default to the hardest.
    pub fn levels(self) -> &'static [u8] {
        match self {
            Self::Zlib | Self::Deflate => &[6, 9],
            Self::Zstd => &[3, 9, 19, 22],
        }
    }

    pub fn deflate(self, plain: &Pieces, level: u8) -> io::Result<Vec<u8>> {
        let mut feed = |out: &mut dyn Write| plain.slices().try_for_each(|it| out.write_all(it));
        self.deflate_from(plain.len(), level, &mut feed)
    }

    /// Compresses the `len` bytes that `feed` writes.
    pub fn deflate_from(
        self,
        len: usize,
        level: u8,
        feed: &mut dyn FnMut(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<Vec<u8>> {
        let out = Fallible(Vec::new());
        let Fallible(data) = match self {
            Self::Zlib | Self::Deflate => {
                let has_zlib_header = self == Self::Zlib;
                let stream = Compress::new(Compression::new(level.into()), has_zlib_header);
                let mut encoder = flate2::write::ZlibEncoder::new_with_compress(out, stream);
                feed(&mut encoder)?;
                encoder.finish()?
            }
            Self::Zstd => {
                let mut encoder = zstd::Encoder::new(out, level.into())?;
                encoder.set_pledged_src_size(Some(len as u64))?;
                // The objects of a bundle are much alike, and lie far apart.
                encoder.long_distance_matching(true)?;
                feed(&mut encoder)?;
                encoder.finish()?
            }
        };
        Ok(data)
    }
}

/// Unlike a stream, this does not copy the bytes into a window of its own.
#[cfg(feature = "cli")]
pub(crate) fn zstd_at_once(plain: &[u8], level: u8) -> io::Result<Vec<u8>> {
    use zstd::zstd_safe::CParameter;
    let mut compressor = zstd::bulk::Compressor::new(level.into())?;
    compressor.long_distance_matching(true)?;
    // The matches between objects are long, so looking at every 1,024th place finds nearly all of them.
    compressor.set_parameter(CParameter::LdmHashRateLog(10))?;
    let mut data = Vec::new();
    data.try_reserve_exact(zstd::compress_bound(plain.len()))?;
    compressor.compress_to_buffer(plain, &mut data)?;
    Ok(data)
}

/// The inflated size that zstd data declares, if it is one single frame and declares one.
fn size_of_only_frame(data: &[u8]) -> Option<u64> {
    let Ok(Some(size)) = zstd::zstd_safe::get_frame_content_size(data) else { return None };
    let frame_len = zstd::zstd_safe::find_frame_compressed_size(data).ok()?;
    (frame_len == data.len()).then_some(size)
}

/// A buffer that fails, where a `Vec` would abort, when memory runs out.
struct Fallible(Vec<u8>);

impl Write for Fallible {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.try_reserve(bytes.len())?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Lengthens zstd data to `len` bytes with a frame that every decoder skips, if one fits.
pub(crate) fn pad_zstd(data: &mut Pieces, len: usize) {
    const SKIPPABLE_FRAME: u32 = 0x184d_2a50;
    const HEADER_LEN: usize = 8;
    let Some(size) = len.checked_sub(data.len() + HEADER_LEN) else { return };
    let Ok(size) = u32::try_from(size) else { return };
    data.put(&SKIPPABLE_FRAME.to_le_bytes());
    data.put(&size.to_le_bytes());
    data.pad_to(len);
}
