//! An operand, and the field of an instruction that names it.

use super::fields::FIRST_VGPR;
use super::instruction::Instruction;
use super::registers::{Bank, Register};
use super::shapes::Size;

/// Scalar operands from this number on are special registers and constants.
pub(crate) const SGPR_COUNT: u32 = 102;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    /// It is read, and is part of an address in memory.
    Address,
    Write,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Operand {
    pub bank: Bank,
    pub first: u32,
    pub width: u32,
    pub access: Access,
}

impl Operand {
    pub fn registers(self) -> impl Iterator<Item = Register> {
        (self.first..self.first + self.width)
            .map(move |number| Register { bank: self.bank, number })
    }

    /// It has one bit for each register.
    pub fn span(self) -> u32 {
        span_of(self.width)
    }
}

pub(super) fn span_of(width: u32) -> u32 {
    ((1_u64 << width) - 1) as u32
}

/// All bits of an instruction, from those of its first word.
#[derive(Clone, Copy)]
pub(super) struct Bits(pub u128);

impl Bits {
    #[inline]
    pub fn of(Instruction { words: [first, second, third], .. }: Instruction) -> Self {
        Self(u128::from(first) | u128::from(second) << 32 | u128::from(third) << 64)
    }

    #[inline]
    pub fn get(self, low: u32, width: u32) -> u32 {
        (self.0 >> low) as u32 & span_of(width)
    }

    pub fn has(self, bit: u32) -> bool {
        self.get(bit, 1) == 1
    }
}

/// The place of one operand in an instruction.
#[derive(Clone, Copy)]
pub(super) struct Field {
    pub low: u32,
    /// A field of 9 bits names scalars below 256, and registers of its bank from there on.
    pub bits: u32,
    /// So many low bits of the register's number are zero, and are not stored.
    pub unstored_bits: u32,
    pub size: Size,
    pub access: Access,
}

impl Field {
    pub fn new(low: u32, bits: u32, size: Size, access: Access) -> Self {
        Self { low, bits, unstored_bits: 0, size, access }
    }

    pub fn in_bank(self, bank: Bank) -> Self {
        Self { size: Size { bank, ..self.size }, ..self }
    }

    #[inline]
    pub fn operand(self, bits: Bits) -> Option<Operand> {
        let Size { mut bank, width, is_half } = self.size;
        let mut first = bits.get(self.low, self.bits) << self.unstored_bits;
        if self.bits == 9 {
            bank = if first < FIRST_VGPR { Bank::Scalar } else { bank };
            first %= FIRST_VGPR;
        }
        if is_half && bank != Bank::Scalar {
            first %= 128;
        }
        let is_register = width != 0 && (bank != Bank::Scalar || first < SGPR_COUNT);
        is_register.then_some(Operand { bank, first, width, access: self.access })
    }
}

pub(super) fn size(bank: Bank, width: u32) -> Size {
    Size { bank, width, is_half: false }
}
