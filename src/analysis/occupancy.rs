//! How many waves of a kernel a SIMD can hold at once, by the rules of LLVM 22.

use crate::abi::{Descriptor, Gpu, Isa};
use crate::code_object::metadata::{KernelEntry, Key};

/// The runtime launches no work-group of more work-items, whatever the metadata allows.
pub(crate) const LARGEST_GROUP: u32 = 1024;

/// Each resident work-group of more than one wave takes one of a compute unit's barriers.
const BARRIERS_PER_UNIT: u32 = 16;

/// A SIMD holds at most this many waves on the GPUs where SGPRs can set the limit.
const MOST_WAVES_BY_SGPRS: u32 = 10;

pub(crate) struct Occupancy {
    pub waves: u32,
    /// This names the resource that allows no more waves. It is `None` if the GPU holds no more.
    pub limit: Option<&'static str>,
}

impl Occupancy {
    /// Of resources that allow the same number of waves, the first is named as the limit.
    fn limit_to(&mut self, waves: u32, resource: &'static str) {
        if waves < self.waves {
            *self = Self { waves, limit: Some(resource) };
        }
    }
}

/// The sizes that a kernel's work-groups may have, in waves.
#[derive(Clone, Copy)]
struct GroupSizes {
    smallest: u32,
    largest: u32,
}

pub(crate) fn of(gpu: &Gpu, descriptor: Descriptor, entry: Option<&KernelEntry>) -> Occupancy {
    let lanes = descriptor.wave_size();
    let simds = descriptor.simds(gpu);
    let sizes = group_sizes(entry, lanes);
    let mut occupancy = Occupancy { waves: gpu.simd.most_waves, limit: None };
    occupancy.limit_to(by_groups(gpu, simds, sizes, 0), "workgroup");
    // LDS comes before the registers, since a compiler allocates more registers than it needs where
    // LDS sets the limit anyway.
    occupancy.limit_to(by_groups(gpu, simds, sizes, descriptor.sizes().group), "lds");
    occupancy.limit_to(gpu.simd.waves(descriptor.vgprs(gpu), lanes), "vgprs");
    let listed_sgprs = entry.and_then(|entry| entry.number(Key::Sgprs));
    if let Some(sgprs) = listed_sgprs.or(descriptor.sgprs(gpu))
        && let Some(waves) = by_sgprs(gpu.isa, sgprs)
    {
        occupancy.limit_to(waves, "sgprs");
    }
    occupancy.waves = occupancy.waves.max(1);
    occupancy
}

fn group_sizes(entry: Option<&KernelEntry>, lanes: u32) -> GroupSizes {
    let listed = entry.and_then(|entry| entry.number(Key::MaxWorkGroupSize));
    let work_items = listed.unwrap_or(LARGEST_GROUP).clamp(1, LARGEST_GROUP);
    let largest = work_items.div_ceil(lanes);
    let is_fixed = entry.is_some_and(|entry| entry.has(Key::RequiredSize));
    GroupSizes { smallest: if is_fixed { largest } else { 1 }, largest }
}

/// Counts the waves that a SIMD holds if each work-group takes `lds` bytes of LDS.
fn by_groups(gpu: &Gpu, simds: u32, sizes: GroupSizes, lds: u32) -> u32 {
    let GroupSizes { smallest, largest } = sizes;
    let resident_waves = |size: u32| groups(gpu, simds, size, lds) * size;
    // LLVM tries the two extremes. If the smallest does better, it lets that grow into the free slots.
    let best = if resident_waves(largest) >= resident_waves(smallest) {
        largest
    } else {
        let slots = gpu.simd.most_waves * simds;
        let small_groups = groups(gpu, simds, smallest, lds).max(1);
        (slots / small_groups).clamp(smallest, largest)
    };
    resident_waves(best).div_ceil(simds)
}

/// Counts the work-groups of so many waves that are resident at once.
fn groups(gpu: &Gpu, simds: u32, waves: u32, lds: u32) -> u32 {
    // Two compute units that work as one have twice the LDS and barriers.
    let units = if gpu.isa >= Isa::Gfx10 && gpu.isa != Isa::Gfx12_5 { simds / 2 } else { 1 };
    let barriers = if waves == 1 { u32::MAX } else { BARRIERS_PER_UNIT * units };
    let by_lds = (gpu.lds_kib * 1024 * units).checked_div(lds).unwrap_or(u32::MAX);
    (gpu.simd.most_waves * simds / waves).min(barriers).min(by_lds)
}

fn by_sgprs(isa: Isa, sgprs: u32) -> Option<u32> {
    // These are the most SGPRs with which 10 waves fit, then 9 waves, and so on.
    let steps: &[u32] = match isa {
        Isa::Gfx6 => &[48, 56, 64, 72, 80],
        Isa::Gfx8 => &[80, 88, 100],
        Isa::Gfx10 | Isa::Gfx11 | Isa::Gfx12 | Isa::Gfx12_5 | Isa::Gfx13 => return None,
    };
    Some(MOST_WAVES_BY_SGPRS - steps.partition_point(|&most| most < sgprs) as u32)
}
