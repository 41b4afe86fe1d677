//! How many 32-bit words an instruction has, from gfx8 to gfx12.5.

use super::fields::{LITERAL_32, LITERAL_64, SOP1, SOPP, bits, is_dpp, is_sdwa};
use crate::abi::Isa::{self, *};

/// Tells the length from the first two words. Returns `None` for an encoding that the GPU lacks.
pub(super) fn words(isa: Isa, first: u32, second: u32) -> Option<usize> {
    if has_forbidden_literal(isa, first, second) {
        return None;
    }
    Some(match (first >> 26, isa) {
        (0x00..=0x1f, _) => vector_short_words(isa, first),
        (0x20..=0x2f, _) => scalar_words(isa, first),
        // SMEM, EXP, VOP3, DS, FLAT, MUBUF, MTBUF and MIMG.
        (0x30 | 0x31 | 0x34 | 0x36 | 0x37 | 0x38 | 0x3a | 0x3c, Gfx8) => 2,
        // VINTRP.
        (0x35, Gfx8) | (0x32, Gfx10) => 1,
        (_, Gfx6 | Gfx8 | Gfx13) => return None,
        (0x32, _) => dual_words(first, second),
        (0x33, _) => match bits(first, 25, 24) {
            0 => 2 + three_source_words(isa, second), // VOP3P.
            1 => 2,                                   // VINTERP.
            2 => 1,                                   // LDSDIR.
            _ => 3,                                   // VOPD3.
        },
        // VOP3.
        (0x35, _) => 2 + three_source_words(isa, second),
        // DS, SMEM and EXP; FLAT, MUBUF and MTBUF.
        (0x36 | 0x3d | 0x3e, _) | (0x37 | 0x38 | 0x3a, Gfx10 | Gfx11) => 2,
        // MIMG may have words with further addresses.
        (0x3c, Gfx10) => 2 + bits(first, 2, 1) as usize,
        (0x3c, Gfx11) => 2 + bits(first, 0, 0) as usize,
        // VBUFFER, VIMAGE, VSAMPLE and VFLAT.
        (0x31 | 0x34 | 0x39 | 0x3b, Gfx12 | Gfx12_5) => 3,
        _ => return None,
    })
}

fn has_forbidden_literal(isa: Isa, first: u32, second: u32) -> bool {
    match (first >> 26, isa) {
        // Before gfx10, VOP3 takes no literal.
        (0x34, Gfx8) => three_sources(second).contains(&LITERAL_32),
        // A buffer's offset cannot be a literal.
        (0x38 | 0x3a, Gfx8 | Gfx10 | Gfx11) => bits(second, 31, 24) == LITERAL_32,
        // VOPD takes no literal of 64 bits.
        (0x32, Gfx12_5) => bits(first, 8, 0) == LITERAL_64 || bits(second, 8, 0) == LITERAL_64,
        _ => false,
    }
}

/// The length of VOP1, VOP2 and VOPC.
fn vector_short_words(isa: Isa, first: u32) -> usize {
    match (bits(first, 30, 25), isa) {
        // The multiply-adds with a constant always have a literal.
        (0x17 | 0x18 | 0x24 | 0x25, Gfx8) | (0x20 | 0x21, Gfx10) => 2,
        (0x2c | 0x2d | 0x37 | 0x38, Gfx10 | Gfx11 | Gfx12 | Gfx12_5) => 2,
        (0x23 | 0x24, Gfx12_5) => 3,
        _ => 1 + first_source_words(isa, bits(first, 8, 0)),
    }
}

/// The length of SOP2, SOPK, SOP1, SOPC and SOPP.
fn scalar_words(isa: Isa, first: u32) -> usize {
    let source0 = literal_words(isa, bits(first, 7, 0));
    let source1 = literal_words(isa, bits(first, 15, 8));
    match (bits(first, 29, 23), isa) {
        // s_fmaak_f32, s_fmamk_f32 and s_setreg_imm32_b32 always have a literal.
        (0x45 | 0x46, Gfx11 | Gfx12 | Gfx12_5) => 2,
        (0x74, Gfx8) | (0x75, Gfx10) | (0x73, Gfx11 | Gfx12 | Gfx12_5) => 2,
        // The rest of SOPK, and SOPP, have no source operand.
        (0x60..SOP1 | SOPP, _) => 1,
        (SOP1, _) => 1 + source0,
        _ => 1 + source0.max(source1),
    }
}

/// The length of VOPD, whose two operations, X and Y, share one literal.
#[inline]
pub(super) fn dual_words(first: u32, second: u32) -> usize {
    // Opcodes 1 and 2 are the multiply-adds with a constant.
    let x_has_literal = matches!(bits(first, 25, 22), 1 | 2) || bits(first, 8, 0) == LITERAL_32;
    let y_has_literal = matches!(bits(first, 21, 17), 1 | 2) || bits(second, 8, 0) == LITERAL_32;
    if x_has_literal || y_has_literal { 3 } else { 2 }
}

/// The source operands in the second word of VOP3 and VOP3P.
fn three_sources(second: u32) -> [u32; 3] {
    [bits(second, 8, 0), bits(second, 17, 9), bits(second, 26, 18)]
}

/// The words that the sources of VOP3 or VOP3P add to the instruction. They share one literal.
fn three_source_words(isa: Isa, second: u32) -> usize {
    let [source0, source1, source2] = three_sources(second);
    first_source_words(isa, source0)
        .max(literal_words(isa, source1))
        .max(literal_words(isa, source2))
}

/// A vector instruction's first source can announce a word of SDWA or DPP, as well as a literal.
fn first_source_words(isa: Isa, operand: u32) -> usize {
    if is_sdwa(isa, operand) || is_dpp(isa, operand) { 1 } else { literal_words(isa, operand) }
}

fn literal_words(isa: Isa, operand: u32) -> usize {
    match operand {
        LITERAL_32 => 1,
        LITERAL_64 if isa == Gfx12_5 => 2,
        _ => 0,
    }
}
