//! The two layouts of a kernel descriptor.

use std::ops::Range;

use super::gpu::{Gpu, Isa};
use super::simd::Agprs;

/// The offsets of `compute_pgm_rsrc1` to 3.
const RSRC1: usize = 48;
const RSRC2: usize = 52;
const RSRC3: usize = 44;

/// The memory that one launch of a kernel needs, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Sizes {
    pub private: u32,
    pub group: u32,
}

impl Sizes {
    /// The second half of a handle.
    pub fn to_word(self) -> u64 {
        u64::from(self.private) | u64::from(self.group) << 32
    }

    pub fn from_word(word: u64) -> Self {
        Self { private: word as u32, group: (word >> 32) as u32 }
    }
}

impl std::fmt::Display for Sizes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "private {}, group {}", self.private, self.group)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum DescriptorFormat {
    /// `amd_kernel_code_t`, in front of the code, in code object version 2.
    KernelCode,
    /// `kernel_descriptor_t`, at the symbol `<kernel>.kd`, from version 3 on.
    KernelDescriptor,
}

impl DescriptorFormat {
    /// The descriptor's size, which is also its alignment.
    pub fn size(self) -> u64 {
        match self {
            Self::KernelCode => 256,
            Self::KernelDescriptor => 64,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Descriptor<'a> {
    format: DescriptorFormat,
    bytes: &'a [u8],
}

impl<'a> Descriptor<'a> {
    pub fn new(format: DescriptorFormat, bytes: &'a [u8]) -> Option<Self> {
        Some(Self { format, bytes: bytes.get(..format.size() as usize)? })
    }

    fn word(self, offset: usize) -> u32 {
        let bytes = &self.bytes[offset..offset + 4];
        u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]])
    }

    fn either<T>(self, kernel_code: T, kernel_descriptor: T) -> T {
        match self.format {
            DescriptorFormat::KernelCode => kernel_code,
            DescriptorFormat::KernelDescriptor => kernel_descriptor,
        }
    }

    /// `kernel_code_properties`.
    fn has_property(self, bit: u32) -> bool {
        self.word(56) >> bit & 1 != 0
    }

    /// Whether the bytes start as every `amd_kernel_code_t` does: version 1, for an AMD GPU.
    pub fn has_kernel_code_header(self) -> bool {
        self.word(0) == 1 && self.word(8) & 0xffff == 1
    }

    pub fn sizes(self) -> Sizes {
        Sizes { private: self.word(self.either(60, 4)), group: self.word(self.either(64, 0)) }
    }

    pub fn kernarg_size(self) -> u32 {
        self.word(self.either(72, 8))
    }

    /// From the descriptor to the first instruction, modulo 2^64.
    pub fn entry_offset(self) -> u64 {
        u64::from(self.word(16)) | u64::from(self.word(20)) << 32
    }

    pub fn wave_size(self) -> u32 {
        let is_wave32 = match self.format {
            DescriptorFormat::KernelCode => self.bytes[103] == 5,
            DescriptorFormat::KernelDescriptor => self.has_property(10),
        };
        if is_wave32 { 32 } else { 64 }
    }

    pub fn has_dynamic_stack(self) -> bool {
        self.has_property(self.either(20, 11))
    }

    pub fn wave_scratch(self) -> u64 {
        u64::from(self.sizes().private) * u64::from(self.wave_size())
    }

    /// The VGPRs of a work-item, with its AGPRs where those follow.
    pub fn vgprs(self, gpu: &Gpu) -> u32 {
        gpu.simd.decode((self.word(RSRC1) & 0x3f) + 1, self.wave_size())
    }

    /// The first register that is an AGPR.
    pub fn accum_offset(self, gpu: &Gpu) -> Option<u32> {
        (gpu.simd.agprs == Agprs::AfterVgprs).then(|| ((self.word(RSRC3) & 0x3f) + 1) * 4)
    }

    /// The SGPRs that the descriptor asks for. From gfx10 on, every wave has all.
    pub fn requested_sgprs(self, gpu: &Gpu) -> Option<u32> {
        (gpu.isa < Isa::Gfx10).then(|| ((self.word(RSRC1) >> 6 & 0xf) + 1) * 8)
    }

    /// The SGPRs that a wave gets. From gfx8 on, the hardware allocates them by 16.
    pub fn sgprs(self, gpu: &Gpu) -> Option<u32> {
        let granule = if gpu.isa == Isa::Gfx8 { 16 } else { 8 };
        Some(self.requested_sgprs(gpu)?.next_multiple_of(granule))
    }

    /// The SGPRs that a launch fills with pointers and arguments.
    pub fn user_sgprs(self, gpu: &Gpu) -> u32 {
        self.word(RSRC2) >> 1 & (gpu.most_user_sgprs() * 2 - 1)
    }

    /// The user SGPRs that the inputs before the property `end` take.
    fn sgprs_before(self, end: u32) -> u32 {
        (0..end)
            .zip([4, 2, 2, 2, 2, 2, 1])
            .map(|(bit, size)| size * u32::from(self.has_property(bit)))
            .sum()
    }

    /// The first of the two SGPRs with the kernarg pointer.
    pub fn kernarg_pointer(self) -> Option<u32> {
        self.has_property(3).then(|| self.sgprs_before(3))
    }

    /// Whether it gets registers beyond `vgprs`: shared ones in wave64, or more as it asks for them.
    pub fn has_further_vgprs(self, gpu: &Gpu) -> bool {
        match gpu.isa {
            Isa::Gfx6 | Isa::Gfx8 => false,
            Isa::Gfx10 | Isa::Gfx11 => self.word(RSRC3) & 0xf != 0,
            Isa::Gfx12 => self.word(RSRC2) >> 6 & 1 != 0,
            Isa::Gfx12_5 | Isa::Gfx13 => self.word(RSRC3) >> 17 & 1 != 0,
        }
    }

    pub fn needed_user_sgprs(self) -> u32 {
        self.sgprs_before(7) + self.preload().len() as u32
    }

    /// The SGPRs after those: work-group ids, and the offset of the wave's scratch memory.
    pub fn system_sgprs(self, gpu: &Gpu) -> u32 {
        let rsrc2 = self.word(RSRC2);
        (rsrc2 >> 7 & 0xf).count_ones() + (rsrc2 & u32::from(!gpu.has_architected_scratch()))
    }

    /// The dwords of the arguments that a launch puts into SGPRs.
    pub fn preload(self) -> Range<u32> {
        let field = self.either(0, self.word(56) >> 16);
        field >> 7..(field >> 7) + (field & 0x7f)
    }

    /// Whether it asks for `private_segment_buffer` or `flat_scratch_init`.
    pub fn sets_up_scratch(self) -> bool {
        self.has_property(0) || self.has_property(5)
    }

    /// The SIMDs among which the waves of a work-group are spread: those of one compute unit, or of two.
    pub fn simds(self, gpu: &Gpu) -> u32 {
        let is_in_wgp_mode = self.word(RSRC1) >> 29 & 1 != 0;
        if gpu.isa < Isa::Gfx10 || gpu.isa == Isa::Gfx12_5 || is_in_wgp_mode { 4 } else { 2 }
    }

    /// The values that the hardware puts into registers at a launch.
    pub fn inputs(self) -> Vec<&'static str> {
        let rsrc2 = self.word(RSRC2);
        let last_work_item_id = rsrc2 >> 11 & 3;
        [
            ("private_segment_buffer", self.has_property(0)),
            ("dispatch_ptr", self.has_property(1)),
            ("queue_ptr", self.has_property(2)),
            ("kernarg_segment_ptr", self.has_property(3)),
            ("dispatch_id", self.has_property(4)),
            ("flat_scratch_init", self.has_property(5)),
            ("workgroup_id_x", rsrc2 >> 7 & 1 != 0),
            ("workgroup_id_y", rsrc2 >> 8 & 1 != 0),
            ("workgroup_id_z", rsrc2 >> 9 & 1 != 0),
            ("workitem_id_x", true),
            ("workitem_id_y", last_work_item_id >= 1),
            ("workitem_id_z", last_work_item_id >= 2),
        ]
        .into_iter()
        .filter_map(|(name, is_enabled)| is_enabled.then_some(name))
        .collect()
    }
}
