//! Deflate's decoders, which one call uses again and again.
//!
//! A decoder's 43 KB are aligned to 64 bytes, and before 2.38 glibc hardly ever reuses such a block.
//! With a new decoder for each member, a wheel of 90,000 would take 4 GB.

use std::io::{self, Read};
use std::sync::{Mutex, PoisonError};

use flate2::{Crc, Decompress, FlushDecompress, Status};

#[derive(Default)]
pub(crate) struct Inflaters(Mutex<Vec<Decompress>>);

impl Inflaters {
    pub fn start<'a>(&'a self, data: &'a [u8], has_zlib_header: bool) -> Inflater<'a> {
        let idle = self.0.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let mut decoder = idle.unwrap_or_else(|| Decompress::new(has_zlib_header));
        decoder.reset(has_zlib_header);
        Inflater { home: self, decoder: Some(decoder), rest: data, has_ended: false }
    }
}

/// Reads one stream from the start of some data.
pub(crate) struct Inflater<'a> {
    home: &'a Inflaters,
    /// `None` once it has gone home.
    decoder: Option<Decompress>,
    pub rest: &'a [u8],
    has_ended: bool,
}

impl Inflater<'_> {
    /// Fills the capacity of `plain`, without the zeros that `read` would need first.
    pub fn read_into(&mut self, plain: &mut Vec<u8>) -> io::Result<()> {
        while plain.len() < plain.capacity()
            && self.advance(|decoder, rest| {
                decoder.decompress_vec(rest, plain, FlushDecompress::None)
            })? != 0
        {}
        Ok(())
    }

    /// Gives the number of new plain bytes, which is 0 only at the stream's end.
    fn advance(
        &mut self,
        mut step: impl FnMut(&mut Decompress, &[u8]) -> Result<Status, flate2::DecompressError>,
    ) -> io::Result<usize> {
        while let Some(decoder) = self.decoder.as_mut().filter(|_| !self.has_ended) {
            let (read, written) = (decoder.total_in(), decoder.total_out());
            self.has_ended = step(decoder, self.rest)? == Status::StreamEnd;
            let (read, written) = (decoder.total_in() - read, decoder.total_out() - written);
            self.rest = &self.rest[read as usize..];
            match (read, written) {
                (0, 0) if !self.has_ended => return Err(io::ErrorKind::UnexpectedEof.into()),
                (_, 0) => {}
                _ => return Ok(written as usize),
            }
        }
        Ok(0)
    }
}

impl Read for Inflater<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match buffer {
            [] => Ok(0),
            _ => self
                .advance(|decoder, rest| decoder.decompress(rest, buffer, FlushDecompress::None)),
        }
    }
}

impl Drop for Inflater<'_> {
    fn drop(&mut self) {
        self.home.0.lock().unwrap_or_else(PoisonError::into_inner).extend(self.decoder.take());
    }
}

/// All members of a gzip file. Like gzip itself, it takes the zeros that fill a tape block.
pub(crate) struct Gzip<'a> {
    member: Inflater<'a>,
    crc: Crc,
}

impl<'a> Gzip<'a> {
    pub fn new(inflaters: &'a Inflaters, mut data: &'a [u8]) -> io::Result<Self> {
        gzip_header::read_gz_header(&mut data)?;
        Ok(Self { member: inflaters.start(data, false), crc: Crc::new() })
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
            match self.member.rest.strip_prefix(trailer.as_flattened()) {
                None => return Err(io::Error::other("its checksum is wrong or missing")),
                Some(rest) if rest.iter().all(|&byte| byte == 0) => return Ok(0),
                Some(rest) => *self = Self::new(self.member.home, rest)?,
            }
        }
    }
}
