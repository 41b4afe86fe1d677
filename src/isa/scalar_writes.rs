//! The SGPRs that an instruction may write. It errs towards too many.

use std::ops::Range;

use super::decode::Instruction;
use super::encoding::Encoding;
use super::fields::{SDWA, SOP1, SOPC, SOPP, V_READFIRSTLANE_B32, VOP1, VOPC, bits, is_set};
use super::vector_registers::has_scalar_result;
use crate::abi::Isa::{self, *};

const ALL: Range<u32> = 0..128;
const NONE: Range<u32> = 0..0;

/// A scalar memory instruction writes at most this many registers.
const WIDEST_LOAD: u32 = 16;

pub(crate) fn of(isa: Isa, instruction: Instruction) -> Range<u32> {
    let [first, second, _] = instruction.words;
    match Encoding::of(isa, first) {
        Encoding::VectorShort => vector_short(first, second),
        Encoding::VectorLong => vector_long(isa, first),
        Encoding::Scalar => scalar(isa, first),
        Encoding::ScalarMemory => scalar_memory(isa, instruction),
        Encoding::VectorPacked
        | Encoding::VectorDual
        | Encoding::Lds
        | Encoding::Memory
        | Encoding::Other => NONE,
    }
}

/// The aligned pair of registers that includes `register`.
fn pair(register: u32) -> Range<u32> {
    let even = register & !1;
    even..even + 2
}

fn vector_short(first: u32, second: u32) -> Range<u32> {
    let family = bits(first, 31, 25);
    if family == VOP1 && bits(first, 16, 9) == V_READFIRSTLANE_B32 {
        return pair(bits(first, 24, 17));
    }
    // A comparison with SDWA can name the registers for its result.
    if family == VOPC && bits(first, 8, 0) == SDWA && is_set(second, 15) {
        return pair(bits(second, 14, 8));
    }
    NONE
}

fn vector_long(isa: Isa, first: u32) -> Range<u32> {
    let opcode = bits(first, 25, 16);
    if has_scalar_result(isa, opcode) {
        return pair(bits(first, 7, 0));
    }
    match (opcode, isa) {
        // These write a carry or a flag beside their result.
        (0x119..=0x11e | 0x1e0 | 0x1e1 | 0x1e8 | 0x1e9, Gfx8)
        | (0x128..=0x12a | 0x16d | 0x16e | 0x176 | 0x177 | 0x30f | 0x310 | 0x319, Gfx10)
        | (0x120..=0x122 | 0x2fc..=0x302, Gfx11 | Gfx12 | Gfx12_5) => pair(bits(first, 14, 8)),
        _ => NONE,
    }
}

fn scalar(isa: Isa, first: u32) -> Range<u32> {
    let to = bits(first, 22, 16);
    let single = to..to + 1;
    match (bits(first, 29, 23), isa) {
        (SOPC | SOPP, _) => NONE,
        (SOP1, _) => match (bits(first, 15, 8), isa) {
            // The destination of s_movreld depends on M0.
            (0x2c | 0x2d, Gfx8) | (0x30 | 0x31 | 0x49, Gfx10) => ALL,
            (0x42..=0x44, Gfx11 | Gfx12 | Gfx12_5) => ALL,
            // s_mov_b32 may finish the upper half of an address, so it must spare the lower.
            (0x03, Gfx10) | (0x00, Gfx8 | Gfx11 | Gfx12 | Gfx12_5) => single,
            _ => pair(to),
        },
        // The same holds for s_addc_u32, s_subb_u32 and s_and_b32.
        (0x04 | 0x05, _) | (0x0c, Gfx8) | (0x0e, Gfx10) | (0x16, Gfx11 | Gfx12 | Gfx12_5) => single,
        _ => pair(to),
    }
}

fn scalar_memory(isa: Isa, instruction: Instruction) -> Range<u32> {
    let to = bits(instruction.words[0], 12, 6);
    let count = instruction.scalar_load(isa).map_or(WIDEST_LOAD, |load| load.count);
    // A wide destination must be aligned, and the hardware ignores the low bits if it is not.
    let alignment = count.next_power_of_two().min(4);
    let aligned = to & !(alignment - 1);
    aligned..to + count
}
