//! zlib and zstd, on data whose size is known.

use std::fmt;
use std::io::{self, Read, Write};

use flate2::{Compress, Compression};

use super::inflater::Inflaters;
use super::pages;
use super::pieces::Pieces;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Method {
    Zlib,
    /// zlib without its header and checksum.
    Deflate,
    Zstd,
}

#[derive(Clone, Copy)]
pub(crate) enum InflateError {
    /// `held` is what the parts around it have inflated to.
    PastLimit {
        size: Option<u64>,
        held: u64,
        limit: u64,
    },
    TooMuchWork {
        limit: u64,
    },
    NoMemory {
        size: usize,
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
            Self::NoMemory { size } => write!(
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

/// With room for `size` bytes, and one more that shows whether the data goes on.
pub(crate) fn buffer(size: usize) -> Result<Vec<u8>, InflateError> {
    reused(Vec::new(), size)
}

fn reused(mut plain: Vec<u8>, size: usize) -> Result<Vec<u8>, InflateError> {
    plain.clear();
    plain.shrink_to(size.saturating_add(1));
    plain.try_reserve_exact(size.saturating_add(1)).map_err(|_| InflateError::NoMemory { size })?;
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
        self.inflate_over(Vec::new(), data, size, inflaters)
    }

    /// The same, in the memory of `old`, whose pages need not be cleared again.
    pub fn inflate_over(
        self,
        old: Vec<u8>,
        data: &[u8],
        size: usize,
        inflaters: &Inflaters,
    ) -> Result<Vec<u8>, InflateError> {
        let is_possible = match self {
            Self::Zlib | Self::Deflate => size / 1032 <= data.len(),
            Self::Zstd => match zstd::zstd_safe::get_frame_content_size(data) {
                Ok(Some(first_frame))
                    if self.stream_len(data, 0, inflaters) == Some((data.len(), 0)) =>
                {
                    first_frame == size as u64
                }
                _ => size >> 16 <= data.len(),
            },
        };
        if !is_possible {
            return Err(InflateError::WrongSize { size });
        }
        let mut plain = reused(old, size)?;
        let is_whole = pages::fill(&mut plain, |plain| match self {
            Self::Zlib | Self::Deflate => {
                let mut inflater = inflaters.start(data, self == Self::Zlib);
                inflater.read_into(plain).is_ok() && inflater.rest.is_empty()
            }
            Self::Zstd => zstd::bulk::Decompressor::new()
                .and_then(|mut d| d.decompress_to_buffer(data, plain))
                .is_ok(),
        });
        match (is_whole, plain.len().cmp(&size)) {
            (true, std::cmp::Ordering::Equal) => Ok(plain),
            (true, _) | (false, std::cmp::Ordering::Greater) => {
                Err(InflateError::WrongSize { size })
            }
            (false, _) => Err(InflateError::Corrupt),
        }
    }

    /// How many bytes of `data` one stream takes up, if it ends within `size` inflated bytes, and
    /// how many had to be inflated to tell.
    pub fn stream_len(self, data: &[u8], size: u64, inflaters: &Inflaters) -> Option<(usize, u64)> {
        match self {
            Self::Zstd => {
                zstd::zstd_safe::find_frame_compressed_size(data).ok().map(|len| (len, 0))
            }
            Self::Zlib | Self::Deflate => {
                let mut decoder = inflaters.start(data, self == Self::Zlib);
                let inflated =
                    io::copy(&mut (&mut decoder).take(size.saturating_add(1)), &mut io::sink())
                        .ok()?;
                (inflated <= size).then(|| (data.len() - decoder.rest.len(), inflated))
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
        let feed =
            |encoder: &mut dyn Write| plain.slices().try_for_each(|slice| encoder.write_all(slice));
        let out = Fallible(Vec::new());
        let Fallible(data) = match self {
            Self::Zlib | Self::Deflate => {
                let stream = Compress::new(Compression::new(level.into()), self == Self::Zlib);
                let mut encoder = flate2::write::ZlibEncoder::new_with_compress(out, stream);
                feed(&mut encoder)?;
                encoder.finish()?
            }
            Self::Zstd => {
                let mut encoder = zstd::Encoder::new(out, level.into())?;
                encoder.set_pledged_src_size(Some(plain.len() as u64))?;
                // The objects of a bundle are much alike, and lie far apart.
                encoder.long_distance_matching(true)?;
                feed(&mut encoder)?;
                encoder.finish()?
            }
        };
        Ok(data)
    }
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
    if let Some(Ok(size)) = len.checked_sub(data.len() + 8).map(u32::try_from) {
        data.put([SKIPPABLE_FRAME, size].map(u32::to_le_bytes).as_flattened());
        data.pad_to(len);
    }
}
