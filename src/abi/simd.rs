//! The vector registers of a SIMD, which its waves share.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Agprs {
    None,
    /// A second file, of which a wave gets as many as of the first.
    Apart,
    /// The part of a wave's allocation from `accum_offset` on.
    AfterVgprs,
}

/// Registers are counted for waves of `lanes`. A wider wave needs twice the room for each.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Simd {
    lanes: u32,
    /// The unit in which a descriptor counts.
    encoding: u32,
    /// The unit in which the hardware allocates.
    granule: u32,
    vgprs: u32,
    pub most_waves: u32,
    pub agprs: Agprs,
}

pub(super) const GCN: Simd =
    Simd { lanes: 64, encoding: 4, granule: 4, vgprs: 256, most_waves: 10, agprs: Agprs::None };
pub(super) const CDNA1: Simd = Simd { agprs: Agprs::Apart, ..GCN };
pub(super) const CDNA2: Simd =
    Simd { encoding: 8, granule: 8, vgprs: 512, most_waves: 8, agprs: Agprs::AfterVgprs, ..GCN };
pub(super) const RDNA1: Simd =
    Simd { lanes: 32, encoding: 8, granule: 8, vgprs: 1024, most_waves: 20, ..GCN };
pub(super) const RDNA: Simd = Simd { granule: 16, most_waves: 16, ..RDNA1 };
pub(super) const RDNA_LARGE: Simd = Simd { granule: 24, vgprs: 1536, ..RDNA };
pub(super) const GFX125: Simd = Simd { encoding: 16, ..RDNA };

impl Simd {
    fn scaled(self, registers: u32, lanes: u32) -> u32 {
        if lanes > self.lanes { registers / 2 } else { registers }
    }

    /// The VGPRs that so many units in a descriptor stand for.
    pub fn decode(self, units: u32, lanes: u32) -> u32 {
        units * self.scaled(self.encoding, lanes)
    }

    /// How many waves fit, which may be none.
    pub fn waves(self, vgprs: u32, lanes: u32) -> u32 {
        let granule = self.scaled(self.granule, lanes);
        (self.scaled(self.vgprs, lanes) / granule / vgprs.div_ceil(granule).max(1))
            .min(self.most_waves)
    }
}
