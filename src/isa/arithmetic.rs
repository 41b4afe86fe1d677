//! The scalar instructions that move or add the numbers of which addresses are made.

use super::encoding::Encoding;
use super::fields::{S_ADD_I32, S_ADD_NC_U64, S_ADD_U32, S_ADDC_U32, S_SUB_U32, S_SUBB_U32, bits};
use super::instruction::{Instruction, constant, sign_extend};
use crate::abi::Isa::{self, *};

#[derive(Clone, Copy)]
pub(crate) enum Source {
    Register(u32),
    /// It is the low half, if the constant has 64 bits.
    Constant(u32),
}

impl Source {
    /// `operand` is the value of a scalar field that cannot announce a literal.
    pub fn of_field(operand: u32) -> Self {
        Self::of(operand, [0; 3])
    }

    fn of(operand: u32, words: [u32; 3]) -> Self {
        constant(operand, words).map_or(Self::Register(operand), |it| Self::Constant(it as u32))
    }
}

/// What an instruction puts into one SGPR.
#[derive(Clone, Copy)]
pub(crate) enum Formula {
    Copy(Source),
    /// It also copies the next register.
    CopyPair(Source),
    /// It leaves a carry, with which the upper half of an address can be finished.
    Sum(Source, Source),
    Difference(Source, Source),
    SumWithoutCarry(Source, Source),
    Magnitude(Source),
    /// It may finish the upper half of an address, in the register after the lower half.
    UpperHalf,
}

#[derive(Clone, Copy)]
pub(crate) struct Arithmetic {
    pub to: u32,
    pub formula: Formula,
}

impl Instruction {
    #[inline]
    pub fn arithmetic(self, isa: Isa) -> Option<Arithmetic> {
        let first = self.words[0];
        let left = Source::of(bits(first, 7, 0), self.words);
        let right = Source::of(bits(first, 15, 8), self.words);
        let encoding = Encoding::of(isa, first);
        let formula = match (encoding, encoding.opcode(isa, first) as u32, isa) {
            // s_movk_i32.
            (Encoding::Sopk, 0, _) => {
                Formula::Copy(Source::Constant(sign_extend(bits(first, 15, 0), 16) as u32))
            }
            // s_mov_b32, s_mov_b64 and s_abs_i32.
            (Encoding::Sop1, 3, Gfx10) | (Encoding::Sop1, 0, _) => Formula::Copy(left),
            (Encoding::Sop1, 4, Gfx10) | (Encoding::Sop1, 1, _) => Formula::CopyPair(left),
            (Encoding::Sop1, 0x30, Gfx8) | (Encoding::Sop1, 0x34, Gfx10) => {
                Formula::Magnitude(left)
            }
            (Encoding::Sop1, 0x15, Gfx11 | Gfx12 | Gfx12_5) => Formula::Magnitude(left),
            // s_sext_i32_i16, which follows s_getpc_b64 on gfx12.
            (Encoding::Sop1, 0x0f, Gfx12 | Gfx12_5) => Formula::UpperHalf,
            (Encoding::Sop2, S_ADD_U32, _) => Formula::Sum(left, right),
            (Encoding::Sop2, S_ADD_NC_U64, Gfx12 | Gfx12_5) => Formula::Sum(left, right),
            (Encoding::Sop2, S_SUB_U32, _) => Formula::Difference(left, right),
            (Encoding::Sop2, S_ADD_I32, _) => Formula::SumWithoutCarry(left, right),
            (Encoding::Sop2, S_ADDC_U32 | S_SUBB_U32, _) => Formula::UpperHalf,
            // s_and_b32.
            (Encoding::Sop2, 0x0c, Gfx8) | (Encoding::Sop2, 0x0e, Gfx10) => Formula::UpperHalf,
            (Encoding::Sop2, 0x16, Gfx11 | Gfx12 | Gfx12_5) => Formula::UpperHalf,
            _ => return None,
        };
        Some(Arithmetic { to: bits(first, 22, 16), formula })
    }

    pub fn is_scalar(self, isa: Isa) -> bool {
        Encoding::of(isa, self.words[0]).is_scalar()
    }
}
