//! Decodes the few instructions that compute, keep or use a code or data address.

use super::encoding::Encoding;
use super::length::{self, LITERAL_32, LITERAL_64, bits};
use crate::abi::Isa;

/// A place that can hold the low half of an address, which is enough to tell addresses apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Slot {
    Scalar(u32),
    /// One lane of a vector register, or of its copy. Scalars are spilled there.
    Lane(Vector, u32),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Vector {
    Register(u32),
    Accumulator(u32),
    /// In the stack frame, at the offset from a register and the one from the instruction.
    Stack(u32, u32),
}

#[derive(Clone, Copy)]
pub(crate) struct StackAccess {
    pub vector: u32,
    /// The scalar operand that is added to `offset`.
    pub base: u32,
    pub offset: u32,
}

/// By the calling convention, the stack pointer and the frame pointer.
const FRAME_REGISTERS: [u32; 2] = [32, 33];

/// Registers are numbers of scalar registers, and distances are in bytes, modulo 2^64.
#[derive(Clone, Copy)]
pub(crate) enum Operation {
    Other,
    End,
    /// From the next instruction.
    Branch {
        distance: u64,
        is_conditional: bool,
    },
    /// From the next instruction.
    CallRelative(u64),
    Call(u32),
    /// A return, a tail call or a long branch.
    Jump(u32),
    GetPc(u32),
    Add {
        to: u32,
        from: u32,
        distance: u64,
    },
    LoadPointer {
        to: u32,
        from: u32,
        distance: u64,
    },
    Copy {
        to: Slot,
        from: Slot,
    },
    CopyPair {
        to: u32,
        from: u32,
    },
    CopyVector {
        to: Vector,
        from: Vector,
    },
    /// An offset in the stack frame that is too large for a `Spill` or `Reload` to hold.
    FrameOffset {
        to: u32,
        offset: u32,
    },
    Spill(StackAccess),
    Reload(StackAccess),
    Overwrite {
        first: u32,
        count: u32,
    },
}

/// An instruction's first words, and its size in bytes.
#[derive(Clone, Copy)]
pub(crate) struct Instruction {
    pub(super) words: [u32; 3],
    pub size: usize,
}

impl Instruction {
    /// The one that `code` starts with.
    pub fn read(isa: Isa, code: &[u8]) -> Option<Self> {
        let (all, _) = code.as_chunks();
        let words =
            [0, 1, 2].map(|index| all.get(index).map_or(0, |&word| u32::from_le_bytes(word)));
        let size = length::words(isa, words[0], words[1])? * 4;
        (size <= code.len()).then_some(Self { words, size })
    }

    pub fn operation(self, isa: Isa) -> Operation {
        let words = self.words;
        match Encoding::of(isa, words[0]) {
            Encoding::VectorShort => vector_short(words[0]),
            Encoding::VectorLong => vector_long(isa, words),
            Encoding::Scalar => scalar(isa, words),
            Encoding::ScalarMemory => scalar_memory(isa, words),
            Encoding::Memory => stack_access(isa, words).unwrap_or(Operation::Other),
            Encoding::VectorPacked | Encoding::VectorDual | Encoding::Lds | Encoding::Other => {
                Operation::Other
            }
        }
    }

    /// Whether it is `s_trap`, after which a compiler may put anything.
    pub fn is_trap(self, isa: Isa) -> bool {
        self.words[0] >> 16 == if isa >= Isa::Gfx11 { 0xbf90 } else { 0xbf92 }
    }

    pub fn scalar_load(self, isa: Isa) -> Option<ScalarLoad> {
        (Encoding::of(isa, self.words[0]) == Encoding::ScalarMemory)
            .then(|| scalar_load(isa, self.words))?
    }
}

/// `s_load_dword` and its wider kin.
#[derive(Clone, Copy)]
pub(crate) struct ScalarLoad {
    pub to: u32,
    pub count: u32,
    pub base: u32,
    /// `None` if a register is added too.
    pub distance: Option<u64>,
}

fn overwrite(register: u32) -> Operation {
    Operation::Overwrite { first: register, count: 1 }
}

fn frame_offset(to: u32, offset: u32) -> Operation {
    if FRAME_REGISTERS.contains(&to) {
        overwrite(to)
    } else {
        Operation::FrameOffset { to, offset }
    }
}

fn sign_extend(value: u32, width: u32) -> u64 {
    ((u64::from(value) << (64 - width)) as i64 >> (64 - width)) as u64
}

/// The value of a scalar operand that is a constant.
pub(super) fn constant(operand: u32, words: [u32; 3]) -> Option<u64> {
    match operand {
        128..=192 => Some(u64::from(operand - 128)),
        193..=208 => Some(u64::from(operand - 192).wrapping_neg()),
        LITERAL_32 => Some(sign_extend(words[1], 32)),
        LITERAL_64 => Some(u64::from(words[1]) | u64::from(words[2]) << 32),
        _ => None,
    }
}

fn scalar(isa: Isa, words: [u32; 3]) -> Operation {
    use Isa::*;
    let (to, from) = (bits(words[0], 22, 16), bits(words[0], 7, 0));
    let distance = sign_extend(bits(words[0], 15, 0), 16).wrapping_mul(4);
    match (bits(words[0], 29, 23), isa) {
        // SOPP.
        (0x7f, _) => match (to, isa >= Gfx11) {
            (0x01 | 0x1b, false) | (0x30 | 0x31, true) | (0x1f, _) => Operation::End,
            (0x02, false) | (0x20, true) => Operation::Branch { distance, is_conditional: false },
            (0x04..=0x09 | 0x17..=0x1a, false) | (0x21..=0x2a, true) => {
                Operation::Branch { distance, is_conditional: true }
            }
            _ => Operation::Other,
        },
        // SOP1.
        (0x7d, _) => match (bits(words[0], 15, 8), isa) {
            (0x03, Gfx10) | (0x00, Gfx8 | Gfx11 | Gfx12 | Gfx12_5) => match from {
                // A kernel's frame starts at 0, and so may have no pointer.
                LITERAL_32 => frame_offset(to, words[1]),
                _ => Operation::Copy { to: Slot::Scalar(to), from: Slot::Scalar(from) },
            },
            (0x04, Gfx10) | (0x01, Gfx8 | Gfx11 | Gfx12 | Gfx12_5) => {
                Operation::CopyPair { to, from }
            }
            (0x1c, Gfx8) | (0x1f, Gfx10) | (0x47, Gfx11 | Gfx12 | Gfx12_5) => Operation::GetPc(to),
            (0x1d, Gfx8) | (0x20, Gfx10) | (0x48, Gfx11 | Gfx12 | Gfx12_5) => Operation::Jump(from),
            (0x1e, Gfx8) | (0x21, Gfx10) | (0x49, Gfx11 | Gfx12 | Gfx12_5) => Operation::Call(from),
            (0x4b, Gfx12_5) => constant(from, words).map_or(Operation::Jump(from), |distance| {
                Operation::Branch { distance, is_conditional: false }
            }),
            // Barriers and sleeps, whose destination field is unused.
            (0x4e | 0x4f | 0x51..=0x53 | 0x57 | 0x58, Gfx12 | Gfx12_5) => Operation::Other,
            _ => overwrite(to),
        },
        // SOPK: s_call_b64; s_movk_i32; and then those that make no address, with SOPC.
        (0x75, Gfx8) | (0x76, Gfx10) | (0x74, Gfx11 | Gfx12 | Gfx12_5) => {
            Operation::CallRelative(distance)
        }
        (0x60, _) => frame_offset(to, bits(words[0], 15, 0)),
        (0x61..=0x7e, _) => Operation::Other,
        // SOP2: s_add_u32, s_sub_u32, s_add_i32 and s_add_nc_u64.
        (opcode, _) => match (opcode, constant(bits(words[0], 15, 8), words)) {
            (0x00, Some(distance)) => Operation::Add { to, from, distance },
            (0x01, Some(distance)) => {
                Operation::Add { to, from, distance: distance.wrapping_neg() }
            }
            (0x02, Some(offset)) if FRAME_REGISTERS.contains(&from) => {
                frame_offset(to, offset as u32)
            }
            (0x53, Some(distance)) if isa >= Gfx12 => Operation::Add { to, from, distance },
            _ => overwrite(to),
        },
    }
}

fn scalar_memory(isa: Isa, words: [u32; 3]) -> Operation {
    match scalar_load(isa, words) {
        Some(ScalarLoad { to, count: 2, base, distance: Some(distance) }) => {
            Operation::LoadPointer { to, from: base, distance }
        }
        Some(ScalarLoad { to, count, .. }) => Operation::Overwrite { first: to, count },
        None => Operation::Other,
    }
}

fn scalar_load(isa: Isa, [first, second, _]: [u32; 3]) -> Option<ScalarLoad> {
    let (opcode, distance) = match isa {
        Isa::Gfx8 => (
            bits(first, 25, 18),
            (bits(first, 17, 14) & 9 == 8).then(|| sign_extend(bits(second, 20, 0), 21)),
        ),
        Isa::Gfx10 => (
            bits(first, 25, 18),
            (second >> 25 == 125).then(|| sign_extend(bits(second, 20, 0), 21)),
        ),
        Isa::Gfx11 => (
            bits(first, 25, 18),
            (second >> 25 == 124).then(|| sign_extend(bits(second, 20, 0), 21)),
        ),
        _ => (
            bits(first, 18, 13),
            (second >> 25 == 124).then(|| sign_extend(bits(second, 23, 0), 24)),
        ),
    };
    let count = match opcode {
        0..=4 => 1 << opcode,
        5 if isa >= Isa::Gfx12 => 3,
        _ => return None,
    };
    Some(ScalarLoad { to: bits(first, 12, 6), count, base: bits(first, 5, 0) * 2, distance })
}

/// A source operand that is a vector register.
fn register(operand: u32) -> Option<Vector> {
    operand.checked_sub(256).map(Vector::Register)
}

/// VOP1: v_mov_b32 and v_readfirstlane_b32.
fn vector_short(word: u32) -> Operation {
    let to = bits(word, 24, 17);
    match (word >> 25, bits(word, 16, 9), register(bits(word, 8, 0))) {
        (0x3f, 1, Some(from)) => Operation::CopyVector { to: Vector::Register(to), from },
        (0x3f, 2, _) => overwrite(to),
        _ => Operation::Other,
    }
}

/// VOP3: v_readlane_b32, v_writelane_b32, v_readfirstlane_b32, and the moves to and from accumulators.
fn vector_long(isa: Isa, words: [u32; 3]) -> Operation {
    let (to, from) = (bits(words[0], 7, 0), bits(words[1], 8, 0));
    let lane = bits(words[1], 17, 9).checked_sub(128).filter(|&lane| lane < 64);
    match (bits(words[0], 25, 16), isa == Isa::Gfx8, lane, register(from)) {
        (0x289, true, Some(lane), Some(from)) | (0x360, false, Some(lane), Some(from)) => {
            Operation::Copy { to: Slot::Scalar(to), from: Slot::Lane(from, lane) }
        }
        (0x289 | 0x142, true, ..) | (0x360 | 0x182, false, ..) => overwrite(to),
        (0x28a, true, Some(lane), _) | (0x361, false, Some(lane), _) => {
            Operation::Copy { to: Slot::Lane(Vector::Register(to), lane), from: Slot::Scalar(from) }
        }
        (0x3d8, true, ..) => Operation::CopyVector {
            to: Vector::Register(to),
            from: Vector::Accumulator(from & 0xff),
        },
        (0x3d9, true, _, Some(from)) => Operation::CopyVector { to: Vector::Accumulator(to), from },
        _ => Operation::Other,
    }
}

/// A 32-bit load or store at a constant offset in the stack frame, which is how a vector register
/// full of spilled scalars is itself spilled.
fn stack_access(isa: Isa, [first, second, third]: [u32; 3]) -> Option<Operation> {
    const LOAD: u32 = 0x14;
    let store = if isa >= Isa::Gfx11 { 0x1a } else { 0x1c };
    let (opcode, offset, stored, loaded) = match (first >> 26, isa) {
        // MUBUF without an address register.
        (0x38, Isa::Gfx8 | Isa::Gfx10) if bits(first, 13, 12) == 0 => {
            let opcode = bits(first, 24, 18);
            let opcode = if isa == Isa::Gfx10 && opcode == 0x0c { LOAD } else { opcode };
            (opcode, bits(first, 11, 0), bits(second, 15, 8), bits(second, 15, 8))
        }
        // FLAT, in the scratch segment.
        (0x37, Isa::Gfx8) if bits(first, 15, 13) == 2 => {
            (bits(first, 24, 18), bits(first, 12, 0), bits(second, 15, 8), second >> 24)
        }
        (0x37, Isa::Gfx11) if bits(first, 17, 16) == 1 && bits(second, 23, 23) == 0 => {
            (bits(first, 24, 18), bits(first, 12, 0), bits(second, 15, 8), second >> 24)
        }
        (0x3b, _) if bits(first, 25, 24) == 1 && bits(second, 17, 17) == 0 => {
            (bits(first, 21, 14), third >> 8, bits(second, 30, 23), bits(second, 7, 0))
        }
        _ => return None,
    };
    let base = match first >> 26 {
        0x38 => second >> 24,
        0x37 => bits(second, 22, 16),
        _ => bits(first, 6, 0),
    };
    match opcode {
        LOAD => Some(Operation::Reload(StackAccess { vector: loaded, base, offset })),
        _ if opcode == store => {
            Some(Operation::Spill(StackAccess { vector: stored, base, offset }))
        }
        _ => None,
    }
}
