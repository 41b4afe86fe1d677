//! Which GPU a code object is for.

use super::elf::Elf;
use super::notes::{Note, NoteChain};
use crate::abi::{self, Gpu, Target};
use crate::bytes::fields::{LE, records};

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
