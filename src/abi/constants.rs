//! Constants, under the names that LLVM's "AMDGPU Usage" guide gives them.

use object::elf::{OsAbi, RelocationType, SymbolType};

pub(crate) const ELFOSABI_AMDGPU_HSA: OsAbi = OsAbi(64);

/// Lower GPU numbers are none, or of the R600 family.
pub(crate) const EF_AMDGPU_MACH_AMDGCN_FIRST: u8 = 0x20;

/// The type of a kernel's symbol in code object version 2.
pub(crate) const STT_AMDGPU_HSA_KERNEL: SymbolType = SymbolType(10);

pub(crate) const R_AMDGPU_ABS32_LO: RelocationType = RelocationType(1);
pub(crate) const R_AMDGPU_ABS32_HI: RelocationType = RelocationType(2);
pub(crate) const R_AMDGPU_ABS64: RelocationType = RelocationType(3);
pub(crate) const R_AMDGPU_ABS32: RelocationType = RelocationType(6);
pub(crate) const R_AMDGPU_RELATIVE64: RelocationType = RelocationType(13);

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

/// In bytes, under ROCr's names.
pub(crate) const MAX_WAVE_SCRATCH: u64 = 8_387_584;
pub(crate) const MAX_WAVE_SCRATCH_GFX12: u64 = 67_106_816;
