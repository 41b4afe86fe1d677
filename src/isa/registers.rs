//! Registers, and sets of them.

use std::fmt;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Bank {
    Scalar,
    Vector,
    /// These are the AGPRs of the matrix instructions.
    Accumulator,
}

impl Bank {
    pub const ALL: [Self; 3] = [Self::Scalar, Self::Vector, Self::Accumulator];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Register {
    pub bank: Bank,
    pub number: u32,
}

impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let letter = match self.bank {
            Bank::Scalar => 's',
            Bank::Vector => 'v',
            Bank::Accumulator => 'a',
        };
        write!(f, "{letter}{}", self.number)
    }
}

/// A field names one of 256 registers, and an operand has at most 32 from there on.
const WORDS_PER_BANK: usize = 5;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct RegisterSet([[u64; WORDS_PER_BANK]; 3]);

impl RegisterSet {
    /// Adds the register `first + N` for each bit N of `span`. `first` must be below 256.
    #[inline]
    pub fn add_span(&mut self, bank: Bank, first: u32, span: u64) {
        let shifted = u128::from(span) << (first % 64);
        let words = &mut self.0[bank as usize][first as usize / 64..];
        words[0] |= shifted as u64;
        words[1] |= (shifted >> 64) as u64;
    }

    pub fn add_range(&mut self, bank: Bank, numbers: Range<u32>) {
        for number in numbers {
            self.add_span(bank, number, 1);
        }
    }

    pub fn add_all(&mut self, other: &Self) {
        for (own, other) in self.0.as_flattened_mut().iter_mut().zip(other.0.as_flattened()) {
            *own |= other;
        }
    }

    pub fn has(&self, Register { bank, number }: Register) -> bool {
        self.0[bank as usize][number as usize / 64] >> (number % 64) & 1 == 1
    }

    pub fn has_all(&self, other: &Self) -> bool {
        let mut pairs = self.0.as_flattened().iter().zip(other.0.as_flattened());
        pairs.all(|(own, other)| other & !own == 0)
    }

    /// One more than the highest number, or 0 if it has none of that bank.
    pub fn count(&self, bank: Bank) -> u32 {
        let words = &self.0[bank as usize];
        let Some(last) = words.iter().rposition(|&word| word != 0) else { return 0 };
        64 * (last as u32 + 1) - words[last].leading_zeros()
    }
}
