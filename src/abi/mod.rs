//! Facts of the AMDGPU ABI, under the names that LLVM's "AMDGPU Usage" guide gives them.

mod descriptor;
mod gpu;
mod target;

pub(crate) use descriptor::{Descriptor, DescriptorFormat};
pub(crate) use gpu::{Gpu, Isa, Release};
pub(crate) use target::{Setting, Target};

use object::elf::{OsAbi, SymbolType};

pub(crate) const ELFOSABI_AMDGPU_HSA: OsAbi = OsAbi(64);

/// Lower GPU numbers are none, or of the R600 family.
pub(crate) const EF_AMDGPU_MACH_AMDGCN_FIRST: u8 = 0x20;

/// The type of a kernel's symbol in code object version 2.
pub(crate) const STT_AMDGPU_HSA_KERNEL: SymbolType = SymbolType(10);

pub(crate) const R_AMDGPU_ABS32_LO: u32 = 1;
pub(crate) const R_AMDGPU_ABS32_HI: u32 = 2;
pub(crate) const R_AMDGPU_ABS64: u32 = 3;
pub(crate) const R_AMDGPU_ABS32: u32 = 6;
pub(crate) const R_AMDGPU_RELATIVE64: u32 = 13;

/// A note's owner and type.
pub(crate) type NoteKind = (&'static [u8], u32);
pub(crate) const NT_AMD_HSA_CODE_OBJECT_VERSION: NoteKind = (b"AMD", 1);
pub(crate) const NT_AMD_HSA_ISA_VERSION: NoteKind = (b"AMD", 3);
pub(crate) const NT_AMD_HSA_METADATA: NoteKind = (b"AMD", 10);
pub(crate) const NT_AMDGPU_METADATA: NoteKind = (b"AMDGPU", 32);

pub(crate) const HANDLE_SECTION: &[u8] = b".amdgpu.kernel.runtime.handle";

/// A runtime handle: the descriptor's address, then the two sizes.
pub(crate) const HANDLE_SIZE: u64 = 16;
pub(crate) const POINTER_SIZE: u64 = 8;

pub(crate) const ENTRY_POINT_ALIGN: u64 = 256;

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
