//! The families of encodings, which an instruction's top nine bits tell apart.

use super::fields::{SOP1, SOPC, SOPP, VOP1, VOPC, bits};
use crate::abi::Isa::{self, *};

/// Whether kdbind can read the instructions of these GPUs.
pub(crate) fn is_known(isa: Isa) -> bool {
    (Gfx8..=Gfx12_5).contains(&isa)
}

/// They have the names of the ISA manuals.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Encoding {
    Vop1,
    Vop2,
    Vopc,
    Vop3,
    /// It includes the matrix instructions.
    Vop3p,
    /// It holds two operations.
    Vopd,
    Sop1,
    Sop2,
    Sopc,
    Sopk,
    Sopp,
    Smem,
    Ds,
    /// It includes the forms for global and scratch memory. gfx12 calls it VFLAT.
    Flat,
    /// This is MUBUF, or VBUFFER on gfx12.
    Buffer,
    /// These are images, exports, interpolation, and whatever is no instruction.
    Other,
}

/// Where the opcode is in the first word.
#[derive(Clone, Copy)]
pub(super) struct OpcodeField {
    pub low: u32,
    pub width: u32,
}

impl Encoding {
    pub const COUNT: usize = Self::Other as usize + 1;

    #[inline]
    pub fn of(isa: Isa, first: u32) -> Self {
        match (first >> 26, isa) {
            (0x00..=0x1f, _) => match bits(first, 31, 25) {
                VOP1 => Self::Vop1,
                VOPC => Self::Vopc,
                _ => Self::Vop2,
            },
            (0x20..=0x2f, _) => match bits(first, 29, 23) {
                SOP1 => Self::Sop1,
                SOPC => Self::Sopc,
                SOPP => Self::Sopp,
                0x60.. => Self::Sopk,
                _ => Self::Sop2,
            },
            (0x34, Gfx8) if bits(first, 25, 23) == 7 => Self::Vop3p,
            (0x34, Gfx8) | (0x35, Gfx10 | Gfx11 | Gfx12 | Gfx12_5) => Self::Vop3,
            (0x33, Gfx10 | Gfx11 | Gfx12 | Gfx12_5) if bits(first, 25, 24) == 0 => Self::Vop3p,
            (0x33, Gfx12_5) if bits(first, 25, 24) == 3 => Self::Vopd,
            (0x32, Gfx11 | Gfx12 | Gfx12_5) => Self::Vopd,
            (0x30, Gfx8) | (0x3d, _) => Self::Smem,
            (0x36, _) => Self::Ds,
            (0x37, _) | (0x3b, Gfx12 | Gfx12_5) => Self::Flat,
            (0x38, _) | (0x31, Gfx12 | Gfx12_5) => Self::Buffer,
            _ => Self::Other,
        }
    }

    #[inline]
    pub fn opcode_field(self, isa: Isa) -> OpcodeField {
        let [low, width] = match (self, isa) {
            (Self::Vop1, _) => [9, 8],
            (Self::Vop2, _) => [25, 6],
            (Self::Vopc, _) | (Self::Ds, Gfx8) => [17, 8],
            (Self::Vop3, _) => [16, 10],
            (Self::Vop3p, Gfx12_5) => [16, 8],
            (Self::Vop3p | Self::Sopc | Self::Sopp, _) => [16, 7],
            (Self::Sop1, _) => [8, 8],
            (Self::Sop2, _) => [23, 7],
            (Self::Sopk, _) => [23, 5],
            (Self::Smem, Gfx12 | Gfx12_5) => [13, 6],
            (Self::Flat | Self::Buffer, Gfx12 | Gfx12_5) => [14, 8],
            (Self::Flat, _) | (Self::Buffer, Gfx8) => [18, 7],
            (Self::Smem | Self::Ds | Self::Buffer, _) => [18, 8],
            (Self::Vopd, _) => [17, 9],
            (Self::Other, _) => [0, 0],
        };
        OpcodeField { low, width }
    }

    #[inline]
    pub fn opcode(self, isa: Isa, first: u32) -> usize {
        let OpcodeField { low, width } = self.opcode_field(isa);
        (first >> low & ((1 << width) - 1)) as usize
    }

    pub fn is_scalar(self) -> bool {
        matches!(self, Self::Sop1 | Self::Sop2 | Self::Sopc | Self::Sopk | Self::Sopp | Self::Smem)
    }
}
