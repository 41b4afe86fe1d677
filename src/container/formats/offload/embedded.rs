//! Device code in ordinary data, as Mojo, IREE and ROCr itself keep it, at any alignment.
//!
//! Compilers and runtimes hold the magic numbers as mere strings, so a hit counts only if its
//! headers hold together.

use std::ops::Range;

use memchr::memmem::Finder;

use super::signature::{SIGNATURES, Signature};
use crate::container::format::{Part, Reading};
use crate::container::formats::entries;
use crate::container::place::Name;
use crate::diagnostic::{Fault, fault};

/// Each magic number is looked for in so many bytes at a time, while the processor has them cached.
const WINDOW: usize = 128 << 10;

pub(in crate::container) const BITCODE: &str = "LLVM bitcode";

/// Names the form of the bytes, if they are code that a compiler has yet to finish.
pub(in crate::container) fn intermediate_form(bytes: &[u8]) -> Option<&'static str> {
    let is_text = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    match bytes {
        [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..] => Some(BITCODE),
        [0x03, 0x02, 0x23, 0x07, ..] => Some("SPIR-V"),
        _ => bytes.iter().take(64).all(is_text).then_some("text"),
    }
}

pub(in crate::container) fn is_embedded(part: &Part) -> bool {
    matches!(part.step.as_ref().map(|step| &step.name), Some(Name::Embedded(_)))
}

/// Adds what lies between the sorted `parts`, and keeps them sorted.
pub(in crate::container) fn search_around(
    from: Reading,
    parts: &mut Vec<Part>,
) -> Result<(), Fault> {
    let starts = [0].into_iter().chain(parts.iter().map(|part| part.range.end));
    let ends = parts.iter().map(|part| part.range.start).chain([from.bytes.len()]);
    let mut search = Search { from, hits: Vec::new(), wasted: 0 };
    let searched = starts.zip(ends).try_for_each(|(start, end)| search.run(start..end));
    parts.extend(search.hits);
    parts.sort_by_key(|part| part.range.start);
    searched
}

/// A magic number that was found, and whose headers have yet to be checked.
struct Candidate {
    at: usize,
    signature: &'static Signature,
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
        let finders = SIGNATURES.each_ref().map(|signature| Finder::new(signature.magic));
        while start < end {
            let window = start..end.min(start + WINDOW);
            let mut candidates = Vec::new();
            for (finder, signature) in finders.iter().zip(&SIGNATURES) {
                let haystack = &bytes[start..end.min(window.end + signature.magic.len() - 1)];
                for offset in finder.find_iter(haystack) {
                    candidates.push(Candidate { at: start + offset, signature });
                }
            }
            candidates.sort_unstable_by_key(|candidate| candidate.at);
            for Candidate { at, signature } in candidates {
                if at >= start {
                    start = at + self.consider(signature, at, &bytes[at..])?;
                }
            }
            start = start.max(window.end);
            self.from.watcher.passed(window.len());
        }
        Ok(())
    }

    /// Records a hit if its headers are sound, and returns its size. Returns 0 for a false hit.
    fn consider(&mut self, signature: &Signature, at: usize, rest: &[u8]) -> Result<usize, Fault> {
        let mut effort = 0;
        let Some(len) = (signature.len_if_sound)(rest, self.from.meter, &mut effort) else {
            self.wasted += effort;
            if self.wasted <= self.from.bytes.len() + (1 << 20) {
                return Ok(0);
            }
            let fault = fault!(
                CodeUnread,
                "the search for code met too many broken headers, and gave up at offset {at:#x}"
            );
            return Err(fault.unproven());
        };
        let count = entries::check_count(self.hits.len() as u64 + 1, "embedded objects");
        let name = Name::Embedded(count.inspect_err(|_| self.hits.clear())?);
        self.hits.push((signature.part)(at..at + len, name));
        Ok(len)
    }
}
