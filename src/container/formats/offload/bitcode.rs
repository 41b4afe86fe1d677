//! LLVM bitcode that holds linked device code, as a HIP object does with `-flto`.
//!
//! The bundle is a constant array there. Bitcode is a stream of bits, in which such an array has 8
//! bits for each byte but can start at any bit. So the search for embedded code is made once for each
//! of the 8 ways to cut the stream into bytes.

use memchr::memmem;

use super::embedded;
use super::signature::SIGNATURES;
use crate::container::format::{Codec, Format, Listing, Part, Reading, Storage, Visitor};
use crate::container::formats::entries;
use crate::container::place::{Name, Step};
use crate::container::surroundings::Compression;
use crate::diagnostic::Fault;
use crate::resources::allowance::Allowance;
use crate::resources::compression::{InflateError, buffer};

/// No header of a compressed bundle is longer.
const LONGEST_HEADER: usize = 32;

pub(in crate::container) fn is_bitcode(start: &[u8]) -> bool {
    embedded::intermediate_form(start) == Some(embedded::BITCODE)
}

pub(in crate::container) struct Bitcode;

impl Format for Bitcode {
    fn noun(&self, _: &[u8]) -> &'static str {
        embedded::BITCODE
    }

    fn list(&self, from: Reading, listing: &mut Listing) -> Result<(), Fault> {
        let parts = &mut listing.parts;
        embedded::search_around(from, parts)?;
        for shift in (1..8).map(Shift) {
            parts.extend(shifted_parts(from, shift)?);
        }
        entries::check_count(parts.len() as u64, "embedded objects")
            .inspect_err(|_| parts.clear())?;
        parts.sort_by_key(|part| part.range.start);
        for (index, part) in parts.iter_mut().enumerate() {
            part.step = Some(Step::new(Name::Embedded(index + 1)));
        }
        Ok(())
    }
}

fn shifted_parts(from: Reading, shift: Shift) -> Result<Vec<Part>, Fault> {
    let magics = SIGNATURES.iter().filter_map(|signature| shift.find(signature.magic, from.bytes));
    let Some(start) = magics.min() else { return Ok(Vec::new()) };
    let rest = &from.bytes[start..];
    from.meter.check(rest.len() as u64)?;
    from.meter.spend(rest.len() as u64)?;
    let aligned = shift.aligned(rest).inspect_err(|&error| from.meter.record(error))?;

    let mut found = Vec::new();
    embedded::search_around(Reading { bytes: &aligned, watcher: &(), ..from }, &mut found)?;
    let mut parts = Vec::new();
    for part in found {
        // Its last bits are in one more byte.
        let range = start + part.range.start..start + part.range.end + 1;
        let storage = Storage::Encoded(Box::new(Shifted { shift, inner: part.storage }));
        parts.push(Part { range, storage, ..part });
    }
    Ok(parts)
}

/// Each byte of an array starts at this bit of a byte of the file, counted from the lowest.
#[derive(Clone, Copy)]
struct Shift(u8);

impl Shift {
    /// Gives one byte fewer than it takes.
    fn bytes(self, stream: &[u8]) -> impl Iterator<Item = u8> {
        stream.windows(2).map(move |two| two[0] >> self.0 | two[1] << (8 - self.0))
    }

    fn aligned(self, stream: &[u8]) -> Result<Vec<u8>, InflateError> {
        let mut aligned = buffer(stream.len())?;
        aligned.extend(self.bytes(stream));
        Ok(aligned)
    }

    /// Finds the byte of the stream in which a magic number first starts.
    fn find(self, magic: &[u8], stream: &[u8]) -> Option<usize> {
        // All of the stream's bytes that it touches are known, but for the first and the last.
        let known = Vec::from_iter(Self(8 - self.0).bytes(magic));
        let mut starts = memmem::find_iter(stream.get(1..)?, &known);
        starts
            .find(|&start| self.bytes(&stream[start..]).take(magic.len()).eq(magic.iter().copied()))
    }
}

/// Something whose bytes do not start on those of the file.
struct Shifted {
    shift: Shift,
    /// How it is stored once it has been aligned.
    inner: Storage,
}

impl Codec for Shifted {
    fn decode(
        &self,
        encoded: Reading,
        allowance: &mut Allowance,
        visitor: &mut dyn Visitor,
    ) -> Result<(), Fault> {
        allowance.hold(encoded.bytes.len() as u64, |_, allowance| {
            let aligned = self.shift.aligned(encoded.bytes)?;
            let Storage::Encoded(codec) = &self.inner else {
                visitor.visit(&aligned, allowance);
                return Ok(Ok(()));
            };
            let reading = Reading { bytes: &aligned, meter: allowance.meter(), ..encoded };
            Ok(codec.decode(reading, allowance, visitor))
        })?
    }

    fn compression(&self, encoded: &[u8]) -> Option<Compression> {
        let Storage::Encoded(codec) = &self.inner else { return None };
        codec.compression(&Vec::from_iter(self.shift.bytes(encoded).take(LONGEST_HEADER)))
    }
}
