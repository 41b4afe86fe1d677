//! Changes whole fields of headers and tables. libFuzzer's own changes fall anywhere, and so mostly
//! into code and debug information, and each inserted byte breaks all offsets after it.

use std::hash::{DefaultHasher, Hasher};
use std::ops::Range;

struct Dice(DefaultHasher);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0.write_u8(0);
        self.0.finish() as usize % bound
    }
}

/// A mutator for `libfuzzer_sys::fuzz_mutator!`.
pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut dice = Dice(DefaultHasher::new());
    dice.0.write_u32(seed);
    if size < 64 || size > max_size || dice.below(4) == 0 {
        return libfuzzer_sys::fuzzer_mutate(data, size, max_size);
    }
    let file = &mut data[..size];
    let tables = tables(file);
    let table = tables[dice.below(tables.len())].clone();
    let width = [1, 2, 4, 8, 8][dice.below(5)];
    let at = table.start + dice.below(table.len() / width) * width;
    let old = number(file, at, width);
    // The same field of another section header, program header, symbol or relocation.
    let twin =
        (at + [64, 56, 24][dice.below(3)] * dice.below(16)).wrapping_sub(8 * 56 * dice.below(2));
    let new = match dice.below(7) {
        0 => dice.below(20),
        1 => old.wrapping_add(1 << dice.below(13)),
        2 => old.wrapping_sub(1 << dice.below(13)),
        3 => old ^ (1 << dice.below(8 * width)),
        4 => usize::MAX - dice.below(64),
        5 => size - dice.below(64),
        _ => number(file, twin, width),
    };
    file[at..at + width].copy_from_slice(&new.to_le_bytes()[..width]);
    size
}

/// Zero past the end.
fn number(file: &[u8], at: usize, width: usize) -> usize {
    let field = file.get(at..).and_then(|rest| rest.get(..width)).unwrap_or_default();
    field.iter().rfold(0, |number, &byte| number << 8 | usize::from(byte))
}

/// The start of the file, and in an ELF file its header tables and the start of each section.
fn tables(file: &[u8]) -> Vec<Range<usize>> {
    let mut tables = vec![(0, 256)];
    if file.starts_with(b"\x7fELF") {
        let (sections, count) = (number(file, 40, 8).min(file.len()), number(file, 60, 2).min(64));
        tables.extend([(number(file, 32, 8), 56 * number(file, 56, 2)); 8]);
        tables.extend([(sections, 64 * count); 16]);
        tables.extend(
            (sections..).step_by(64).take(count).map(|header| {
                (number(file, header + 24, 8), number(file, header + 32, 8).min(2048))
            }),
        );
    }
    let ranges = tables.into_iter().map(|(at, len)| at..at.saturating_add(len).min(file.len()));
    ranges.filter(|range| range.len() >= 8).collect()
}
