//! The vector registers of a SIMD, which its waves share.

/// Where a GPU keeps the accumulation registers (AGPRs) that its matrix instructions use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Agprs {
    None,
    /// They are a second register file, and a wave gets as many of them as it gets VGPRs.
    Apart,
    /// They are the part of a wave's VGPR allocation from `accum_offset` on.
    AfterVgprs,
}

/// The register file of one SIMD.
///
/// The counts are for waves of `lanes` work-items. In a wider wave, each register is twice as
/// large.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Simd {
    lanes: u32,
    /// A descriptor counts VGPRs in blocks of this many.
    encoding_granule: u32,
    /// The hardware allocates VGPRs in blocks of this many.
    allocation_granule: u32,
    vgprs: u32,
    pub most_waves: u32,
    pub agprs: Agprs,
}

pub(super) const GCN: Simd = Simd {
    lanes: 64,
    encoding_granule: 4,
    allocation_granule: 4,
    vgprs: 256,
    most_waves: 10,
    agprs: Agprs::None,
};
pub(super) const CDNA1: Simd = Simd { agprs: Agprs::Apart, ..GCN };
pub(super) const CDNA2: Simd = Simd {
    encoding_granule: 8,
    allocation_granule: 8,
    vgprs: 512,
    most_waves: 8,
    agprs: Agprs::AfterVgprs,
    ..GCN
};
pub(super) const RDNA1: Simd = Simd {
    lanes: 32,
    encoding_granule: 8,
    allocation_granule: 8,
    vgprs: 1024,
    most_waves: 20,
    ..GCN
};
pub(super) const RDNA: Simd = Simd { allocation_granule: 16, most_waves: 16, ..RDNA1 };
pub(super) const RDNA_LARGE: Simd = Simd { allocation_granule: 24, vgprs: 1536, ..RDNA };
pub(super) const GFX125: Simd = Simd { encoding_granule: 16, ..RDNA };

impl Simd {
    /// Converts one of the counts above to waves of `lanes` work-items.
    fn scaled(self, registers: u32, lanes: u32) -> u32 {
        if lanes > self.lanes { registers / 2 } else { registers }
    }

    /// The VGPRs that so many units in a descriptor stand for.
    pub fn decode(self, units: u32, lanes: u32) -> u32 {
        units * self.scaled(self.encoding_granule, lanes)
    }

    /// How many waves with `vgprs` registers each fit at once. The answer may be 0.
    pub fn waves(self, vgprs: u32, lanes: u32) -> u32 {
        let granule = self.scaled(self.allocation_granule, lanes);
        let available_blocks = self.scaled(self.vgprs, lanes) / granule;
        let blocks_per_wave = vgprs.div_ceil(granule).max(1);
        (available_blocks / blocks_per_wave).min(self.most_waves)
    }
}
