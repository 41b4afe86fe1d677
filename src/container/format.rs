//! Tells formats apart by their first bytes, never by a file's name.

use object::elf;

use super::{archive, row};
use crate::abi::ELFOSABI_AMDGPU_HSA;
use crate::code_object::elf::Elf;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    CodeObject,
    /// Any other 64-bit little-endian ELF file.
    Host,
    Archive,
    /// One or more of the next three, with zeros between them.
    Row,
    Bundle,
    Compressed,
    OffloadBinary,
}

impl Format {
    /// A file that ends inside a magic number counts as having it, so that it is found damaged.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        if has_magic(bytes, &elf::ELFMAG, 1) {
            Self::of_elf(bytes)
        } else if has_magic(bytes, archive::MAGIC, 4) {
            Some(Self::Archive)
        } else {
            row::format_of_item(bytes).map(|_| Self::Row)
        }
    }

    fn of_elf(bytes: &[u8]) -> Option<Self> {
        let is_hsa: Option<bool> = bytes.get(7).map(|&os_abi| os_abi == ELFOSABI_AMDGPU_HSA.0);
        let is_amdgpu: bool = bytes.get(18..20) == Some(&elf::EM_AMDGPU.0.to_le_bytes());
        let is_64_bit: bool = bytes.get(4..6) == Some(&[elf::ELFCLASS64.0, elf::ELFDATA2LSB.0]);
        match is_hsa {
            None => Some(Self::CodeObject),
            // A 32-bit machine uses the same number for another OS ABI.
            Some(true) if is_amdgpu || is_64_bit => Some(Self::CodeObject),
            Some(_) => (is_64_bit && !is_amdgpu).then_some(Self::Host),
        }
    }
}

/// Whether `bytes` starts with `magic`, or is at least `shortest` bytes of it.
pub(super) fn has_magic(bytes: &[u8], magic: &[u8], shortest: usize) -> bool {
    bytes.starts_with(magic) || (bytes.len() >= shortest && magic.starts_with(bytes))
}

/// Whether a file that starts with these bytes can be or hold a code object. 64 bytes are enough.
pub(crate) fn is_recognized(start: &[u8]) -> bool {
    Format::of(start).is_some()
}

pub(crate) fn is_code_object(start: &[u8]) -> bool {
    Format::of(start) == Some(Format::CodeObject)
}

/// Whether it is a sound AMDGPU file that is not meant to load: unlinked, or debug information only.
pub(crate) fn is_unloadable_object(bytes: &[u8]) -> bool {
    let is_relocatable: bool = bytes.get(16..18) == Some(&elf::ET_REL.0.to_le_bytes());
    // An unlinked object can have more sections than a code object may, but has no segments.
    let has_no_segments: bool = bytes.get(56..58) == Some(&[0, 0]);
    is_code_object(bytes)
        && Elf::parse(bytes)
            .is_ok_and(|elf| elf.why_unloadable().is_some() && is_relocatable == has_no_segments)
}

/// Whether it is what a compiler has yet to finish: LLVM bitcode, SPIR-V, or text.
pub(super) fn is_intermediate(bytes: &[u8]) -> bool {
    let magics: [&[u8]; 3] = [b"BC\xc0\xde", b"\xde\xc0\x17\x0b", b"\x03\x02\x23\x07"];
    magics.iter().any(|magic| bytes.starts_with(magic))
        || bytes.iter().take(64).all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace())
}
