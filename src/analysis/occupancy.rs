//! How many waves of a kernel a SIMD can hold at once, by the rules of LLVM 22.

use crate::abi::{Descriptor, Gpu, Isa};
use crate::code_object::metadata::{Entry, Key};

pub(crate) struct Occupancy {
    pub waves: u32,
    /// `None` where that is all that the GPU holds.
    pub limit: Option<&'static str>,
}

pub(crate) fn of(gpu: &Gpu, descriptor: Descriptor, entry: Option<&Entry>) -> Occupancy {
    let lanes = descriptor.wave_size();
    let sgprs = entry.and_then(|entry| entry.number(Key::Sgprs)).or(descriptor.sgprs(gpu));
    let largest = entry
        .and_then(|entry| entry.number(Key::MaxWorkGroupSize))
        .unwrap_or(1024)
        .clamp(1, 1024)
        .div_ceil(lanes);
    let smallest =
        if entry.is_some_and(|entry| entry.has(Key::RequiredSize)) { largest } else { 1 };
    let simds = descriptor.simds(gpu);
    let by_groups = |lds: u32| {
        let fitting = |waves: u32| groups(gpu, simds, waves, lds);
        let resident = |waves: u32| fitting(waves) * waves;
        // LLVM tries the two extremes. If the smallest does better, it lets that grow into the free slots.
        let grown =
            (gpu.simd.most_waves * simds / fitting(smallest).max(1)).clamp(smallest, largest);
        let best = if resident(largest) >= resident(smallest) { largest } else { grown };
        Some(resident(best).div_ceil(simds))
    };
    // A compiler allocates more registers than it needs where LDS sets the limit anyway.
    let limits = [
        (Some(gpu.simd.most_waves), None),
        (by_groups(0), Some("workgroup")),
        (by_groups(descriptor.sizes().group), Some("lds")),
        (Some(gpu.simd.waves(descriptor.vgprs(gpu), lanes)), Some("vgprs")),
        (sgprs.and_then(|sgprs| by_sgprs(gpu.isa, sgprs)), Some("sgprs")),
    ];
    let (waves, limit) =
        limits.into_iter().min_by_key(|(waves, _)| waves.unwrap_or(u32::MAX)).unwrap_or_default();
    Occupancy { waves: waves.unwrap_or(1).max(1), limit }
}

/// How many work-groups of so many waves are resident at once.
fn groups(gpu: &Gpu, simds: u32, waves: u32, lds: u32) -> u32 {
    // Two compute units that work as one have twice the LDS and barriers.
    let units = if gpu.isa >= Isa::Gfx10 && gpu.isa != Isa::Gfx12_5 { simds / 2 } else { 1 };
    let barriers = if waves == 1 { u32::MAX } else { 16 * units };
    let by_lds = (gpu.lds_kib * 1024 * units).checked_div(lds).unwrap_or(u32::MAX);
    (gpu.simd.most_waves * simds / waves).min(barriers).min(by_lds)
}

fn by_sgprs(isa: Isa, sgprs: u32) -> Option<u32> {
    // The most with which 10 waves fit, 9, and so on.
    let steps: &[u32] = match isa {
        Isa::Gfx6 => &[48, 56, 64, 72, 80],
        Isa::Gfx8 => &[80, 88, 100],
        Isa::Gfx10 | Isa::Gfx11 | Isa::Gfx12 | Isa::Gfx12_5 | Isa::Gfx13 => return None,
    };
    Some(10 - steps.partition_point(|&most| most < sgprs) as u32)
}
