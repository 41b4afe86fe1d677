//! The highest VGPR and AGPR that an instruction names, from gfx8 to gfx12.5. It errs towards too low.
//!
//! Each encoding has its register fields in fixed places, and an assembler leaves an unused one 0.
//! An operand counts as one register unless its opcode is known to have a wider one. Images,
//! exports and interpolation are not read.

use super::decode::Instruction;
use super::encoding::Encoding;
use super::length::bits;
use crate::abi::Isa::{self, *};
use crate::abi::{Agprs, Gpu};

const SDWA: u32 = 249;
const DPP: u32 = 250;
const DPP8: [u32; 2] = [233, 234];

/// One more than the highest, or 0.
#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    pub vgprs: u32,
    pub agprs: u32,
}

#[derive(Clone, Copy)]
enum Bank {
    Vgpr,
    Agpr,
}

impl Bank {
    fn agpr_if(condition: bool) -> Self {
        if condition { Self::Agpr } else { Self::Vgpr }
    }
}

impl Counts {
    fn add(&mut self, bank: Bank, first: u32, width: u32) {
        let count = match bank {
            Bank::Vgpr => &mut self.vgprs,
            Bank::Agpr => &mut self.agprs,
        };
        *count = (first + width).max(*count);
    }

    fn vgpr(&mut self, register: u32) {
        self.add(Bank::Vgpr, register, 1);
    }

    /// A field of 9 bits, whose lower half is for SGPRs and constants.
    fn source(&mut self, bank: Bank, operand: u32, width: u32) {
        if let Some(first) = operand.checked_sub(256) {
            self.add(bank, first, width);
        }
    }
}

pub(crate) fn of(gpu: &Gpu, lanes: u32, Instruction { words, .. }: Instruction) -> Counts {
    let mut counts = Counts::default();
    match Encoding::of(gpu.isa, words[0]) {
        Encoding::VectorShort => short(gpu, words, &mut counts),
        Encoding::VectorLong
            if gpu.simd.agprs != Agprs::None && is_matrix(bits(words[0], 25, 16)) =>
        {
            matrix(gpu, words, &mut counts)
        }
        Encoding::VectorLong => long(gpu.isa, words, &mut counts),
        Encoding::VectorPacked => packed(gpu.isa, lanes, words, &mut counts),
        Encoding::VectorDual => dual(words, &mut counts),
        Encoding::Lds => lds(gpu, words, &mut counts),
        Encoding::Memory => memory(gpu, words, &mut counts),
        Encoding::Scalar | Encoding::ScalarMemory | Encoding::Other => {}
    }
    counts
}

fn short(gpu: &Gpu, [first, second, _]: [u32; 3], counts: &mut Counts) {
    let (isa, family, operand) = (gpu.isa, first >> 25, bits(first, 8, 0));
    let (to, other) = (bits(first, 24, 17), bits(first, 16, 9));
    let (is_unary, is_comparison) = (family == 0x3f, family == 0x3e);
    if is_unary && other == 0x52 && gpu.simd.agprs == Agprs::AfterVgprs {
        // v_accvgpr_mov_b32.
        counts.add(Bank::Agpr, to, 1);
        return counts.source(Bank::Agpr, operand, 1);
    }
    // From gfx11 on, the top bit of a 16-bit operand picks a half of its register.
    let may_have_halves = isa >= Gfx11
        && match family {
            0x3f => matches!(other, 0x0a | 0x0b | 0x1c | 0x1f | 0x4a..),
            0x3e => matches!(to & 0x7f, 0x00..=0x0f | 0x30..=0x3f | 0x7d),
            _ => family >= 0x30,
        };
    let mut add =
        |register: u32| counts.vgpr(if may_have_halves { register & 0x7f } else { register });
    match (is_unary, other) {
        (true, opcode) if has_no_operand(isa, opcode) => return,
        // v_readfirstlane_b32 writes an SGPR.
        (true, 2) => {}
        _ if is_comparison => {}
        _ => add(to),
    }
    let is_sdwa = operand == SDWA && isa <= Gfx10;
    if !is_unary && (!is_sdwa || bits(second, 31, 31) == 0) {
        add(other);
    }
    if operand >= 256 {
        add(operand - 256);
    } else if is_dpp(isa, operand) || (is_sdwa && bits(second, 23, 23) == 0) {
        add(bits(second, 7, 0));
    }
}

/// Of VOP1: v_nop, v_pipeflush and v_clrexcp.
fn has_no_operand(isa: Isa, opcode: u32) -> bool {
    matches!(
        (opcode, isa),
        (0, _) | (0x35, Gfx8) | (0x41, Gfx10) | (0x1b, Gfx10 | Gfx11 | Gfx12 | Gfx12_5)
    )
}

fn is_dpp(isa: Isa, operand: u32) -> bool {
    operand == DPP || (isa >= Gfx10 && DPP8.contains(&operand))
}

/// Of VOP3: comparisons, reads of a lane, and the scalar transcendentals.
pub(super) fn has_scalar_result(isa: Isa, opcode: u32) -> bool {
    match isa {
        Gfx8 => matches!(opcode, ..0x100 | 0x142 | 0x289),
        _ => {
            matches!(opcode, ..0x100 | 0x182 | 0x360)
                || (isa >= Gfx12 && matches!(opcode, 0x280..=0x289))
        }
    }
}

fn long(isa: Isa, words: [u32; 3], counts: &mut Counts) {
    let opcode = bits(words[0], 25, 16);
    let unary = if isa == Gfx8 { 0x140..0x1c0 } else { 0x180..0x200 };
    let count = match (opcode, isa) {
        _ if unary.contains(&opcode) && has_no_operand(isa, opcode - unary.start) => return,
        _ if unary.contains(&opcode) => 1,
        // Interpolation, and the scales before an MFMA.
        (0x270..=0x277 | 0x3ac, Gfx8) | (0x200..=0x202 | 0x342 | 0x343 | 0x35a, Gfx10) => return,
        (0x1c0..=0x1ef | 0x1f1..=0x208 | 0x38e | 0x3a0..=0x3a2 | 0x3b0, Gfx8) => 3,
        (0x140..=0x163 | 0x16d..=0x178 | 0x340..=0x35f | 0x36d | 0x36f | 0x371..=0x373, Gfx10) => 3,
        (0x200..=0x266 | 0x2fc..=0x2ff, Gfx11 | Gfx12)
        | (0x200..=0x228 | 0x239..=0x25a, Gfx12_5) => 3,
        (0x280..=0x2fb, Gfx12 | Gfx12_5) | (0x370.., Gfx12_5) => 1,
        _ => 2,
    };
    let [result, source] = widths(isa, opcode);
    if !has_scalar_result(isa, opcode) {
        counts.add(Bank::Vgpr, bits(words[0], 7, 0), result);
    }
    sources(isa, words, count, source, counts);
}

/// Of the result and of the first source. Only the common 64-bit opcodes are known.
fn widths(isa: Isa, opcode: u32) -> [u32; 2] {
    match (opcode, isa) {
        // v_fma_f64, the other arithmetic of doubles, and the packed arithmetic of floats.
        (0x1cc | 0x280..=0x284 | 0x3b0..=0x3b3, Gfx8) | (0x14c | 0x164..=0x168, Gfx10) => [2, 2],
        (0x214, Gfx11 | Gfx12 | Gfx12_5) | (0x327..=0x32b, Gfx11) => [2, 2],
        // v_mad_u64_u32 and the shifts.
        (0x1e8 | 0x1e9 | 0x28f..=0x291, Gfx8) | (0x176 | 0x177 | 0x2ff..=0x301, Gfx10) => [2, 1],
        (0x2fe | 0x2ff | 0x33d | 0x33e, Gfx11 | Gfx12 | Gfx12_5) | (0x33c, Gfx11) => [2, 1],
        _ => [1, 1],
    }
}

fn sources(
    isa: Isa,
    [_, second, third]: [u32; 3],
    count: u32,
    first_width: u32,
    counts: &mut Counts,
) {
    for (index, width) in (0..count).zip([first_width, 1, 1]) {
        counts.source(Bank::Vgpr, second >> (9 * index) & 0x1ff, width);
    }
    if isa >= Gfx11 && is_dpp(isa, bits(second, 8, 0)) {
        counts.vgpr(bits(third, 7, 0));
    }
}

/// VOP3P from gfx10 on, with WMMA.
fn packed(isa: Isa, lanes: u32, words: [u32; 3], counts: &mut Counts) {
    let opcode = bits(words[0], 22, 16);
    let in_wave32 = match (opcode, isa) {
        // The scales before a WMMA.
        (0x35 | 0x3a, Gfx12_5) => return,
        (0x42 | 0x43, Gfx12) => 4,
        (0x40..=0x45, Gfx11) | (0x40..=0x4a, Gfx12) => 8,
        _ => 1,
    };
    counts.add(Bank::Vgpr, bits(words[0], 7, 0), (in_wave32 * 32 / lanes).max(1));
    sources(isa, words, if matches!(opcode, 0x0e | 0x20..=0x22) { 3 } else { 2 }, 1, counts);
}

fn is_matrix(opcode: u32) -> bool {
    matches!(opcode, 0x3ad | 0x3ae | 0x3b5..)
}

/// MFMA, and the moves between the two kinds of register.
fn matrix(gpu: &Gpu, [first, second, _]: [u32; 3], counts: &mut Counts) {
    let (opcode, to, from) = (bits(first, 22, 16), bits(first, 7, 0), bits(second, 8, 0));
    if let 0x58 | 0x59 = opcode {
        counts.add(Bank::agpr_if(opcode == 0x59), to, 1);
        return counts.source(Bank::agpr_if(opcode == 0x58), from, 1);
    }
    let is_gfx94 = gpu.has_architected_scratch();
    let width = match opcode {
        0x40 | 0x48 | 0x50 | 0x5d | 0x63 => 32,
        0x68 if !is_gfx94 => 32,
        0x54 | 0x66 if !is_gfx94 => 16,
        0x55 if is_gfx94 => 16,
        0x2e
        | 0x37
        | 0x38
        | 0x41
        | 0x44
        | 0x49
        | 0x4c
        | 0x51
        | 0x56
        | 0x5e
        | 0x60
        | 0x64
        | 0x68
        | 0x69
        | 0x6c
        | 0x74..=0x77
        | 0x7c.. => 16,
        0x6e => 8,
        0x6f => 2,
        _ => 4,
    };
    // The third source lies where the result does, or is the index of a sparse matrix.
    counts.add(
        Bank::agpr_if(gpu.simd.agprs == Agprs::Apart || bits(first, 15, 15) == 1),
        to,
        width,
    );
    counts.source(Bank::agpr_if(bits(second, 27, 27) == 1), from, 1);
    counts.source(Bank::agpr_if(bits(second, 28, 28) == 1), bits(second, 17, 9), 1);
}

fn dual([first, second, _]: [u32; 3], counts: &mut Counts) {
    const MOVE: u32 = 8;
    counts.vgpr(second >> 24);
    counts.vgpr(bits(second, 23, 17) << 1 | (!second >> 24 & 1));
    for (word, opcode) in [(first, bits(first, 25, 22)), (second, bits(first, 21, 17))] {
        counts.source(Bank::Vgpr, bits(word, 8, 0), 1);
        counts.vgpr(if opcode == MOVE { 0 } else { bits(word, 16, 9) });
    }
}

fn lds(gpu: &Gpu, [first, second, _]: [u32; 3], counts: &mut Counts) {
    let opcode = if gpu.isa == Gfx8 { bits(first, 24, 17) } else { bits(first, 25, 18) };
    let bank = Bank::agpr_if(gpu.simd.agprs == Agprs::AfterVgprs && bits(first, 25, 25) == 1);
    let (result, data) = match opcode {
        // Barriers of the GWS, whose data is where others have their address.
        0x98..=0x9d if gpu.isa == Gfx8 => return,
        0x37 | 0x38 | 0x76 => (2, 1),
        0xfe => (3, 1),
        0x77 | 0x78 | 0xff => (4, 1),
        0x4d..=0x4f => (1, 2),
        0xde => (1, 3),
        0xdf => (1, 4),
        _ => (1, 1),
    };
    counts.vgpr(bits(second, 7, 0));
    counts.add(bank, bits(second, 15, 8), data);
    counts.add(bank, bits(second, 23, 16), 1);
    counts.add(bank, second >> 24, result);
}

fn memory(gpu: &Gpu, [first, second, third]: [u32; 3], counts: &mut Counts) {
    let (isa, is_buffer) = (gpu.isa, matches!(first >> 26, 0x31 | 0x38));
    let (opcode, address, stored, loaded) = match (isa >= Gfx12, is_buffer) {
        (false, false) => {
            (bits(first, 24, 18), bits(second, 7, 0), bits(second, 15, 8), second >> 24)
        }
        (false, true) => (
            bits(first, 24 + u32::from(isa >= Gfx10), 18),
            bits(second, 7, 0),
            bits(second, 15, 8),
            bits(second, 15, 8),
        ),
        (true, false) => {
            (bits(first, 21, 14), bits(third, 7, 0), bits(second, 30, 23), bits(second, 7, 0))
        }
        (true, true) => {
            (bits(first, 21, 14), bits(third, 7, 0), bits(second, 7, 0), bits(second, 7, 0))
        }
    };
    let (is_load, width) = match (opcode, isa) {
        (0x0c..=0x0f, Gfx10) => (true, [1, 2, 4, 3][opcode as usize - 0x0c]),
        (0x1c..=0x1f, Gfx10) => (false, [1, 2, 4, 3][opcode as usize - 0x1c]),
        (0x14..=0x17, Gfx8 | Gfx11 | Gfx12 | Gfx12_5) => (true, opcode - 0x13),
        (0x1c..=0x1f, Gfx8) => (false, opcode - 0x1b),
        (0x1a..=0x1d, Gfx11 | Gfx12 | Gfx12_5) => (false, opcode - 0x19),
        (0x08..=0x0b, Gfx10) | (0x10..=0x13, Gfx8 | Gfx11 | Gfx12 | Gfx12_5) => (true, 1),
        (0x18..=0x1b, Gfx8 | Gfx10) | (0x18 | 0x19, Gfx11 | Gfx12 | Gfx12_5) => (false, 1),
        _ => return,
    };
    let goes_to_lds = isa <= Gfx10 && first >> (if is_buffer { 16 } else { 13 }) & 1 == 1;
    if !(goes_to_lds && is_load) {
        let bank = Bank::agpr_if(gpu.simd.agprs == Agprs::AfterVgprs && bits(second, 23, 23) == 1);
        counts.add(bank, if is_load { loaded } else { stored }, width);
    }
    let address_width = match isa {
        Gfx8 | Gfx10 if is_buffer => bits(first, 13, 12).count_ones(),
        Gfx11 if is_buffer => bits(second, 23, 22).count_ones(),
        _ if is_buffer => bits(second, 31, 30).count_ones(),
        Gfx8 => flat_address(bits(first, 15, 14), bits(second, 22, 16) != 0x7f),
        Gfx10 => flat_address(bits(first, 15, 14), !matches!(bits(second, 22, 16), 0x7d | 0x7f)),
        Gfx11 => flat_address(bits(first, 17, 16), bits(second, 22, 16) != 0x7c),
        _ => flat_address(bits(first, 25, 24), bits(first, 6, 0) != 0x7c)
            .min(if isa == Gfx12_5 && bits(first, 6, 0) != 0x7c { 1 } else { 2 }),
    };
    if address_width != 0 {
        counts.add(Bank::Vgpr, address, address_width);
    }
}

/// Whether a scratch access has a VGPR in its address depends on more than this, so none is counted.
fn flat_address(segment: u32, has_scalar_base: bool) -> u32 {
    match segment {
        0 => 2,
        2 => 2 - u32::from(has_scalar_base),
        _ => 0,
    }
}
