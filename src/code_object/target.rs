//! Which ABI and GPU a code object is for.

use super::elf::Elf;
use super::notes::{Note, NoteChain};
use crate::abi::{self, Gpu, NoteKind, Target};
use crate::bytes::fields::{LE, records};
use crate::diagnostic::{Fault, fault};

/// Reads the code object version from the ELF header.
///
/// With a wrong byte there, all else would be read by the wrong rules, so the version must agree
/// with the kind of metadata.
pub(super) fn version(elf: &Elf, notes: &[NoteChain]) -> Result<u8, Fault> {
    let os_abi = elf.header.e_ident.os_abi;
    if os_abi != abi::ELFOSABI_AMDGPU_HSA {
        return Err(fault!(
            HeaderInvalid,
            "the OS ABI byte (EI_OSABI) is {}, and AMD HSA is 64",
            os_abi.0
        ));
    }
    let byte = elf.header.e_ident.abi_version;
    let version = u32::from(byte) + 2;
    let has_yaml = find_note(notes, abi::NT_AMD_HSA_METADATA).is_some();
    let has_message_pack = find_note(notes, abi::NT_AMDGPU_METADATA).is_some();
    let why = match version {
        2 if has_message_pack && !has_yaml => "but the metadata is that of version 3 or later",
        3..=6 if has_yaml && !has_message_pack => "but the metadata is that of version 2",
        2..=6 => return Ok(version as u8),
        _ => "which is unknown",
    };
    Err(fault!(
        HeaderInvalid,
        "the ABI version byte (EI_ABIVERSION) is {byte}, for code object version {version}, {why}"
    ))
}

pub(super) fn read(elf: &Elf, version: u8, notes: &[NoteChain]) -> Target {
    if version == 2
        && let Some(note) = find_note(notes, abi::NT_AMD_HSA_ISA_VERSION)
        && let Some(flags) = isa_note_flags(note)
    {
        return Target::from_flags(flags, version);
    }
    Target::from_flags(elf.header.e_flags.get(LE).0, version)
}

fn find_note<'n, 'a>(chains: &'n [NoteChain<'a>], kind: NoteKind) -> Option<&'n Note<'a>> {
    chains.iter().find_map(|chain| chain.find(kind))
}

/// In version 2 the loader takes the GPU from a note. Returns what it says in the form of
/// `e_flags`.
pub(crate) fn isa_note_flags(note: &Note) -> Option<u32> {
    let words: &[object::U32<object::LittleEndian>] = records(note.contents);
    let [_, major, minor, stepping, ..] = words else { return None };
    let major = major.get(LE);
    let minor = minor.get(LE);
    let mut stepping = stepping.get(LE);
    let mut features = 0;
    match (major, minor, stepping) {
        // gfx901, 903, 905 and 907 stand for the GPU before them with XNACK.
        (9, 0, 1 | 3 | 5 | 7) => {
            stepping -= 1;
            features = abi::EF_AMDGPU_FEATURE_XNACK_V3;
        }
        (8, 0, 1) | (8, 1, 0) => features = abi::EF_AMDGPU_FEATURE_XNACK_V3,
        // gfx800 and gfx804 stand for gfx802 and gfx803.
        (8, 0, 0) => stepping = 2,
        (8, 0, 4) => stepping = 3,
        (9, 0, 8..=11) | (9, 1.., _) | (10.., ..) => return None,
        _ => {}
    }
    let gpu = Gpu::by_name(&format!("gfx{major}{minor}{stepping:x}"))?;
    Some(u32::from(gpu.mach) | features)
}
