//! The SGPRs that an instruction may write. It errs towards too many.

use std::ops::Range;

use super::decode::Instruction;
use super::encoding::Encoding;
use super::length::bits;
use super::vector_registers::has_scalar_result;
use crate::abi::Isa::{self, *};

const ALL: Range<u32> = 0..128;

pub(crate) fn of(isa: Isa, instruction: Instruction) -> Range<u32> {
    let [first, second, _] = instruction.words;
    let pair = |register: u32| register & !1..(register | 1) + 1;
    match Encoding::of(isa, first) {
        // v_readfirstlane_b32, and a comparison with SDWA.
        Encoding::VectorShort => match (first >> 25, bits(first, 16, 9), bits(first, 8, 0)) {
            (0x3f, 2, _) => pair(bits(first, 24, 17)),
            (0x3e, _, 249) if bits(second, 15, 15) == 1 => pair(bits(second, 14, 8)),
            _ => 0..0,
        },
        Encoding::Scalar => match (bits(first, 29, 23), bits(first, 15, 8), isa) {
            (0x7e | 0x7f, ..) => 0..0,
            // s_movreld, whose destination depends on M0.
            (0x7d, 0x2c | 0x2d, Gfx8) | (0x7d, 0x30 | 0x31 | 0x49, Gfx10) => ALL,
            (0x7d, 0x42..=0x44, Gfx11 | Gfx12 | Gfx12_5) => ALL,
            // s_addc_u32, s_subb_u32, s_and_b32 and s_mov_b32, which finish the upper half of an address.
            (0x04 | 0x05, ..)
            | (0x0c, _, Gfx8)
            | (0x0e, _, Gfx10)
            | (0x16, _, Gfx11 | Gfx12 | Gfx12_5)
            | (0x7d, 0x03, Gfx10)
            | (0x7d, 0x00, Gfx8 | Gfx11 | Gfx12 | Gfx12_5) => {
                bits(first, 22, 16)..bits(first, 22, 16) + 1
            }
            _ => pair(bits(first, 22, 16)),
        },
        Encoding::ScalarMemory => {
            let (to, count) =
                (bits(first, 12, 6), instruction.scalar_load(isa).map_or(16, |load| load.count));
            // The hardware ignores the low bits that a wide destination must not have.
            to & !(count.next_power_of_two().min(4) - 1)..to + count
        }
        Encoding::VectorLong => {
            match (bits(first, 25, 16), isa) {
                (opcode, _) if has_scalar_result(isa, opcode) => pair(bits(first, 7, 0)),
                // Those with a carry or a flag beside their result.
                (0x119..=0x11e | 0x1e0 | 0x1e1 | 0x1e8 | 0x1e9, Gfx8)
                | (0x128..=0x12a | 0x16d | 0x16e | 0x176 | 0x177 | 0x30f | 0x310 | 0x319, Gfx10)
                | (0x120..=0x122 | 0x2fc..=0x302, Gfx11 | Gfx12 | Gfx12_5) => {
                    pair(bits(first, 14, 8))
                }
                _ => 0..0,
            }
        }
        Encoding::VectorPacked
        | Encoding::VectorDual
        | Encoding::Lds
        | Encoding::Memory
        | Encoding::Other => 0..0,
    }
}
