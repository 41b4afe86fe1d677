//! Device code in ordinary data, as Mojo, IREE and ROCr itself keep it, at any alignment.
//!
//! Compilers and runtimes hold the magic numbers as mere strings, so a hit counts only if its
//! headers hold together.

use std::ops::Range;

use memchr::memmem::Finder;
use object::{elf, pod};

use super::bundle::{self, Bundle};
use super::compressed::{self, CompressedBundle};
use super::entries;
use super::format::{Content, Format, Listing, Part, Reading};
use super::offload_binary::{self, OffloadBinary};
use super::place::Name;
use crate::bytes::budget::Allowance;
use crate::bytes::fields::LE;
use crate::code_object::elf::{Elf, FileHeader, SectionHeader};
use crate::diagnostic::{Fault, Subject, fault};

/// Each magic number is looked for in so many bytes at a time, while the processor has them cached.
const WINDOW: usize = 128 << 10;

/// 64-bit, little-endian, version 1, for AMD HSA.
const CODE_OBJECT_MAGIC: &[u8] = b"\x7fELF\x02\x01\x01\x40";

struct Quarry {
    magic: &'static [u8],
    /// The size of the one that some bytes start with. It adds the records that it read to the number.
    len: fn(&[u8], &Allowance, &mut usize) -> Option<usize>,
    part: fn(Range<usize>, Name) -> Part,
}

const QUARRIES: [Quarry; 4] = [
    Quarry {
        magic: CODE_OBJECT_MAGIC,
        len: |bytes, _, effort| object_len(bytes, effort),
        part: |range, name| Part::new(range, name, Content::Anything),
    },
    Quarry {
        magic: bundle::MAGIC,
        len: |bytes, _, effort| bundle::len_if_sound(bytes, effort),
        part: |range, name| Part::new(range, name, Content::Container(&Bundle)),
    },
    Quarry {
        magic: compressed::MAGIC,
        len: compressed::len_if_sound,
        part: |range, name| {
            Part::new(range, name, Content::Container(&Bundle)).encoded(CompressedBundle)
        },
    },
    Quarry {
        magic: offload_binary::MAGIC,
        len: |bytes, _, effort| offload_binary::len_if_sound(bytes, effort),
        part: |range, name| Part::new(range, name, Content::Container(&OffloadBinary)),
    },
];

/// A file in no format that kdbind knows.
pub(super) struct Data;

impl Format for Data {
    fn noun(&self, bytes: &[u8]) -> &'static str {
        match bytes {
            [] => "an empty file",
            _ if bytes.starts_with(b"!<thin>\n") => "a thin archive, which only names its members",
            _ if bytes.starts_with(&elf::ELFMAG) => "an ELF file that is not for AMD HSA",
            _ => intermediate_form(bytes).unwrap_or("data in another format"),
        }
    }

    fn list(&self, from: Reading, listing: &mut Listing) -> Result<(), Fault> {
        search_around(from, &mut listing.parts)
    }
}

/// What a compiler has yet to finish.
pub(super) fn intermediate_form(bytes: &[u8]) -> Option<&'static str> {
    let is_text = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    match bytes {
        [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..] => Some("LLVM bitcode"),
        [0x03, 0x02, 0x23, 0x07, ..] => Some("SPIR-V"),
        _ => bytes.iter().take(64).all(is_text).then_some("text"),
    }
}

pub(super) fn is_embedded(part: &Part) -> bool {
    matches!(part.step.as_ref().map(|step| &step.name), Some(Name::Embedded(_)))
}

/// Adds what lies between the sorted `parts`, and keeps them sorted.
pub(super) fn search_around(from: Reading, parts: &mut Vec<Part>) -> Result<(), Fault> {
    let starts = [0].into_iter().chain(parts.iter().map(|part| part.range.end));
    let ends = parts.iter().map(|part| part.range.start).chain([from.bytes.len()]);
    let mut search = Search { from, hits: Vec::new(), wasted: 0 };
    let searched = starts.zip(ends).try_for_each(|(start, end)| search.run(start..end));
    parts.extend(search.hits);
    parts.sort_by_key(|part| part.range.start);
    searched
}

struct Search<'r> {
    from: Reading<'r>,
    hits: Vec<Part>,
    /// The records that false hits have cost. Bounding them keeps the search linear.
    wasted: usize,
}

impl Search<'_> {
    fn run(&mut self, Range { mut start, end }: Range<usize>) -> Result<(), Fault> {
        let bytes = &self.from.bytes[..end];
        let finders = QUARRIES.each_ref().map(|quarry| (Finder::new(quarry.magic), quarry));
        while start < end {
            let window = start..end.min(start + WINDOW);
            let mut candidates = Vec::new();
            for (finder, quarry) in &finders {
                let haystack = &bytes[start..end.min(window.end + quarry.magic.len() - 1)];
                candidates.extend(finder.find_iter(haystack).map(|at| (start + at, *quarry)));
            }
            candidates.sort_unstable_by_key(|&(at, _)| at);
            for (at, quarry) in candidates {
                if at >= start {
                    start = at + self.consider(quarry, at, &bytes[at..])?;
                }
            }
            start = start.max(window.end);
            self.from.watcher.passed(window.len());
        }
        Ok(())
    }

    /// Gives the size of the hit, or 0.
    fn consider(&mut self, quarry: &Quarry, at: usize, rest: &[u8]) -> Result<usize, Fault> {
        let mut effort = 0;
        let Some(len) = (quarry.len)(rest, self.from.allowance, &mut effort) else {
            self.wasted += effort;
            if self.wasted <= self.from.bytes.len() + (1 << 20) {
                return Ok(0);
            }
            let fault = fault!(
                CodeUnread,
                "the search for code met too many broken headers, and gave up at offset {at:#x}"
            );
            return Err(fault.about(Subject::Bundle));
        };
        let count = entries::check_count(self.hits.len() as u64 + 1, "embedded objects");
        let name = Name::Embedded(count.inspect_err(|_| self.hits.clear())?);
        self.hits.push((quarry.part)(at..at + len, name));
        Ok(len)
    }
}

fn object_len(bytes: &[u8], effort: &mut usize) -> Option<usize> {
    let (header, _): (&FileHeader, _) = pod::from_bytes(bytes).ok()?;
    table_end(header).filter(|&end| end <= bytes.len() as u64)?;
    *effort += usize::from(header.e_phnum.get(LE)) + usize::from(header.e_shnum.get(LE));
    let elf = Elf::parse(bytes).ok()?;
    elf.section_names().filter(|names| names.kind == elf::SHT_STRTAB)?;
    let segments = elf.segments.iter().map(|segment| segment.file.end);
    elf.extents().iter().map(|(range, _)| range.end).chain(segments).max()
}

fn table_end(header: &FileHeader) -> Option<u64> {
    let size = u64::from(header.e_shnum.get(LE)) * size_of::<SectionHeader>() as u64;
    header.e_shoff.get(LE).checked_add(size)
}

/// Whether more device code was appended to the code object that the bytes start with.
pub(super) fn follows_first_object(bytes: &[u8]) -> bool {
    let end = pod::from_bytes(bytes).ok().and_then(|(header, _)| table_end(header));
    let has_magic = |rest: &[u8]| QUARRIES.iter().any(|quarry| rest.starts_with(quarry.magic));
    end.is_some_and(|end| end < bytes.len() as u64)
        && object_len(bytes, &mut 0).is_some_and(|len| {
            let zeros = bytes[len..].iter().take_while(|&&byte| byte == 0).count();
            has_magic(&bytes[len + zeros..])
        })
}
