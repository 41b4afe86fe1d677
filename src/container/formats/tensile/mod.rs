//! The indexes of Tensile, which rocBLAS, hipBLASLt and hipSPARSELt find their kernels through.
//!
//! An index is one MessagePack map, perhaps in a zlib stream. Its `solutions` each name a kernel. Its
//! `library` is a tree, in which a *placeholder* names another index that is loaded on first use.
//! In format 2, the solutions lie one after another in the bytes of `solutions_blob`.

mod parse;
mod tokens;

use std::io::{self, Read};

pub(crate) use parse::{IndexedKernel, TensileIndex};

use crate::resources::inflater::Inflaters;

/// Enough of an index's start to recognize it.
const START_LEN: u64 = 64;

/// How an index is stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::container) enum Packing {
    Plain,
    Zlib,
}

/// What a reader is told of its progress. It may stop the reader with an error.
pub(in crate::container) type OnRead<'r> = &'r mut dyn FnMut(usize) -> io::Result<()>;

/// Tells whether the bytes are an index, and how it is stored.
pub(in crate::container) fn recognize(bytes: &[u8], inflaters: &Inflaters) -> Option<Packing> {
    if starts_index(bytes) {
        return Some(Packing::Plain);
    }
    let header = u16::from_be_bytes(*bytes.first_chunk()?);
    let is_zlib = header & 0x8f00 == 0x0800 && header % 31 == 0;
    if !is_zlib {
        return None;
    }
    let mut start = Vec::new();
    let _ = inflaters.zlib(bytes).take(START_LEN).read_to_end(&mut start);
    starts_index(&start).then_some(Packing::Zlib)
}

/// Tensile writes `solutions` first, but the order of a map's keys means nothing to its reader.
pub(in crate::container) fn starts_index(start: &[u8]) -> bool {
    let [0x82..=0x8f, entries @ ..] = start else { return false };
    let entries = match entries.strip_prefix(b"\xaeformat_version") {
        Some([_, rest @ ..]) => rest,
        _ => entries,
    };
    let entries = match entries.strip_prefix(b"\xa7version") {
        Some([text @ 0xa0..=0xaf, rest @ ..]) => {
            rest.get(usize::from(text & 0xf)..).unwrap_or_default()
        }
        _ => entries,
    };
    let has_solutions =
        matches!(entries.strip_prefix(b"\xa9solutions"), Some([0x90..=0x9f | 0xdc | 0xdd, ..]));
    let has_library = match entries.strip_prefix(b"\xa7library") {
        Some([0x82..=0x8f, node @ ..]) => {
            node.starts_with(b"\xa4type") || node.starts_with(b"\xa4rows")
        }
        _ => false,
    };
    has_solutions || has_library || entries.starts_with(b"\xafsolutions_index")
}

/// Reads an index as a stream. It gives `None` for a map that turns out to be something else.
pub(in crate::container) fn read(
    bytes: &[u8],
    packing: Packing,
    inflaters: &Inflaters,
    on_read: OnRead,
) -> io::Result<Option<TensileIndex>> {
    let stream: Box<dyn Read> = match packing {
        Packing::Plain => Box::new(bytes),
        Packing::Zlib => Box::new(inflaters.zlib(bytes)),
    };
    let mut reader = Watched { stream, on_read };
    let index = parse::index(&mut reader)?;
    // A zlib stream has its checksum at its end.
    io::copy(&mut reader, &mut io::sink())?;
    Ok(index)
}

struct Watched<'w, 'r> {
    stream: Box<dyn Read + 'w>,
    on_read: OnRead<'r>,
}

impl Read for Watched<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.stream.read(buffer)?;
        (self.on_read)(read)?;
        Ok(read)
    }
}
