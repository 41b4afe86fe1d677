//! Deflate's decoders, which one call uses again and again.
//!
//! A decoder's 43 KB are aligned to 64 bytes, and before 2.38 glibc hardly ever reuses such a
//! block. With a new decoder for each member, a wheel of 90,000 would take 4 GB.

use std::io::{self, Read};
use std::sync::{Mutex, MutexGuard, PoisonError};

use flate2::{Crc, Decompress, FlushDecompress, Status};

/// What surrounds the deflate data.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Framing {
    /// The data has zlib's header and checksum.
    Zlib,
    Raw,
}

/// A pool of the decoders that are not in use.
#[derive(Default)]
pub(crate) struct Inflaters(Mutex<Vec<Decompress>>);

impl Inflaters {
    /// Reads the zlib stream that `data` starts with.
    pub fn zlib<'a>(&'a self, data: &'a [u8]) -> impl Read + 'a {
        self.start(data, Framing::Zlib)
    }

    /// Reads the deflate data that `data` starts with.
    pub fn raw<'a>(&'a self, data: &'a [u8]) -> Inflater<'a> {
        self.start(data, Framing::Raw)
    }

    pub(super) fn start<'a>(&'a self, data: &'a [u8], framing: Framing) -> Inflater<'a> {
        let has_zlib_header = framing == Framing::Zlib;
        let idle = self.idle().pop();
        let mut decoder = idle.unwrap_or_else(|| Decompress::new(has_zlib_header));
        decoder.reset(has_zlib_header);
        Inflater { pool: self, decoder: Some(decoder), rest: data, has_ended: false }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Decompress>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Reads one stream from the start of some data.
pub(crate) struct Inflater<'a> {
    pool: &'a Inflaters,
    /// This is an `Option` only so that `drop` can move the decoder back into the pool.
    decoder: Option<Decompress>,
    /// The data that the decoder has not read yet.
    pub rest: &'a [u8],
    has_ended: bool,
}

impl Inflater<'_> {
    /// Fills the capacity of `plain`, without the zeros that `read` would need first.
    pub fn read_into(&mut self, plain: &mut Vec<u8>) -> io::Result<()> {
        while plain.len() < plain.capacity() {
            let written = self.advance(|decoder, rest| {
                decoder.decompress_vec(rest, plain, FlushDecompress::None)
            })?;
            if written == 0 {
                break;
            }
        }
        Ok(())
    }

    /// Repeats `step` until it writes something, and returns how many bytes it wrote. That is 0
    /// only at the stream's end.
    fn advance(
        &mut self,
        mut step: impl FnMut(&mut Decompress, &[u8]) -> Result<Status, flate2::DecompressError>,
    ) -> io::Result<usize> {
        let Some(decoder) = &mut self.decoder else { return Ok(0) };
        while !self.has_ended {
            let read_before = decoder.total_in();
            let written_before = decoder.total_out();
            self.has_ended = step(decoder, self.rest)? == Status::StreamEnd;
            let read = (decoder.total_in() - read_before) as usize;
            let written = (decoder.total_out() - written_before) as usize;
            self.rest = &self.rest[read..];
            if written != 0 {
                return Ok(written);
            }
            if read == 0 && !self.has_ended {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(0)
    }
}

impl Read for Inflater<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if buffer.is_empty() {
            return Ok(0);
        }
        self.advance(|decoder, rest| decoder.decompress(rest, buffer, FlushDecompress::None))
    }
}

impl Drop for Inflater<'_> {
    fn drop(&mut self) {
        if let Some(decoder) = self.decoder.take() {
            self.pool.idle().push(decoder);
        }
    }
}

/// Reads all members of a gzip file. Like gzip itself, it accepts the zeros that fill a tape block
/// after the last one.
pub(crate) struct Gzip<'a> {
    member: Inflater<'a>,
    crc: Crc,
}

impl<'a> Gzip<'a> {
    pub fn new(inflaters: &'a Inflaters, mut data: &'a [u8]) -> io::Result<Self> {
        gzip_header::read_gz_header(&mut data)?;
        Ok(Self { member: inflaters.start(data, Framing::Raw), crc: Crc::new() })
    }

    /// The compressed bytes that have not been read yet.
    pub fn rest(&self) -> &[u8] {
        self.member.rest
    }
}

impl Read for Gzip<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = self.member.read(buffer)?;
            self.crc.update(&buffer[..read]);
            if read != 0 || buffer.is_empty() {
                return Ok(read);
            }
            let trailer = [self.crc.sum(), self.crc.amount()].map(u32::to_le_bytes);
            let Some(rest) = self.member.rest.strip_prefix(trailer.as_flattened()) else {
                return Err(io::Error::other("its checksum is wrong or missing"));
            };
            if rest.iter().all(|&byte| byte == 0) {
                return Ok(0);
            }
            *self = Self::new(self.member.pool, rest)?;
        }
    }
}
