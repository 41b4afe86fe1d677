//! Tells formats apart by their first bytes, never by a file's name.

use object::elf;

use super::archive::{self, Archive};
use super::format::{Content, Format};
use super::host::{self, Host};
use super::row::{self, Row};
use crate::abi::ELFOSABI_AMDGPU_HSA;
use crate::bytes::fields::has_magic;
use crate::code_object::elf::Elf;
use crate::diagnostic::{Fault, fault};

#[derive(Clone, Copy)]
pub(super) enum Kind {
    CodeObject,
    Container(&'static dyn Format),
}

type Test = fn(&[u8]) -> bool;

/// The first test that passes decides.
const KINDS: [(Test, Kind); 4] = [
    (is_code_object, Kind::CodeObject),
    (host::is_host, Kind::Container(&Host)),
    (archive::is_archive, Kind::Container(&Archive)),
    (row::is_row, Kind::Container(&Row)),
];

pub(super) fn kind(start: &[u8]) -> Option<Kind> {
    KINDS.iter().find(|(test, _)| test(start)).map(|&(_, kind)| kind)
}

/// `None` for a part that is not meant to load.
pub(super) fn kind_of_part(content: Content, bytes: &[u8]) -> Result<Option<Kind>, Fault> {
    let is_foreign = || !is_recognized(bytes) || (host::is_host(bytes) && !is_code_object(bytes));
    match content {
        Content::Container(format) => Ok(Some(Kind::Container(format))),
        Content::AmdgpuCode if is_foreign() && !is_intermediate(bytes) => Err(fault!(
            ContainerDamaged,
            "the entry is for AMDGPU, but holds neither a code object nor bitcode"
        )),
        Content::AmdgpuCode | Content::Anything => {
            Ok(kind(bytes).filter(|_| !is_unloadable_object(bytes)))
        }
    }
}

/// Whether a file that starts with these bytes can be or hold a code object. 64 bytes are enough.
pub(crate) fn is_recognized(start: &[u8]) -> bool {
    kind(start).is_some()
}

pub(crate) fn is_code_object(start: &[u8]) -> bool {
    let is_amdgpu = start.get(18..20) == Some(&elf::EM_AMDGPU.0.to_le_bytes());
    // A 32-bit machine uses the same number for another OS ABI.
    let is_hsa =
        |&os_abi: &u8| os_abi == ELFOSABI_AMDGPU_HSA.0 && (is_amdgpu || host::is_host(start));
    has_magic(start, &elf::ELFMAG, 1) && start.get(7).is_none_or(is_hsa)
}

/// Whether it is a sound AMDGPU file that is not meant to load: unlinked, or debug information only.
pub(crate) fn is_unloadable_object(bytes: &[u8]) -> bool {
    let is_relocatable = bytes.get(16..18) == Some(&elf::ET_REL.0.to_le_bytes());
    // An unlinked object can have more sections than a code object may, but has no segments.
    let has_no_segments = bytes.get(56..58) == Some(&[0, 0]);
    is_code_object(bytes)
        && Elf::parse(bytes)
            .is_ok_and(|elf| elf.why_unloadable().is_some() && is_relocatable == has_no_segments)
}

/// Whether it is what a compiler has yet to finish: LLVM bitcode, SPIR-V, or text.
fn is_intermediate(bytes: &[u8]) -> bool {
    let magics: [&[u8]; 3] = [b"BC\xc0\xde", b"\xde\xc0\x17\x0b", b"\x03\x02\x23\x07"];
    magics.iter().any(|magic| bytes.starts_with(magic))
        || bytes.iter().take(64).all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace())
}
