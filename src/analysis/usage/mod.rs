//! What the instructions of a kernel use: registers, bytes of its arguments, and scratch memory.
//!
//! It is found in two steps. The `sweep` reads the code once from start to end, and gives upper bounds.
//! Those, and a look at the `prologue`, clear nearly every kernel. Only for the others does `flow` follow the branches, with the values of
//! the `scalars`, to find what is certain. `calls` adds the registers of the functions that a kernel calls.

pub(crate) mod calls;
pub(crate) mod flow;
pub(crate) mod prologue;
mod scalars;
pub(crate) mod sweep;

use crate::abi::{Descriptor, Gpu};
use crate::isa::memory::ScratchAccess;
use crate::isa::operand::SGPR_COUNT;
use crate::isa::registers::{Bank, Register, RegisterSet};

/// Instructions start at multiples of this, and a scalar load reads whole ones.
const DWORD: u32 = 4;

/// A GPU that has preloaded a kernel's arguments starts this far after its entry point.
const PRELOAD_ENTRY: usize = 256;

/// What the hardware does before a kernel's first instruction.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Launch {
    pub lanes: u32,
    /// The kernarg pointer arrives in this SGPR, if the kernel asks for it.
    kernarg_pointer: Option<u32>,
    /// The first four SGPRs describe scratch memory as a buffer.
    has_scratch_buffer: bool,
    /// This SGPR has the offset of the wave's own part of that buffer.
    wave_offset: Option<u32>,
    has_preload: bool,
    /// So many registers are set, from the first.
    sgprs: u32,
    vgprs: u32,
    packs_ids: bool,
}

impl Launch {
    pub fn of(descriptor: Descriptor, gpu: &Gpu) -> Self {
        let sgprs = descriptor.user_sgprs(gpu) + descriptor.system_sgprs(gpu);
        Self {
            lanes: descriptor.wave_size(),
            kernarg_pointer: descriptor.kernarg_pointer(),
            has_scratch_buffer: descriptor.has_scratch_buffer(),
            wave_offset: descriptor.has_wave_offset(gpu).then(|| sgprs - 1),
            has_preload: gpu.has_preload() && !descriptor.preload().is_empty(),
            sgprs,
            vgprs: descriptor.initial_vgprs(gpu),
            packs_ids: gpu.packs_work_item_ids(),
        }
    }

    /// Nothing is known of the registers with which a function is called.
    pub fn of_function(lanes: u32) -> Self {
        Self { lanes, ..Self::default() }
    }

    /// Whether a register might be set if the kernel asked for all ids, and for scratch memory.
    pub fn could_set(self, Register { bank, number }: Register) -> bool {
        const SYSTEM_SGPRS: u32 = 5;
        const WORK_ITEM_IDS: u32 = 3;
        match bank {
            Bank::Scalar => number < self.sgprs + SYSTEM_SGPRS,
            Bank::Vector => number < WORK_ITEM_IDS && !self.packs_ids,
            Bank::Accumulator => false,
        }
    }

    /// The offsets in the code at which a GPU may start.
    fn entries(self) -> impl Iterator<Item = usize> {
        [0].into_iter().chain(self.has_preload.then_some(PRELOAD_ENTRY))
    }

    /// The registers that have a value at the start. Special ones such as `vcc` count among them.
    pub fn registers(self) -> RegisterSet {
        let mut registers = RegisterSet::default();
        registers.add_range(Bank::Scalar, 0..self.sgprs);
        registers.add_span(Bank::Scalar, SGPR_COUNT, u64::MAX);
        registers.add_range(Bank::Vector, 0..self.vgprs);
        registers
    }
}

/// A load or store at a constant offset in the kernarg segment or in scratch memory.
#[derive(Clone, Copy)]
pub(crate) struct Transfer {
    /// The instruction is at this offset in the code.
    pub at: usize,
    pub start: u64,
    pub dwords: u32,
    pub is_store: bool,
    /// A run of the kernel can end without it.
    pub is_avoidable: bool,
}

impl Transfer {
    /// The size that the kernarg segment must have for this load.
    pub fn kernarg_needed(self) -> u64 {
        self.start + u64::from(needed_of_load(self.dwords))
    }
}

/// The bytes of a load that must be arguments. A compiler widens a load of 3 dwords to 4, of 5 to 8, and so
/// on, and AMD's clang 15 also widens one to twice its size. So half of the load is enough.
fn needed_of_load(dwords: u32) -> u32 {
    if dwords > 1 { dwords * DWORD / 2 } else { 1 }
}

impl ScratchAccess {
    /// The end of the bytes that it is sure to touch, if `base` is added to its offset. Its last register
    /// may stand for a single byte.
    fn end(self, base: i64) -> i64 {
        base + i64::from(self.offset) + i64::from((self.dwords - 1) * DWORD) + 1
    }
}
