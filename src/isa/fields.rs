//! The bit fields of an instruction, and the values in them that several encodings share.

use crate::abi::Isa;

/// Bits `low` up to and including `high`, as the ISA manuals number them.
pub(super) fn bits(word: u32, high: u32, low: u32) -> u32 {
    word >> low & u32::MAX >> (31 - (high - low))
}

pub(super) fn is_set(word: u32, bit: u32) -> bool {
    bits(word, bit, bit) == 1
}

// A source operand with one of these values announces that more words follow.
pub(super) const LITERAL_32: u32 = 255;
pub(super) const LITERAL_64: u32 = 254;
pub(super) const SDWA: u32 = 249;
const DPP: u32 = 250;
const DPP8: u32 = 233;
const DPP8_FI: u32 = 234;

/// A source operand of 9 bits names VGPRs from this value up. Below it are SGPRs and constants.
pub(super) const FIRST_VGPR: u32 = 256;

// Bits 31 to 25 have these values in VOP1 and VOPC. Any lower value is an opcode of VOP2.
pub(super) const VOP1: u32 = 0x3f;
pub(super) const VOPC: u32 = 0x3e;

// These are opcodes of VOP1.
pub(super) const V_MOV_B32: u32 = 1;
pub(super) const V_READFIRSTLANE_B32: u32 = 2;

// Bits 29 to 23 of a scalar instruction have these values in SOP1, SOPC and SOPP. Lower values
// from 0x60 up are opcodes of SOPK, and the rest are opcodes of SOP2.
pub(super) const SOP1: u32 = 0x7d;
pub(super) const SOPC: u32 = 0x7e;
pub(super) const SOPP: u32 = 0x7f;

// These are opcodes of SOP2.
pub(super) const S_ADD_U32: u32 = 0x00;
pub(super) const S_SUB_U32: u32 = 0x01;
pub(super) const S_ADD_I32: u32 = 0x02;
pub(super) const S_ADDC_U32: u32 = 0x04;
pub(super) const S_SUBB_U32: u32 = 0x05;
pub(super) const S_ADD_NC_U64: u32 = 0x53;

/// Whether a vector instruction's first source announces a word of SDWA.
pub(super) fn is_sdwa(isa: Isa, operand: u32) -> bool {
    operand == SDWA && isa <= Isa::Gfx10
}

/// Whether a vector instruction's first source announces a word of DPP.
pub(super) fn is_dpp(isa: Isa, operand: u32) -> bool {
    operand == DPP || (isa >= Isa::Gfx10 && matches!(operand, DPP8 | DPP8_FI))
}
