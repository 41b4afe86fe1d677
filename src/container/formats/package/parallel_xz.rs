//! An xz file whose blocks are decoded side by side, as `dpkg-deb` and `xz -T` write them for.
//!
//! liblzma has the threads, which end with its decoder. It decodes a block that does not tell its
//! sizes, or that is too large for the memory that it is given, on the calling thread.

use std::io::{self, Read};

use liblzma::bufread::XzDecoder;
use liblzma::stream::{self as xz, MtStreamBuilder};

use crate::resources::budget::Reserved;

pub(super) struct ParallelXz<'a> {
    data: &'a [u8],
    /// The most memory that the decoder may need for one block.
    window: u64,
    decoder: XzDecoder<&'a [u8]>,
    /// The memory of the threads. It is `None` once one thread has taken over.
    reserved: Option<Reserved<'a>>,
    delivered: u64,
}

/// The decoder for all the streams of a file, on one thread.
pub(super) fn serial(data: &[u8], window: u64) -> io::Result<XzDecoder<&[u8]>> {
    Ok(XzDecoder::new_stream(data, xz::Stream::new_stream_decoder(window, xz::CONCATENATED)?))
}

impl<'a> ParallelXz<'a> {
    pub fn new(
        data: &'a [u8],
        window: u64,
        threads: usize,
        reserved: Reserved<'a>,
    ) -> io::Result<Self> {
        let stream = MtStreamBuilder::new()
            .threads(threads as u32)
            .memlimit_threading(reserved.size())
            .memlimit_stop(window)
            .decoder()?;
        let decoder = XzDecoder::new_stream(data, stream);
        Ok(Self { data, window, decoder, reserved: Some(reserved), delivered: 0 })
    }

    /// The compressed bytes that have not been read yet.
    pub fn rest(&self) -> &'a [u8] {
        self.decoder.get_ref()
    }

    /// Starts again on one thread, and steps over what has been delivered.
    fn go_on_alone(&mut self) -> io::Result<()> {
        self.decoder = serial(self.data, self.window)?;
        self.reserved = None;
        io::copy(&mut (&mut self.decoder).take(self.delivered), &mut io::sink())?;
        Ok(())
    }
}

impl Read for ParallelXz<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.reserved.is_none() || buffer.is_empty() {
            return self.decoder.read(buffer);
        }
        match self.decoder.read(buffer) {
            // The threads read only the first stream, and nearly every file has just one.
            Ok(0) if !is_padding(self.rest()) => self.go_on_alone()?,
            Ok(read) => {
                self.delivered += read as u64;
                return Ok(read);
            }
            // The system has refused a thread or its buffers. One thread may still do.
            Err(error) if cause_of(&error) == Some(&xz::Error::Mem) => self.go_on_alone()?,
            Err(error) => return Err(error),
        }
        self.decoder.read(buffer)
    }
}

fn is_padding(rest: &[u8]) -> bool {
    rest.len().is_multiple_of(4) && rest.iter().all(|&byte| byte == 0)
}

pub(super) fn cause_of(error: &io::Error) -> Option<&xz::Error> {
    error.get_ref()?.downcast_ref()
}
