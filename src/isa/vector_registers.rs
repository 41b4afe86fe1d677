//! The highest VGPR and AGPR that an instruction names, from gfx8 to gfx12.5. It errs towards too
//! low.
//!
//! Each encoding has its register fields in fixed places, and an assembler leaves an unused one 0.
//! An operand counts as one register unless its opcode is known to have a wider one. Images,
//! exports and interpolation are not read.

use super::decode::Instruction;
use super::encoding::Encoding;
use super::fields::{FIRST_VGPR, V_READFIRSTLANE_B32, VOP1, VOPC, bits, is_dpp, is_sdwa, is_set};
use crate::abi::Isa::{self, *};
use crate::abi::{Agprs, Gpu};

/// Each count is one more than the highest register that is named, or 0 if none is.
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

    /// Counts a source operand of 9 bits, unless it is an SGPR or a constant.
    fn source(&mut self, bank: Bank, operand: u32, width: u32) {
        if let Some(first) = operand.checked_sub(FIRST_VGPR) {
            self.add(bank, first, width);
        }
    }
}

pub(crate) fn of(gpu: &Gpu, lanes: u32, instruction: Instruction) -> Counts {
    let words = instruction.words;
    let mut counts = Counts::default();
    match Encoding::of(gpu.isa, words[0]) {
        Encoding::VectorShort => short(gpu, words, &mut counts),
        Encoding::VectorLong if is_matrix(gpu, words[0]) => matrix(gpu, words, &mut counts),
        Encoding::VectorLong => long(gpu.isa, words, &mut counts),
        Encoding::VectorPacked => packed(gpu.isa, lanes, words, &mut counts),
        Encoding::VectorDual => dual(words, &mut counts),
        Encoding::Lds => lds(gpu, words, &mut counts),
        Encoding::Memory => memory(gpu, words, &mut counts),
        Encoding::Scalar | Encoding::ScalarMemory | Encoding::Other => {}
    }
    counts
}

/// Counts the registers of VOP1, VOP2 and VOPC.
fn short(gpu: &Gpu, [first, second, _]: [u32; 3], counts: &mut Counts) {
    const V_ACCVGPR_MOV_B32: u32 = 0x52;
    let isa = gpu.isa;
    let family = bits(first, 31, 25);
    let to = bits(first, 24, 17);
    let source0 = bits(first, 8, 0);
    // From gfx11 on, the top bit of a 16-bit operand picks a half of its register.
    let mask = if isa >= Gfx11 && may_have_16_bit_operand(first) { 0x7f } else { 0xff };
    // The word of SDWA has a bit for each source, which makes that an SGPR.
    let has_sdwa = is_sdwa(isa, source0);

    if family == VOP1 {
        let opcode = bits(first, 16, 9);
        if opcode == V_ACCVGPR_MOV_B32 && gpu.simd.agprs == Agprs::AfterVgprs {
            counts.add(Bank::Agpr, to, 1);
            counts.source(Bank::Agpr, source0, 1);
            return;
        }
        if has_no_operand(isa, opcode) {
            return;
        }
        // v_readfirstlane_b32 writes an SGPR.
        if opcode != V_READFIRSTLANE_B32 {
            counts.vgpr(to & mask);
        }
    } else {
        if family != VOPC {
            counts.vgpr(to & mask);
        }
        let source1_is_scalar = has_sdwa && is_set(second, 31);
        if !source1_is_scalar {
            counts.vgpr(bits(first, 16, 9) & mask);
        }
    }

    if source0 >= FIRST_VGPR {
        counts.vgpr((source0 - FIRST_VGPR) & mask);
    } else if is_dpp(isa, source0) || (has_sdwa && !is_set(second, 23)) {
        // With DPP or SDWA, the first source is in the second word.
        counts.vgpr(bits(second, 7, 0) & mask);
    }
}

/// Tells by the opcodes that VOP1, VOPC and VOP2 have from gfx11 on.
fn may_have_16_bit_operand(first: u32) -> bool {
    match bits(first, 31, 25) {
        VOP1 => matches!(bits(first, 16, 9), 0x0a | 0x0b | 0x1c | 0x1f | 0x4a..),
        VOPC => matches!(bits(first, 23, 17), 0x00..=0x0f | 0x30..=0x3f | 0x7d),
        vop2_opcode => vop2_opcode >= 0x30,
    }
}

/// Whether a VOP1 opcode is v_nop, v_pipeflush or v_clrexcp.
fn has_no_operand(isa: Isa, opcode: u32) -> bool {
    matches!(
        (opcode, isa),
        (0, _) | (0x35, Gfx8) | (0x41, Gfx10) | (0x1b, Gfx10 | Gfx11 | Gfx12 | Gfx12_5)
    )
}

/// Whether a VOP3 opcode writes an SGPR, as comparisons, reads of a lane and the scalar
/// transcendentals do.
pub(super) fn has_scalar_result(isa: Isa, opcode: u32) -> bool {
    match isa {
        Gfx8 => matches!(opcode, ..0x100 | 0x142 | 0x289),
        _ => {
            matches!(opcode, ..0x100 | 0x182 | 0x360)
                || (isa >= Gfx12 && matches!(opcode, 0x280..=0x289))
        }
    }
}

/// Counts the registers of VOP3.
fn long(isa: Isa, words: [u32; 3], counts: &mut Counts) {
    let opcode = bits(words[0], 25, 16);
    let Some(source_count) = long_source_count(isa, opcode) else { return };
    let widths = long_widths(isa, opcode);
    if !has_scalar_result(isa, opcode) {
        counts.add(Bank::Vgpr, bits(words[0], 7, 0), widths.result);
    }
    sources(isa, words, source_count, widths.source, counts);
}

/// How many sources a VOP3 opcode has, or `None` if none of its operands is counted.
fn long_source_count(isa: Isa, opcode: u32) -> Option<u32> {
    // VOP3 repeats the opcodes of VOP1 in this range.
    let vop1 = if isa == Gfx8 { 0x140..0x1c0 } else { 0x180..0x200 };
    if vop1.contains(&opcode) {
        return if has_no_operand(isa, opcode - vop1.start) { None } else { Some(1) };
    }
    let count = match (opcode, isa) {
        // Interpolation, and the scales before an MFMA.
        (0x270..=0x277 | 0x3ac, Gfx8) | (0x200..=0x202 | 0x342 | 0x343 | 0x35a, Gfx10) => {
            return None;
        }
        (0x1c0..=0x1ef | 0x1f1..=0x208 | 0x38e | 0x3a0..=0x3a2 | 0x3b0, Gfx8) => 3,
        (0x140..=0x163 | 0x16d..=0x178 | 0x340..=0x35f | 0x36d | 0x36f | 0x371..=0x373, Gfx10) => 3,
        (0x200..=0x266 | 0x2fc..=0x2ff, Gfx11 | Gfx12)
        | (0x200..=0x228 | 0x239..=0x25a, Gfx12_5) => 3,
        (0x280..=0x2fb, Gfx12 | Gfx12_5) | (0x370.., Gfx12_5) => 1,
        _ => 2,
    };
    Some(count)
}

/// How many registers an instruction's result and one of its sources take up.
struct Widths {
    result: u32,
    source: u32,
}

/// The widths of the result and of the first source. Only the common 64-bit opcodes are known.
fn long_widths(isa: Isa, opcode: u32) -> Widths {
    match (opcode, isa) {
        // v_fma_f64, the other arithmetic of doubles, and the packed arithmetic of floats.
        (0x1cc | 0x280..=0x284 | 0x3b0..=0x3b3, Gfx8) | (0x14c | 0x164..=0x168, Gfx10) => {
            Widths { result: 2, source: 2 }
        }
        (0x214, Gfx11 | Gfx12 | Gfx12_5) | (0x327..=0x32b, Gfx11) => {
            Widths { result: 2, source: 2 }
        }
        // v_mad_u64_u32 and the shifts.
        (0x1e8 | 0x1e9 | 0x28f..=0x291, Gfx8) | (0x176 | 0x177 | 0x2ff..=0x301, Gfx10) => {
            Widths { result: 2, source: 1 }
        }
        (0x2fe | 0x2ff | 0x33d | 0x33e, Gfx11 | Gfx12 | Gfx12_5) | (0x33c, Gfx11) => {
            Widths { result: 2, source: 1 }
        }
        _ => Widths { result: 1, source: 1 },
    }
}

/// Counts the first `count` sources of VOP3 or VOP3P.
fn sources(
    isa: Isa,
    [_, second, third]: [u32; 3],
    count: u32,
    first_width: u32,
    counts: &mut Counts,
) {
    for index in 0..count {
        let operand = (second >> (9 * index)) & 0x1ff;
        let width = if index == 0 { first_width } else { 1 };
        counts.source(Bank::Vgpr, operand, width);
    }
    if isa >= Gfx11 && is_dpp(isa, bits(second, 8, 0)) {
        counts.vgpr(bits(third, 7, 0));
    }
}

/// Counts the registers of VOP3P, which is an encoding of its own from gfx10 on and includes WMMA.
fn packed(isa: Isa, lanes: u32, words: [u32; 3], counts: &mut Counts) {
    let opcode = bits(words[0], 22, 16);
    let width_in_wave32 = match (opcode, isa) {
        // The scales before a WMMA.
        (0x35 | 0x3a, Gfx12_5) => return,
        (0x42 | 0x43, Gfx12) => 4,
        (0x40..=0x45, Gfx11) | (0x40..=0x4a, Gfx12) => 8,
        _ => 1,
    };
    let result_width = (width_in_wave32 * 32 / lanes).max(1);
    counts.add(Bank::Vgpr, bits(words[0], 7, 0), result_width);
    let source_count = if matches!(opcode, 0x0e | 0x20..=0x22) { 3 } else { 2 };
    sources(isa, words, source_count, 1, counts);
}

fn is_matrix(gpu: &Gpu, first: u32) -> bool {
    gpu.simd.agprs != Agprs::None && matches!(bits(first, 25, 16), 0x3ad | 0x3ae | 0x3b5..)
}

/// Counts the registers of MFMA, and of the moves between VGPRs and AGPRs.
fn matrix(gpu: &Gpu, [first, second, _]: [u32; 3], counts: &mut Counts) {
    const V_ACCVGPR_READ_B32: u32 = 0x58;
    const V_ACCVGPR_WRITE_B32: u32 = 0x59;
    let to = bits(first, 7, 0);
    let source0 = bits(second, 8, 0);
    match bits(first, 22, 16) {
        V_ACCVGPR_READ_B32 => {
            counts.add(Bank::Vgpr, to, 1);
            counts.source(Bank::Agpr, source0, 1);
        }
        V_ACCVGPR_WRITE_B32 => {
            counts.add(Bank::Agpr, to, 1);
            counts.source(Bank::Vgpr, source0, 1);
        }
        opcode => {
            let result_bank = Bank::agpr_if(gpu.simd.agprs == Agprs::Apart || is_set(first, 15));
            counts.add(result_bank, to, matrix_result_width(gpu, opcode));
            // The third source lies where the result does, or is the index of a sparse matrix.
            counts.source(Bank::agpr_if(is_set(second, 27)), source0, 1);
            counts.source(Bank::agpr_if(is_set(second, 28)), bits(second, 17, 9), 1);
        }
    }
}

fn matrix_result_width(gpu: &Gpu, opcode: u32) -> u32 {
    // Among the GPUs with MFMA, only gfx940 and later have architected scratch.
    let is_gfx94 = gpu.has_architected_scratch();
    match opcode {
        0x40 | 0x48 | 0x50 | 0x5d | 0x63 => 32,
        0x68 if !is_gfx94 => 32,
        0x54 | 0x66 if !is_gfx94 => 16,
        0x55 if is_gfx94 => 16,
        0x2e | 0x37 | 0x38 | 0x41 | 0x44 | 0x49 | 0x4c | 0x51 | 0x56 | 0x5e => 16,
        0x60 | 0x64 | 0x68 | 0x69 | 0x6c | 0x74..=0x77 | 0x7c.. => 16,
        0x6e => 8,
        0x6f => 2,
        _ => 4,
    }
}

/// Counts the registers of VOPD, which holds two operations, X and Y.
fn dual([first, second, _]: [u32; 3], counts: &mut Counts) {
    let x_result = bits(second, 31, 24);
    // Y's lowest bit is not stored, since one result must be even and the other odd.
    let y_result = (bits(second, 23, 17) << 1) | (!x_result & 1);
    counts.vgpr(x_result);
    counts.vgpr(y_result);
    dual_sources(bits(first, 25, 22), first, counts);
    dual_sources(bits(first, 21, 17), second, counts);
}

fn dual_sources(opcode: u32, word: u32, counts: &mut Counts) {
    const V_DUAL_MOV_B32: u32 = 8;
    counts.source(Bank::Vgpr, bits(word, 8, 0), 1);
    if opcode != V_DUAL_MOV_B32 {
        counts.vgpr(bits(word, 16, 9));
    }
}

fn lds(gpu: &Gpu, [first, second, _]: [u32; 3], counts: &mut Counts) {
    let opcode = if gpu.isa == Gfx8 { bits(first, 24, 17) } else { bits(first, 25, 18) };
    let bank = Bank::agpr_if(gpu.simd.agprs == Agprs::AfterVgprs && is_set(first, 25));
    let widths = match opcode {
        // The barriers of the GWS have their data where others have their address.
        0x98..=0x9d if gpu.isa == Gfx8 => return,
        0x37 | 0x38 | 0x76 => Widths { result: 2, source: 1 },
        0xfe => Widths { result: 3, source: 1 },
        0x77 | 0x78 | 0xff => Widths { result: 4, source: 1 },
        0x4d..=0x4f => Widths { result: 1, source: 2 },
        0xde => Widths { result: 1, source: 3 },
        0xdf => Widths { result: 1, source: 4 },
        _ => Widths { result: 1, source: 1 },
    };
    // The second word has the address, two operands with data, and the result.
    counts.vgpr(bits(second, 7, 0));
    counts.add(bank, bits(second, 15, 8), widths.source);
    counts.add(bank, bits(second, 23, 16), 1);
    counts.add(bank, bits(second, 31, 24), widths.result);
}

/// Counts the registers of the plain loads and stores of FLAT and MUBUF.
fn memory(gpu: &Gpu, words: [u32; 3], counts: &mut Counts) {
    let [first, second, _] = words;
    let is_buffer = matches!(first >> 26, 0x31 | 0x38);
    let fields =
        if is_buffer { buffer_fields(gpu.isa, words) } else { flat_fields(gpu.isa, words) };
    let bank = Bank::agpr_if(gpu.simd.agprs == Agprs::AfterVgprs && is_set(second, 23));
    match transfer(gpu.isa, fields.opcode) {
        None => return,
        Some(Transfer::Load { .. }) if fields.loads_to_lds => {}
        Some(Transfer::Load { width }) => counts.add(bank, fields.loaded, width),
        Some(Transfer::Store { width }) => counts.add(bank, fields.stored, width),
    }
    if fields.address_width != 0 {
        counts.add(Bank::Vgpr, fields.address, fields.address_width);
    }
}

struct MemoryFields {
    opcode: u32,
    /// The first VGPR of the address.
    address: u32,
    /// How many VGPRs the address takes up, which may be none.
    address_width: u32,
    /// The first register that a store reads.
    stored: u32,
    /// The first register that a load writes.
    loaded: u32,
    /// If this is set, a load writes to the LDS and to no register.
    loads_to_lds: bool,
}

/// A buffer's address has one VGPR for each of the bits OFFEN and IDXEN that is set.
fn buffer_fields(isa: Isa, [first, second, third]: [u32; 3]) -> MemoryFields {
    if isa >= Gfx12 {
        return MemoryFields {
            opcode: bits(first, 21, 14),
            address: bits(third, 7, 0),
            address_width: bits(second, 31, 30).count_ones(),
            stored: bits(second, 7, 0),
            loaded: bits(second, 7, 0),
            loads_to_lds: false,
        };
    }
    let address_bits = if isa == Gfx11 { bits(second, 23, 22) } else { bits(first, 13, 12) };
    MemoryFields {
        opcode: if isa >= Gfx10 { bits(first, 25, 18) } else { bits(first, 24, 18) },
        address: bits(second, 7, 0),
        address_width: address_bits.count_ones(),
        stored: bits(second, 15, 8),
        loaded: bits(second, 15, 8),
        loads_to_lds: isa <= Gfx10 && is_set(first, 16),
    }
}

fn flat_fields(isa: Isa, [first, second, third]: [u32; 3]) -> MemoryFields {
    let address_width = flat_address_width(isa, first, second);
    if isa >= Gfx12 {
        return MemoryFields {
            opcode: bits(first, 21, 14),
            address: bits(third, 7, 0),
            address_width,
            stored: bits(second, 30, 23),
            loaded: bits(second, 7, 0),
            loads_to_lds: false,
        };
    }
    MemoryFields {
        opcode: bits(first, 24, 18),
        address: bits(second, 7, 0),
        address_width,
        stored: bits(second, 15, 8),
        loaded: bits(second, 31, 24),
        loads_to_lds: isa <= Gfx10 && is_set(first, 13),
    }
}

fn flat_address_width(isa: Isa, first: u32, second: u32) -> u32 {
    const FLAT: u32 = 0;
    const GLOBAL: u32 = 2;
    let segment = match isa {
        Gfx8 | Gfx10 => bits(first, 15, 14),
        Gfx11 => bits(first, 17, 16),
        _ => bits(first, 25, 24),
    };
    // Each family has its own values of the SADDR field for "no register".
    let has_scalar_base = match isa {
        Gfx8 => bits(second, 22, 16) != 0x7f,
        Gfx10 => !matches!(bits(second, 22, 16), 0x7d | 0x7f),
        Gfx11 => bits(second, 22, 16) != 0x7c,
        _ => bits(first, 6, 0) != 0x7c,
    };
    // With a base in SGPRs, the VGPR holds only an offset of 32 bits.
    match segment {
        GLOBAL if has_scalar_base => 1,
        FLAT if has_scalar_base && isa == Gfx12_5 => 1,
        FLAT | GLOBAL => 2,
        // Whether a scratch access has a VGPR in its address depends on more, so none is counted.
        _ => 0,
    }
}

/// A plain load or store, with the number of registers that it moves.
enum Transfer {
    Load { width: u32 },
    Store { width: u32 },
}

fn transfer(isa: Isa, opcode: u32) -> Option<Transfer> {
    /// On gfx10, the opcode for four dwords comes before the one for three.
    const GFX10_WIDTHS: [u32; 4] = [1, 2, 4, 3];
    Some(match (opcode, isa) {
        // These move one to four dwords.
        (0x0c..=0x0f, Gfx10) => Transfer::Load { width: GFX10_WIDTHS[opcode as usize - 0x0c] },
        (0x1c..=0x1f, Gfx10) => Transfer::Store { width: GFX10_WIDTHS[opcode as usize - 0x1c] },
        (0x14..=0x17, Gfx8 | Gfx11 | Gfx12 | Gfx12_5) => Transfer::Load { width: opcode - 0x13 },
        (0x1c..=0x1f, Gfx8) => Transfer::Store { width: opcode - 0x1b },
        (0x1a..=0x1d, Gfx11 | Gfx12 | Gfx12_5) => Transfer::Store { width: opcode - 0x19 },
        // These move 8 or 16 bits.
        (0x08..=0x0b, Gfx10) | (0x10..=0x13, Gfx8 | Gfx11 | Gfx12 | Gfx12_5) => {
            Transfer::Load { width: 1 }
        }
        (0x18..=0x1b, Gfx8 | Gfx10) | (0x18 | 0x19, Gfx11 | Gfx12 | Gfx12_5) => {
            Transfer::Store { width: 1 }
        }
        _ => return None,
    })
}
