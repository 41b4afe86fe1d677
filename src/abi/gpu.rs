//! The table of GPUs.

use super::constants::{MAX_WAVE_SCRATCH, MAX_WAVE_SCRATCH_GFX12};
use super::simd::*;

/// A family of GPUs that encode their instructions alike, named for its first member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Isa {
    Gfx6,
    Gfx8,
    Gfx10,
    Gfx11,
    Gfx12,
    Gfx12_5,
    Gfx13,
}

/// The features that a GPU can have on or off, and that a target id may therefore name.
#[derive(Clone, Copy)]
pub(super) struct TargetFeatures {
    pub has_xnack: bool,
    pub has_sramecc: bool,
}

pub(crate) struct Gpu {
    pub name: &'static str,
    /// The GPU's number in the `EF_AMDGPU_MACH` field of `e_flags`.
    pub mach: u8,
    pub isa: Isa,
    pub(super) features: TargetFeatures,
    pub simd: Simd,
    /// The LDS that one work-group can have, in KiB.
    pub lds_kib: u32,
    /// The `mach` of the generic target whose code this GPU also runs.
    pub generic: Option<u8>,
}

impl Gpu {
    pub fn by_mach(mach: u8) -> Option<&'static Self> {
        GPUS.iter().find(|gpu| gpu.mach == mach)
    }

    pub fn by_name(name: &str) -> Option<&'static Self> {
        Some(&GPUS[Self::position(name)?])
    }

    pub fn all() -> impl Iterator<Item = &'static Self> {
        GPUS.iter()
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        GPUS.iter().map(|gpu| gpu.name)
    }

    /// The index in the table, which lists GPUs from the oldest and then the generic targets.
    pub(super) fn position(name: &str) -> Option<usize> {
        GPUS.iter().position(|gpu| gpu.name == name)
    }

    pub fn is_generic(&self) -> bool {
        self.name.ends_with("-generic")
    }

    /// Whether it is part of a Ryzen or one of its forerunners, and so is no card.
    #[rustfmt::skip]
    pub fn is_in_a_processor(&self) -> bool {
        const NAMES: [&str; 10] = [
            "gfx801", "gfx810", "gfx902", "gfx909", "gfx90c", "gfx1013", "gfx1033", "gfx1035", "gfx1036",
            "gfx1103",
        ];
        NAMES.contains(&self.name) || self.name.starts_with("gfx115")
    }

    pub fn has_wave_size(&self, lanes: u32) -> bool {
        match self.isa {
            Isa::Gfx6 | Isa::Gfx8 => lanes == 64,
            Isa::Gfx12_5 => lanes == 32,
            Isa::Gfx10 | Isa::Gfx11 | Isa::Gfx12 | Isa::Gfx13 => true,
        }
    }

    /// Whether the hardware sets up scratch memory, so that no SGPRs are loaded for it.
    pub fn has_architected_scratch(&self) -> bool {
        (self.simd == CDNA2 && self.name != "gfx90a") || self.isa >= Isa::Gfx11
    }

    /// Whether a work-item gets its three ids in one VGPR.
    pub fn packs_work_item_ids(&self) -> bool {
        self.simd.agprs == Agprs::AfterVgprs || self.isa >= Isa::Gfx11
    }

    /// Whether it can put a kernel's first arguments into SGPRs.
    pub fn has_preload(&self) -> bool {
        self.simd.agprs == Agprs::AfterVgprs || self.isa >= Isa::Gfx12_5
    }

    pub fn most_user_sgprs(&self) -> u32 {
        if self.isa >= Isa::Gfx12_5 { 32 } else { 16 }
    }

    /// The most scratch memory that the newest ROCr gives a wave.
    pub fn most_wave_scratch(&self) -> u64 {
        if self.isa >= Isa::Gfx12 { MAX_WAVE_SCRATCH_GFX12 } else { MAX_WAVE_SCRATCH }
    }
}

pub(super) const NEITHER: TargetFeatures = TargetFeatures { has_xnack: false, has_sramecc: false };
const XNACK: TargetFeatures = TargetFeatures { has_xnack: true, has_sramecc: false };
const BOTH: TargetFeatures = TargetFeatures { has_xnack: true, has_sramecc: true };

const fn gpu(
    name: &'static str,
    mach: u8,
    isa: Isa,
    features: TargetFeatures,
    simd: Simd,
    lds_kib: u32,
    generic: Option<u8>,
) -> Gpu {
    Gpu { name, mach, isa, features, simd, lds_kib, generic }
}

#[rustfmt::skip]
static GPUS: &[Gpu] = &[
    gpu("gfx600", 0x20, Isa::Gfx6, NEITHER, GCN, 32, None),
    gpu("gfx601", 0x21, Isa::Gfx6, NEITHER, GCN, 32, None),
    gpu("gfx602", 0x3a, Isa::Gfx6, NEITHER, GCN, 32, None),
    gpu("gfx700", 0x22, Isa::Gfx6, NEITHER, GCN, 64, None),
    gpu("gfx701", 0x23, Isa::Gfx6, NEITHER, GCN, 64, None),
    gpu("gfx702", 0x24, Isa::Gfx6, NEITHER, GCN, 64, None),
    gpu("gfx703", 0x25, Isa::Gfx6, NEITHER, GCN, 64, None),
    gpu("gfx704", 0x26, Isa::Gfx6, NEITHER, GCN, 64, None),
    gpu("gfx705", 0x3b, Isa::Gfx6, NEITHER, GCN, 64, None),
    gpu("gfx801", 0x28, Isa::Gfx8, XNACK, GCN, 64, None),
    gpu("gfx802", 0x29, Isa::Gfx8, NEITHER, GCN, 64, None),
    gpu("gfx803", 0x2a, Isa::Gfx8, NEITHER, GCN, 64, None),
    gpu("gfx805", 0x3c, Isa::Gfx8, NEITHER, GCN, 64, None),
    gpu("gfx810", 0x2b, Isa::Gfx8, XNACK, GCN, 64, None),
    gpu("gfx900", 0x2c, Isa::Gfx8, XNACK, GCN, 64, Some(0x51)),
    gpu("gfx902", 0x2d, Isa::Gfx8, XNACK, GCN, 64, Some(0x51)),
    gpu("gfx904", 0x2e, Isa::Gfx8, XNACK, GCN, 64, Some(0x51)),
    gpu("gfx906", 0x2f, Isa::Gfx8, BOTH, GCN, 64, Some(0x51)),
    gpu("gfx908", 0x30, Isa::Gfx8, BOTH, CDNA1, 64, None),
    gpu("gfx909", 0x31, Isa::Gfx8, XNACK, GCN, 64, Some(0x51)),
    gpu("gfx90a", 0x3f, Isa::Gfx8, BOTH, CDNA2, 64, None),
    gpu("gfx90c", 0x32, Isa::Gfx8, XNACK, GCN, 64, Some(0x51)),
    gpu("gfx940", 0x40, Isa::Gfx8, BOTH, CDNA2, 64, None),
    gpu("gfx941", 0x4b, Isa::Gfx8, BOTH, CDNA2, 64, None),
    gpu("gfx942", 0x4c, Isa::Gfx8, BOTH, CDNA2, 64, Some(0x5f)),
    gpu("gfx950", 0x4f, Isa::Gfx8, BOTH, CDNA2, 160, Some(0x5f)),
    gpu("gfx1010", 0x33, Isa::Gfx10, XNACK, RDNA1, 64, Some(0x52)),
    gpu("gfx1011", 0x34, Isa::Gfx10, XNACK, RDNA1, 64, Some(0x52)),
    gpu("gfx1012", 0x35, Isa::Gfx10, XNACK, RDNA1, 64, Some(0x52)),
    gpu("gfx1013", 0x42, Isa::Gfx10, XNACK, RDNA1, 64, Some(0x52)),
    gpu("gfx1030", 0x36, Isa::Gfx10, NEITHER, RDNA, 64, Some(0x53)),
    gpu("gfx1031", 0x37, Isa::Gfx10, NEITHER, RDNA, 64, Some(0x53)),
    gpu("gfx1032", 0x38, Isa::Gfx10, NEITHER, RDNA, 64, Some(0x53)),
    gpu("gfx1033", 0x39, Isa::Gfx10, NEITHER, RDNA, 64, Some(0x53)),
    gpu("gfx1034", 0x3e, Isa::Gfx10, NEITHER, RDNA, 64, Some(0x53)),
    gpu("gfx1035", 0x3d, Isa::Gfx10, NEITHER, RDNA, 64, Some(0x53)),
    gpu("gfx1036", 0x45, Isa::Gfx10, NEITHER, RDNA, 64, Some(0x53)),
    gpu("gfx1100", 0x41, Isa::Gfx11, NEITHER, RDNA_LARGE, 64, Some(0x54)),
    gpu("gfx1101", 0x46, Isa::Gfx11, NEITHER, RDNA_LARGE, 64, Some(0x54)),
    gpu("gfx1102", 0x47, Isa::Gfx11, NEITHER, RDNA, 64, Some(0x54)),
    gpu("gfx1103", 0x44, Isa::Gfx11, NEITHER, RDNA, 64, Some(0x54)),
    gpu("gfx1150", 0x43, Isa::Gfx11, NEITHER, RDNA, 64, Some(0x54)),
    gpu("gfx1151", 0x4a, Isa::Gfx11, NEITHER, RDNA_LARGE, 64, Some(0x54)),
    gpu("gfx1152", 0x55, Isa::Gfx11, NEITHER, RDNA, 64, Some(0x54)),
    gpu("gfx1153", 0x58, Isa::Gfx11, NEITHER, RDNA, 64, Some(0x54)),
    gpu("gfx1154", 0x57, Isa::Gfx11, NEITHER, RDNA, 64, Some(0x54)),
    gpu("gfx1170", 0x5d, Isa::Gfx11, NEITHER, RDNA, 64, Some(0x62)),
    gpu("gfx1171", 0x5e, Isa::Gfx11, NEITHER, RDNA, 64, Some(0x62)),
    gpu("gfx1172", 0x5c, Isa::Gfx11, NEITHER, RDNA, 64, Some(0x62)),
    gpu("gfx1200", 0x48, Isa::Gfx12, NEITHER, RDNA_LARGE, 64, Some(0x59)),
    gpu("gfx1201", 0x4e, Isa::Gfx12, NEITHER, RDNA_LARGE, 64, Some(0x59)),
    gpu("gfx1250", 0x49, Isa::Gfx12_5, BOTH, GFX125, 320, Some(0x5b)),
    gpu("gfx1250-strict", 0xeb, Isa::Gfx12_5, BOTH, GFX125, 320, Some(0x5b)),
    gpu("gfx1251", 0x5a, Isa::Gfx12_5, BOTH, GFX125, 320, Some(0x5b)),
    gpu("gfx1310", 0x50, Isa::Gfx13, NEITHER, RDNA_LARGE, 64, Some(0x63)),
    gpu("gfx9-generic", 0x51, Isa::Gfx8, XNACK, GCN, 64, None),
    gpu("gfx9-4-generic", 0x5f, Isa::Gfx8, BOTH, CDNA2, 64, None),
    gpu("gfx10-1-generic", 0x52, Isa::Gfx10, XNACK, RDNA1, 64, None),
    gpu("gfx10-3-generic", 0x53, Isa::Gfx10, NEITHER, RDNA, 64, None),
    gpu("gfx11-generic", 0x54, Isa::Gfx11, NEITHER, RDNA, 64, None),
    gpu("gfx11-7-generic", 0x62, Isa::Gfx11, NEITHER, RDNA, 64, None),
    gpu("gfx12-generic", 0x59, Isa::Gfx12, NEITHER, RDNA_LARGE, 64, None),
    gpu("gfx12-5-generic", 0x5b, Isa::Gfx12_5, BOTH, GFX125, 320, None),
    gpu("gfx13-generic", 0x63, Isa::Gfx13, NEITHER, RDNA_LARGE, 64, None),
];
