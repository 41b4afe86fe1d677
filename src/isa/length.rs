//! How many 32-bit words an instruction has, from gfx8 to gfx12.5.

use crate::abi::Isa;

pub(super) const LITERAL_32: u32 = 255;
pub(super) const LITERAL_64: u32 = 254;

/// Bits `low` up to and including `high`, as the ISA manuals number them.
pub(super) fn bits(word: u32, high: u32, low: u32) -> u32 {
    word >> low & u32::MAX >> (31 - (high - low))
}

/// `None` for an encoding that the GPU does not have.
pub(super) fn words(isa: Isa, first: u32, second: u32) -> Option<usize> {
    use Isa::*;
    let literal = |operand: u32| match operand {
        LITERAL_32 => 1,
        LITERAL_64 if isa == Gfx12_5 => 2,
        _ => 0,
    };
    // A vector instruction's first source can also announce a word of SDWA or DPP.
    let extension = |operand: u32| match operand {
        249 if isa <= Gfx10 => 1,
        233 | 234 if isa >= Gfx10 => 1,
        250 => 1,
        _ => literal(operand),
    };
    let scalar_sources = literal(bits(first, 7, 0)).max(literal(bits(first, 15, 8)));
    let three_sources = extension(bits(second, 8, 0))
        .max(literal(bits(second, 17, 9)))
        .max(literal(bits(second, 26, 18)));
    Some(match (first >> 26, isa) {
        // VOP1, VOP2 and VOPC. The multiply-adds with a constant always have a literal.
        (0x00..=0x1f, _) => match (bits(first, 30, 25), isa) {
            (0x17 | 0x18 | 0x24 | 0x25, Gfx8) | (0x20 | 0x21, Gfx10) => 2,
            (0x2c | 0x2d | 0x37 | 0x38, Gfx10 | Gfx11 | Gfx12 | Gfx12_5) => 2,
            (0x23 | 0x24, Gfx12_5) => 3,
            _ => 1 + extension(bits(first, 8, 0)),
        },
        // SOP2, SOPK, SOP1, SOPC and SOPP.
        (0x20..=0x2f, _) => match (bits(first, 29, 23), isa) {
            (0x45 | 0x46, Gfx11 | Gfx12 | Gfx12_5) => 2,
            (0x74, Gfx8) | (0x75, Gfx10) | (0x73, Gfx11 | Gfx12 | Gfx12_5) => 2,
            (0x60..=0x7c | 0x7f, _) => 1,
            (0x7d, _) => 1 + literal(bits(first, 7, 0)),
            _ => 1 + scalar_sources,
        },
        // A literal where none may be: in VOP3 before gfx10, as a buffer's offset, and of 64 bits in VOPD.
        (0x34, Gfx8) if [0, 9, 18].iter().any(|shift| second >> shift & 0x1ff == LITERAL_32) => {
            return None;
        }
        (0x38 | 0x3a, Gfx8 | Gfx10 | Gfx11) if second >> 24 == LITERAL_32 => return None,
        (0x32, Gfx12_5) if [first, second].iter().any(|word| word & 0x1ff == LITERAL_64) => {
            return None;
        }
        // SMEM, EXP, VOP3, DS, FLAT, MUBUF, MTBUF and MIMG; then VINTRP.
        (0x30 | 0x31 | 0x34 | 0x36 | 0x37 | 0x38 | 0x3a | 0x3c, Gfx8) => 2,
        (0x35, Gfx8) | (0x32, Gfx10) => 1,
        (_, Gfx6 | Gfx8 | Gfx13) => return None,
        // VOPD, in which opcodes 1 and 2 are the multiply-adds with a constant.
        (0x32, _) => {
            let has_constant =
                [bits(first, 25, 22), bits(first, 21, 17)].iter().any(|op| matches!(op, 1 | 2));
            2 + usize::from(
                has_constant || [first, second].iter().any(|&word| bits(word, 8, 0) == LITERAL_32),
            )
        }
        // VOP3P, VINTERP, LDSDIR and VOPD3.
        (0x33, _) => match bits(first, 25, 24) {
            0 => 2 + three_sources,
            1 => 2,
            2 => 1,
            _ => 3,
        },
        (0x35, _) => 2 + three_sources,
        // DS, SMEM and EXP; FLAT, MUBUF and MTBUF; MIMG with its words of further addresses.
        (0x36 | 0x3d | 0x3e, _) | (0x37 | 0x38 | 0x3a, Gfx10 | Gfx11) => 2,
        (0x3c, Gfx10) => 2 + bits(first, 2, 1) as usize,
        (0x3c, Gfx11) => 2 + bits(first, 0, 0) as usize,
        // VBUFFER, VIMAGE, VSAMPLE and VFLAT.
        (0x31 | 0x34 | 0x39 | 0x3b, Gfx12 | Gfx12_5) => 3,
        _ => return None,
    })
}
