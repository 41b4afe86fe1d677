//! zlib and zstd, as compressed bundles and debug sections use them.

use std::fmt;
use std::io::{self, Read, Write};

use flate2::{Decompress, FlushDecompress, Status};

use super::pieces::Pieces;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Method {
    Zlib,
    Zstd,
}

pub(crate) enum InflateError {
    PastLimit { size: u64, limit: u64 },
    NoMemory { size: usize },
    WrongSize { size: usize },
    Corrupt,
}

impl fmt::Display for InflateError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PastLimit { size, limit } => {
                write!(f, "it inflates to {size} bytes, past the --max-inflated limit of {limit}")
            }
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

/// Refuses a size from a file before anything is allocated for it.
pub(crate) fn check_size(size: u64, limit: u64) -> Result<usize, InflateError> {
    usize::try_from(size)
        .ok()
        .filter(|_| size <= limit)
        .ok_or(InflateError::PastLimit { size, limit })
}

impl Method {
    /// Inflates all of `data`, which must give exactly `size` bytes.
    pub fn inflate(self, data: &[u8], size: u64, limit: u64) -> Result<Vec<u8>, InflateError> {
        let size = check_size(size, limit)?;
        let is_possible = match self {
            Self::Zlib => size / 1032 <= data.len(),
            Self::Zstd => match zstd::zstd_safe::get_frame_content_size(data) {
                Ok(Some(first_frame)) if self.stream_len(data, 0) == Some(data.len()) => {
                    first_frame == size as u64
                }
                _ => size >> 16 <= data.len(),
            },
        };
        if !is_possible {
            return Err(InflateError::WrongSize { size });
        }
        let mut plain = Vec::new();
        plain.try_reserve_exact(size + 1).map_err(|_| InflateError::NoMemory { size })?;
        let is_whole = match self {
            Self::Zlib => {
                let mut stream = Decompress::new(true);
                let mut status = Ok(Status::Ok);
                // One call handles at most 4 GiB.
                let mut progress = None;
                while matches!(status, Ok(Status::Ok))
                    && progress != Some((stream.total_in(), stream.total_out()))
                {
                    progress = Some((stream.total_in(), stream.total_out()));
                    status = stream.decompress_vec(
                        &data[stream.total_in() as usize..],
                        &mut plain,
                        FlushDecompress::None,
                    );
                }
                matches!(status, Ok(Status::StreamEnd)) && stream.total_in() == data.len() as u64
            }
            Self::Zstd => zstd::bulk::Decompressor::new()
                .and_then(|mut d| d.decompress_to_buffer(data, &mut plain))
                .is_ok(),
        };
        match (is_whole, plain.len().cmp(&size)) {
            (true, std::cmp::Ordering::Equal) => Ok(plain),
            (true, _) | (false, std::cmp::Ordering::Greater) => {
                Err(InflateError::WrongSize { size })
            }
            (false, _) => Err(InflateError::Corrupt),
        }
    }

    /// How many bytes of `data` one stream takes up, if it ends within `size` inflated bytes.
    pub fn stream_len(self, data: &[u8], size: u64) -> Option<usize> {
        match self {
            Self::Zstd => zstd::zstd_safe::find_frame_compressed_size(data).ok(),
            Self::Zlib => {
                let mut decoder = flate2::bufread::ZlibDecoder::new(data);
                let inflated =
                    io::copy(&mut (&mut decoder).take(size.saturating_add(1)), &mut io::sink())
                        .ok()?;
                (inflated <= size).then(|| decoder.total_in() as usize)
            }
        }
    }

    /// The levels worth trying, from clang's default to the hardest.
    pub fn levels(self) -> &'static [u8] {
        match self {
            Self::Zlib => &[6, 9],
            Self::Zstd => &[3, 9, 19, 22],
        }
    }

    pub fn deflate(self, plain: &Pieces, level: u8) -> io::Result<Vec<u8>> {
        let feed =
            |encoder: &mut dyn Write| plain.slices().try_for_each(|slice| encoder.write_all(slice));
        let out = Fallible(Vec::new());
        let Fallible(data) = match self {
            Self::Zlib => {
                let mut encoder =
                    flate2::write::ZlibEncoder::new(out, flate2::Compression::new(level.into()));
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
