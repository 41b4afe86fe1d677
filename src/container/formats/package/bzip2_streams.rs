//! All the streams of a bzip2 file, of which pbzip2 writes one for each block.

use std::io::{self, Read};

use bzip2::bufread::BzDecoder;

use crate::resources::budget::Meter;

/// Each stream needs a new decoder. No real compressor writes many streams that are smaller than this.
const SMALL_STREAM: u64 = 64 << 10;
/// Such a stream counts as so many inflated bytes, which bounds their number.
const WORK_OF_SMALL_STREAM: u64 = 1 << 20;

pub(super) struct Bzip2Streams<'a> {
    stream: BzDecoder<&'a [u8]>,
    meter: Meter<'a>,
}

impl<'a> Bzip2Streams<'a> {
    pub fn new(data: &'a [u8], meter: Meter<'a>) -> Self {
        Self { stream: BzDecoder::new(data), meter }
    }

    /// The compressed bytes that have not been read yet.
    pub fn rest(&self) -> &'a [u8] {
        self.stream.get_ref()
    }
}

impl Read for Bzip2Streams<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = self.stream.read(buffer)?;
            // Zeros may fill a tape block after the last stream.
            if read != 0 || buffer.is_empty() || self.rest().iter().all(|&byte| byte == 0) {
                return Ok(read);
            }
            if self.stream.total_out() < SMALL_STREAM {
                self.meter.spend(WORK_OF_SMALL_STREAM)?;
            }
            self.stream = BzDecoder::new(self.rest());
        }
    }
}
