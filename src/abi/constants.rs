//! Constants, under the names that LLVM's "AMDGPU Usage" guide gives them.

use object::elf::{OsAbi, RelocationType, SymbolType};

pub(crate) const ELFOSABI_AMDGPU_HSA: OsAbi = OsAbi(64);

/// A lower value of `EF_AMDGPU_MACH` names either no GPU or one of the R600 family.
pub(crate) const EF_AMDGPU_MACH_AMDGCN_FIRST: u8 = 0x20;

/// Up to code object version 3, `e_flags` has one bit for each target feature.
pub(crate) const EF_AMDGPU_FEATURE_XNACK_V3: u32 = 0x100;
pub(crate) const EF_AMDGPU_FEATURE_SRAMECC_V3: u32 = 0x200;

/// From version 4 on it has two: 0 means unsupported, 1 any, 2 off and 3 on.
pub(crate) const EF_AMDGPU_FEATURE_XNACK_V4: u32 = 0x300;
pub(crate) const EF_AMDGPU_FEATURE_SRAMECC_V4: u32 = 0xc00;

/// The type of a kernel's symbol in code object version 2.
pub(crate) const STT_AMDGPU_HSA_KERNEL: SymbolType = SymbolType(10);

pub(crate) const R_AMDGPU_ABS32_LO: RelocationType = RelocationType(1);
pub(crate) const R_AMDGPU_ABS32_HI: RelocationType = RelocationType(2);
pub(crate) const R_AMDGPU_ABS64: RelocationType = RelocationType(3);
pub(crate) const R_AMDGPU_ABS32: RelocationType = RelocationType(6);
pub(crate) const R_AMDGPU_RELATIVE64: RelocationType = RelocationType(13);

/// Identifies a kind of note. A type number has a meaning only together with its owner's name.
#[derive(Clone, Copy)]
pub(crate) struct NoteKind {
    pub owner: &'static [u8],
    pub n_type: u32,
}

pub(crate) const NT_AMD_HSA_CODE_OBJECT_VERSION: NoteKind = NoteKind { owner: b"AMD", n_type: 1 };
pub(crate) const NT_AMD_HSA_ISA_VERSION: NoteKind = NoteKind { owner: b"AMD", n_type: 3 };
pub(crate) const NT_AMD_HSA_METADATA: NoteKind = NoteKind { owner: b"AMD", n_type: 10 };
pub(crate) const NT_AMDGPU_METADATA: NoteKind = NoteKind { owner: b"AMDGPU", n_type: 32 };

pub(crate) const HANDLE_SECTION: &[u8] = b".amdgpu.kernel.runtime.handle";

/// A runtime handle holds the descriptor's address, then the private and group segment sizes.
pub(crate) const HANDLE_SIZE: u64 = 16;
pub(crate) const POINTER_SIZE: u64 = 8;

pub(crate) const ENTRY_POINT_ALIGN: u64 = 256;

/// ROCr gives a wave at most this many bytes of scratch memory. The names are ROCr's own.
pub(crate) const MAX_WAVE_SCRATCH: u64 = 8_387_584;
pub(crate) const MAX_WAVE_SCRATCH_GFX12: u64 = 67_106_816;
