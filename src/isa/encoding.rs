//! The families of encodings, which an instruction's top six bits tell apart.

use crate::abi::Isa::{self, *};

/// Whether kdbind can read the instructions of these GPUs.
pub(crate) fn is_known(isa: Isa) -> bool {
    (Gfx8..=Gfx12_5).contains(&isa)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Encoding {
    /// VOP1, VOP2 and VOPC.
    VectorShort,
    /// VOP3, which before gfx10 includes VOP3P and MFMA.
    VectorLong,
    /// VOP3P.
    VectorPacked,
    /// VOPD.
    VectorDual,
    /// SOP1, SOP2, SOPC, SOPK and SOPP.
    Scalar,
    /// SMEM.
    ScalarMemory,
    /// DS.
    Lds,
    /// FLAT with its global and scratch forms, and MUBUF. gfx12 calls them VFLAT and VBUFFER.
    Memory,
    Other,
}

impl Encoding {
    pub fn of(isa: Isa, first: u32) -> Self {
        match (first >> 26, isa) {
            (0x00..=0x1f, _) => Self::VectorShort,
            (0x34, Gfx8) | (0x35, Gfx10 | Gfx11 | Gfx12 | Gfx12_5) => Self::VectorLong,
            (0x33, Gfx10 | Gfx11 | Gfx12 | Gfx12_5) if first >> 24 & 3 == 0 => Self::VectorPacked,
            (0x32, Gfx11 | Gfx12 | Gfx12_5) => Self::VectorDual,
            (0x20..=0x2f, _) => Self::Scalar,
            (0x30, Gfx8) | (0x3d, _) => Self::ScalarMemory,
            (0x36, _) => Self::Lds,
            (0x37 | 0x38, _) | (0x31 | 0x3b, Gfx12 | Gfx12_5) => Self::Memory,
            _ => Self::Other,
        }
    }
}
