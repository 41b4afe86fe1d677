//! Which ABI and GPU a code object is for.

use super::elf::Elf;
use super::notes::{Note, NoteChain};
use crate::abi::{self, Gpu, NoteKind, Target};
use crate::bytes::fields::{LE, records};
use crate::diagnostic::{Fault, fault};

/// With a wrong byte here, all else would be read by the wrong rules.
pub(super) fn version(elf: &Elf, notes: &[NoteChain]) -> Result<u8, Fault> {
    let has = |kind: NoteKind| notes.iter().any(|chain| chain.find(kind).is_some());
    let (is_old, is_new) = (has(abi::NT_AMD_HSA_METADATA), has(abi::NT_AMDGPU_METADATA));
    let (os_abi, byte) = (elf.header.e_ident.os_abi, elf.header.e_ident.abi_version);
    let why = match byte {
        _ if os_abi != abi::ELFOSABI_AMDGPU_HSA => {
            return Err(fault!(
                HeaderInvalid,
                "the OS ABI byte (EI_OSABI) is {}, and AMD HSA is 64",
                os_abi.0
            ));
        }
        0 if is_new && !is_old => "but the metadata is that of version 3 or later",
        1..=4 if is_old && !is_new => "but the metadata is that of version 2",
        0..=4 => return Ok(byte + 2),
        _ => "which is unknown",
    };
    let version = u32::from(byte) + 2;
    Err(fault!(
        HeaderInvalid,
        "the ABI version byte (EI_ABIVERSION) is {byte}, for code object version {version}, {why}"
    ))
}

pub(super) fn read(elf: &Elf, version: u8, notes: &[NoteChain]) -> Target {
    let flags = elf.header.e_flags.get(LE).0;
    let isa_note = notes.iter().find_map(|chain| chain.find(abi::NT_AMD_HSA_ISA_VERSION));
    let from_note = isa_note.filter(|_| version == 2).and_then(isa_note_flags);
    Target::from_flags(from_note.unwrap_or(flags), version)
}

/// In version 2 the loader takes the GPU from a note. Returns what it says in the form of `e_flags`.
pub(crate) fn isa_note_flags(note: &Note) -> Option<u32> {
    const XNACK: u32 = 0x100;
    let words: &[object::U32<object::LittleEndian>] = records(note.contents);
    let [_, major, minor, stepping, ..] = words else { return None };
    // gfx901, 903, 905 and 907 stand for the GPU before them with XNACK.
    let (major, minor, stepping, xnack) = match (major.get(LE), minor.get(LE), stepping.get(LE)) {
        (9, 0, odd @ (1 | 3 | 5 | 7)) => (9, 0, odd - 1, XNACK),
        (8, minor @ 0, stepping @ 1) | (8, minor @ 1, stepping @ 0) => (8, minor, stepping, XNACK),
        (8, 0, 0) => (8, 0, 2, 0),
        (8, 0, 4) => (8, 0, 3, 0),
        (9, 0, 8..=11) | (9, 1.., _) | (10.., ..) => return None,
        (major, minor, stepping) => (major, minor, stepping, 0),
    };
    Some(u32::from(Gpu::by_name(&format!("gfx{major}{minor}{stepping:x}"))?.mach) | xnack)
}
