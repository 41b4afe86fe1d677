//! The two layouts of a kernel descriptor.

use std::ops::Range;

use super::gpu::{Gpu, Isa};
use super::simd::Agprs;

// These fields lie at the same offsets in both layouts.
const KERNEL_CODE_ENTRY_BYTE_OFFSET: usize = 16;
const COMPUTE_PGM_RSRC1: usize = 48;
const COMPUTE_PGM_RSRC2: usize = 52;
const KERNEL_CODE_PROPERTIES: usize = 56;

// Only `kernel_descriptor_t` has these.
const COMPUTE_PGM_RSRC3: usize = 44;
const KERNARG_PRELOAD: usize = 58;

// Only `amd_kernel_code_t` has these.
const AMD_CODE_VERSION_MAJOR: usize = 0;
const AMD_MACHINE_KIND: usize = 8;
const WAVEFRONT_SIZE_LOG2: usize = 103;

/// A field of bits in one of the descriptor's 32-bit words.
#[derive(Clone, Copy)]
struct Field {
    /// The offset of the word, in bytes.
    word: usize,
    low_bit: u32,
    width: u32,
}

const fn field(word: usize, low_bit: u32, width: u32) -> Field {
    Field { word, low_bit, width }
}

const GRANULATED_WORKITEM_VGPR_COUNT: Field = field(COMPUTE_PGM_RSRC1, 0, 6);
const GRANULATED_WAVEFRONT_SGPR_COUNT: Field = field(COMPUTE_PGM_RSRC1, 6, 4);
const WGP_MODE: Field = field(COMPUTE_PGM_RSRC1, 29, 1);

const ENABLE_PRIVATE_SEGMENT: Field = field(COMPUTE_PGM_RSRC2, 0, 1);
const USER_SGPR_COUNT: Field = field(COMPUTE_PGM_RSRC2, 1, 5);
const GFX125_USER_SGPR_COUNT: Field = field(COMPUTE_PGM_RSRC2, 1, 6);
const GFX12_ENABLE_DYNAMIC_VGPR: Field = field(COMPUTE_PGM_RSRC2, 6, 1);
const ENABLE_SGPR_WORKGROUP_ID_X: Field = field(COMPUTE_PGM_RSRC2, 7, 1);
const ENABLE_SGPR_WORKGROUP_ID_Y: Field = field(COMPUTE_PGM_RSRC2, 8, 1);
const ENABLE_SGPR_WORKGROUP_ID_Z: Field = field(COMPUTE_PGM_RSRC2, 9, 1);
const ENABLE_SGPR_WORKGROUP_INFO: Field = field(COMPUTE_PGM_RSRC2, 10, 1);
const ENABLE_VGPR_WORKITEM_ID: Field = field(COMPUTE_PGM_RSRC2, 11, 2);

const ACCUM_OFFSET: Field = field(COMPUTE_PGM_RSRC3, 0, 6);
const SHARED_VGPR_COUNT: Field = field(COMPUTE_PGM_RSRC3, 0, 4);
const GFX125_ENABLE_DYNAMIC_VGPR: Field = field(COMPUTE_PGM_RSRC3, 17, 1);

const ENABLE_WAVEFRONT_SIZE32: Field = field(KERNEL_CODE_PROPERTIES, 10, 1);
const USES_DYNAMIC_STACK: Field = field(KERNEL_CODE_PROPERTIES, 11, 1);
const IS_DYNAMIC_CALLSTACK: Field = field(KERNEL_CODE_PROPERTIES, 20, 1);

const KERNARG_PRELOAD_SPEC_LENGTH: Field = field(KERNARG_PRELOAD, 0, 7);
const KERNARG_PRELOAD_SPEC_OFFSET: Field = field(KERNARG_PRELOAD, 7, 9);

/// A value that a launch can put into user SGPRs.
#[derive(Clone, Copy)]
struct UserInput {
    /// The bit of `kernel_code_properties` that asks for it.
    bit: u32,
    sgprs: u32,
}

const PRIVATE_SEGMENT_BUFFER: UserInput = UserInput { bit: 0, sgprs: 4 };
const DISPATCH_PTR: UserInput = UserInput { bit: 1, sgprs: 2 };
const QUEUE_PTR: UserInput = UserInput { bit: 2, sgprs: 2 };
const KERNARG_SEGMENT_PTR: UserInput = UserInput { bit: 3, sgprs: 2 };
const DISPATCH_ID: UserInput = UserInput { bit: 4, sgprs: 2 };
const FLAT_SCRATCH_INIT: UserInput = UserInput { bit: 5, sgprs: 2 };
const PRIVATE_SEGMENT_SIZE: UserInput = UserInput { bit: 6, sgprs: 1 };

/// The inputs that a kernel asks for fill the SGPRs in this order, without gaps.
const USER_INPUTS: [UserInput; 7] = [
    PRIVATE_SEGMENT_BUFFER,
    DISPATCH_PTR,
    QUEUE_PTR,
    KERNARG_SEGMENT_PTR,
    DISPATCH_ID,
    FLAT_SCRATCH_INIT,
    PRIVATE_SEGMENT_SIZE,
];

/// The memory that one launch of a kernel needs, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Sizes {
    pub private: u32,
    pub group: u32,
}

impl Sizes {
    /// Packs the sizes as the second half of a handle holds them.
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

    fn get(self, field: Field) -> u32 {
        let mask = (1 << field.width) - 1;
        (self.word(field.word) >> field.low_bit) & mask
    }

    fn is_set(self, field: Field) -> bool {
        self.get(field) != 0
    }

    fn asks_for(self, input: UserInput) -> bool {
        self.is_set(field(KERNEL_CODE_PROPERTIES, input.bit, 1))
    }

    /// Whether the bytes start as every `amd_kernel_code_t` does: version 1, for an AMD GPU.
    pub fn has_kernel_code_header(self) -> bool {
        self.word(AMD_CODE_VERSION_MAJOR) == 1 && self.word(AMD_MACHINE_KIND) & 0xffff == 1
    }

    pub fn sizes(self) -> Sizes {
        match self.format {
            DescriptorFormat::KernelCode => Sizes { private: self.word(60), group: self.word(64) },
            DescriptorFormat::KernelDescriptor => {
                Sizes { private: self.word(4), group: self.word(0) }
            }
        }
    }

    pub fn kernarg_size(self) -> u32 {
        match self.format {
            DescriptorFormat::KernelCode => self.word(72),
            DescriptorFormat::KernelDescriptor => self.word(8),
        }
    }

    /// The distance from the descriptor to the first instruction, modulo 2^64.
    pub fn entry_offset(self) -> u64 {
        let low = self.word(KERNEL_CODE_ENTRY_BYTE_OFFSET);
        let high = self.word(KERNEL_CODE_ENTRY_BYTE_OFFSET + 4);
        u64::from(low) | u64::from(high) << 32
    }

    pub fn wave_size(self) -> u32 {
        let is_wave32 = match self.format {
            DescriptorFormat::KernelCode => self.bytes[WAVEFRONT_SIZE_LOG2] == 5,
            DescriptorFormat::KernelDescriptor => self.is_set(ENABLE_WAVEFRONT_SIZE32),
        };
        if is_wave32 { 32 } else { 64 }
    }

    pub fn has_dynamic_stack(self) -> bool {
        match self.format {
            DescriptorFormat::KernelCode => self.is_set(IS_DYNAMIC_CALLSTACK),
            DescriptorFormat::KernelDescriptor => self.is_set(USES_DYNAMIC_STACK),
        }
    }

    /// The bytes of scratch memory that a whole wave needs.
    pub fn wave_scratch(self) -> u64 {
        u64::from(self.sizes().private) * u64::from(self.wave_size())
    }

    /// The VGPRs of a work-item. They include its AGPRs on a GPU that keeps those after the VGPRs.
    pub fn vgprs(self, gpu: &Gpu) -> u32 {
        gpu.simd.decode(self.get(GRANULATED_WORKITEM_VGPR_COUNT) + 1, self.wave_size())
    }

    /// The first register that is an AGPR, on a GPU that keeps those after the VGPRs.
    pub fn accum_offset(self, gpu: &Gpu) -> Option<u32> {
        if gpu.simd.agprs != Agprs::AfterVgprs {
            return None;
        }
        Some((self.get(ACCUM_OFFSET) + 1) * 4)
    }

    /// The SGPRs that the descriptor asks for. From gfx10 on it asks for none, as every wave has
    /// all.
    pub fn requested_sgprs(self, gpu: &Gpu) -> Option<u32> {
        if gpu.isa >= Isa::Gfx10 {
            return None;
        }
        Some((self.get(GRANULATED_WAVEFRONT_SGPR_COUNT) + 1) * 8)
    }

    /// The SGPRs that a wave gets. From gfx8 on, the hardware allocates them in blocks of 16.
    pub fn sgprs(self, gpu: &Gpu) -> Option<u32> {
        let granule = if gpu.isa == Isa::Gfx8 { 16 } else { 8 };
        Some(self.requested_sgprs(gpu)?.next_multiple_of(granule))
    }

    /// The SGPRs that a launch fills with pointers and arguments.
    pub fn user_sgprs(self, gpu: &Gpu) -> u32 {
        if gpu.isa >= Isa::Gfx12_5 {
            self.get(GFX125_USER_SGPR_COUNT)
        } else {
            self.get(USER_SGPR_COUNT)
        }
    }

    /// Adds up the SGPRs of those `inputs` that the kernel asks for.
    fn sgprs_for(self, inputs: &[UserInput]) -> u32 {
        let mut sgprs = 0;
        for &input in inputs {
            if self.asks_for(input) {
                sgprs += input.sgprs;
            }
        }
        sgprs
    }

    /// The first of the two SGPRs with the kernarg pointer, if the kernel asks for that.
    pub fn kernarg_pointer(self) -> Option<u32> {
        if !self.asks_for(KERNARG_SEGMENT_PTR) {
            return None;
        }
        Some(self.sgprs_for(&[PRIVATE_SEGMENT_BUFFER, DISPATCH_PTR, QUEUE_PTR]))
    }

    /// Whether it gets registers beyond `vgprs`: shared ones in wave64, or more as it asks for
    /// them.
    pub fn has_further_vgprs(self, gpu: &Gpu) -> bool {
        match gpu.isa {
            Isa::Gfx6 | Isa::Gfx8 => false,
            Isa::Gfx10 | Isa::Gfx11 => self.get(SHARED_VGPR_COUNT) != 0,
            Isa::Gfx12 => self.is_set(GFX12_ENABLE_DYNAMIC_VGPR),
            Isa::Gfx12_5 | Isa::Gfx13 => self.is_set(GFX125_ENABLE_DYNAMIC_VGPR),
        }
    }

    /// The user SGPRs that the kernel's inputs and preloaded arguments take up.
    pub fn needed_user_sgprs(self) -> u32 {
        self.sgprs_for(&USER_INPUTS) + self.preload().len() as u32
    }

    /// The SGPRs that follow the user SGPRs. They hold the work-group's ids and information, and
    /// the offset of the wave's scratch memory.
    pub fn system_sgprs(self, gpu: &Gpu) -> u32 {
        let mut sgprs = self.get(ENABLE_SGPR_WORKGROUP_ID_X)
            + self.get(ENABLE_SGPR_WORKGROUP_ID_Y)
            + self.get(ENABLE_SGPR_WORKGROUP_ID_Z)
            + self.get(ENABLE_SGPR_WORKGROUP_INFO);
        if self.has_wave_offset(gpu) {
            sgprs += 1;
        }
        sgprs
    }

    /// Whether the last of the system SGPRs has the offset of the wave's scratch memory.
    pub fn has_wave_offset(self, gpu: &Gpu) -> bool {
        self.is_set(ENABLE_PRIVATE_SEGMENT) && !gpu.has_architected_scratch()
    }

    /// Whether the first four SGPRs describe scratch memory as a buffer.
    pub fn has_scratch_buffer(self) -> bool {
        self.asks_for(PRIVATE_SEGMENT_BUFFER)
    }

    /// The VGPRs that a launch fills with the ids of the work-item.
    pub fn initial_vgprs(self, gpu: &Gpu) -> u32 {
        if gpu.packs_work_item_ids() { 1 } else { 1 + self.get(ENABLE_VGPR_WORKITEM_ID).min(2) }
    }

    /// The dwords of the arguments that a launch puts into SGPRs.
    pub fn preload(self) -> Range<u32> {
        if self.format == DescriptorFormat::KernelCode {
            return 0..0;
        }
        let first = self.get(KERNARG_PRELOAD_SPEC_OFFSET);
        first..first + self.get(KERNARG_PRELOAD_SPEC_LENGTH)
    }

    /// Whether the kernel asks for the inputs with which code sets up scratch memory itself.
    pub fn sets_up_scratch(self) -> bool {
        self.asks_for(PRIVATE_SEGMENT_BUFFER) || self.asks_for(FLAT_SCRATCH_INIT)
    }

    /// How many SIMDs share the waves of a work-group: those of one compute unit, or of two.
    pub fn simds(self, gpu: &Gpu) -> u32 {
        if gpu.isa < Isa::Gfx10 || gpu.isa == Isa::Gfx12_5 || self.is_set(WGP_MODE) { 4 } else { 2 }
    }

    /// The values that the hardware puts into registers at a launch.
    pub fn inputs(self) -> Vec<&'static str> {
        let last_work_item_id = self.get(ENABLE_VGPR_WORKITEM_ID);
        let all = [
            ("private_segment_buffer", self.asks_for(PRIVATE_SEGMENT_BUFFER)),
            ("dispatch_ptr", self.asks_for(DISPATCH_PTR)),
            ("queue_ptr", self.asks_for(QUEUE_PTR)),
            ("kernarg_segment_ptr", self.asks_for(KERNARG_SEGMENT_PTR)),
            ("dispatch_id", self.asks_for(DISPATCH_ID)),
            ("flat_scratch_init", self.asks_for(FLAT_SCRATCH_INIT)),
            ("workgroup_id_x", self.is_set(ENABLE_SGPR_WORKGROUP_ID_X)),
            ("workgroup_id_y", self.is_set(ENABLE_SGPR_WORKGROUP_ID_Y)),
            ("workgroup_id_z", self.is_set(ENABLE_SGPR_WORKGROUP_ID_Z)),
            ("workitem_id_x", true),
            ("workitem_id_y", last_work_item_id >= 1),
            ("workitem_id_z", last_work_item_id >= 2),
        ];
        let mut enabled = Vec::new();
        for (name, is_enabled) in all {
            if is_enabled {
                enabled.push(name);
            }
        }
        enabled
    }
}
