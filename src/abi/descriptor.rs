//! The two layouts of a kernel descriptor.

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

    /// The values that the hardware puts into registers at a launch.
    pub fn inputs(self) -> Vec<&'static str> {
        let rsrc2 = self.word(52);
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
