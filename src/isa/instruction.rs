//! Decodes the few instructions that compute, keep or use a code or data address.

use super::encoding::Encoding;
use super::fields::{
    FIRST_VGPR, LITERAL_32, LITERAL_64, S_ADD_I32, S_ADD_NC_U64, S_ADD_U32, S_SUB_U32, SOP1, SOPC,
    SOPP, V_MOV_B32, V_READFIRSTLANE_B32, bits, is_set,
};
use super::length;
use crate::abi::Isa::{self, *};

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
    /// A copy in the stack frame. The first offset comes from a register, and the second from the
    /// instruction.
    Stack(u32, u32),
}

#[derive(Clone, Copy)]
pub(crate) struct StackAccess {
    pub vector: u32,
    /// The scalar operand that is added to `offset`.
    pub base: u32,
    pub offset: u32,
}

/// The calling convention keeps the stack pointer and the frame pointer in these SGPRs.
const FRAME_REGISTERS: [u32; 2] = [32, 33];

/// What an instruction does to addresses and to the flow of control.
///
/// Registers are numbers of scalar registers, and distances are in bytes, modulo 2^64.
#[derive(Clone, Copy)]
pub(crate) enum Operation {
    Other,
    End,
    /// The distance counts from the next instruction.
    Branch {
        distance: u64,
        is_conditional: bool,
    },
    /// The distance counts from the next instruction.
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
    /// Reads the instruction that `code` starts with.
    #[inline]
    pub fn read(isa: Isa, code: &[u8]) -> Option<Self> {
        let (all, _) = code.as_chunks();
        let word = |index: usize| all.get(index).copied().map_or(0, u32::from_le_bytes);
        let words = [word(0), word(1), word(2)];
        let size = length::words(isa, words[0], words[1])? * 4;
        (size <= code.len()).then_some(Self { words, size })
    }

    #[inline]
    pub fn operation(self, isa: Isa) -> Operation {
        let words = self.words;
        match Encoding::of(isa, words[0]) {
            Encoding::Vop1 => vop1(words[0]),
            Encoding::Vop3 | Encoding::Vop3p if isa == Gfx8 => vector_long(isa, words),
            Encoding::Vop3 => vector_long(isa, words),
            Encoding::Sop1 | Encoding::Sop2 | Encoding::Sopk | Encoding::Sopp => scalar(isa, words),
            Encoding::Smem => scalar_memory(isa, words),
            Encoding::Flat | Encoding::Buffer => {
                stack_access(isa, words).unwrap_or(Operation::Other)
            }
            Encoding::Vop2
            | Encoding::Vopc
            | Encoding::Vop3p
            | Encoding::Vopd
            | Encoding::Sopc
            | Encoding::Ds
            | Encoding::Other => Operation::Other,
        }
    }

    /// Whether it is `s_trap 2`, which ends the kernel, so that a compiler may put anything after it.
    pub fn is_abort(self, isa: Isa) -> bool {
        self.words[0] == if isa >= Gfx11 { 0xbf90_0002 } else { 0xbf92_0002 }
    }

    #[inline]
    pub fn scalar_load(self, isa: Isa) -> Option<ScalarLoad> {
        if Encoding::of(isa, self.words[0]) != Encoding::Smem {
            return None;
        }
        scalar_load(isa, self.words)
    }
}

/// An `s_load_dword`, or one of its wider forms.
#[derive(Clone, Copy)]
pub(crate) struct ScalarLoad {
    pub to: u32,
    pub count: u32,
    pub base: u32,
    /// The constant that is added to `base`. It is `None` if a register is added too.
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

pub(super) fn sign_extend(value: u32, width: u32) -> u64 {
    let unused_bits = 64 - width;
    let at_top = (u64::from(value) << unused_bits) as i64;
    (at_top >> unused_bits) as u64
}

/// The value of a scalar operand that is a constant.
#[inline]
pub(super) fn constant(operand: u32, words: [u32; 3]) -> Option<u64> {
    match operand {
        // These operands stand for 0 to 64, and for -1 to -16.
        128..=192 => Some(u64::from(operand - 128)),
        193..=208 => Some(u64::from(operand - 192).wrapping_neg()),
        LITERAL_32 => Some(sign_extend(words[1], 32)),
        LITERAL_64 => Some(u64::from(words[1]) | u64::from(words[2]) << 32),
        _ => None,
    }
}

fn scalar(isa: Isa, words: [u32; 3]) -> Operation {
    let first = words[0];
    match (bits(first, 29, 23), isa) {
        (SOPP, _) => sopp(isa, first),
        (SOP1, _) => sop1(isa, words),
        // s_call_b64.
        (0x75, Gfx8) | (0x76, Gfx10) | (0x74, Gfx11 | Gfx12 | Gfx12_5) => {
            Operation::CallRelative(branch_distance(first))
        }
        // s_movk_i32.
        (0x60, _) => frame_offset(bits(first, 22, 16), bits(first, 15, 0)),
        // The rest of SOPK, and SOPC, make no address.
        (0x61..SOP1 | SOPC, _) => Operation::Other,
        (opcode, _) => sop2(isa, opcode, words),
    }
}

/// Converts an instruction's signed count of words to bytes.
fn branch_distance(word: u32) -> u64 {
    sign_extend(bits(word, 15, 0), 16).wrapping_mul(4)
}

#[inline]
fn sopp(isa: Isa, word: u32) -> Operation {
    let opcode = bits(word, 22, 16);
    let distance = branch_distance(word);
    let branch = Operation::Branch { distance, is_conditional: false };
    let conditional_branch = Operation::Branch { distance, is_conditional: true };
    if isa >= Gfx11 {
        match opcode {
            0x1f | 0x30 | 0x31 => Operation::End,
            0x20 => branch,
            0x21..=0x2a => conditional_branch,
            _ => Operation::Other,
        }
    } else {
        match opcode {
            0x01 | 0x1b | 0x1f => Operation::End,
            0x02 => branch,
            0x04..=0x09 | 0x17..=0x1a => conditional_branch,
            _ => Operation::Other,
        }
    }
}

fn sop1(isa: Isa, words: [u32; 3]) -> Operation {
    let to = bits(words[0], 22, 16);
    let from = bits(words[0], 7, 0);
    match (bits(words[0], 15, 8), isa) {
        // s_mov_b32.
        (0x03, Gfx10) | (0x00, Gfx8 | Gfx11 | Gfx12 | Gfx12_5) => match from {
            // A kernel's frame starts at 0, and so may have no pointer.
            LITERAL_32 => frame_offset(to, words[1]),
            _ => Operation::Copy { to: Slot::Scalar(to), from: Slot::Scalar(from) },
        },
        // s_mov_b64.
        (0x04, Gfx10) | (0x01, Gfx8 | Gfx11 | Gfx12 | Gfx12_5) => Operation::CopyPair { to, from },
        // s_getpc_b64, s_setpc_b64 and s_swappc_b64.
        (0x1c, Gfx8) | (0x1f, Gfx10) | (0x47, Gfx11 | Gfx12 | Gfx12_5) => Operation::GetPc(to),
        (0x1d, Gfx8) | (0x20, Gfx10) | (0x48, Gfx11 | Gfx12 | Gfx12_5) => Operation::Jump(from),
        (0x1e, Gfx8) | (0x21, Gfx10) | (0x49, Gfx11 | Gfx12 | Gfx12_5) => Operation::Call(from),
        // s_add_pc_i64.
        (0x4b, Gfx12_5) => match constant(from, words) {
            Some(distance) => Operation::Branch { distance, is_conditional: false },
            None => Operation::Jump(from),
        },
        // Barriers and sleeps do not use their destination field.
        (0x4e | 0x4f | 0x51..=0x53 | 0x57 | 0x58, Gfx12 | Gfx12_5) => Operation::Other,
        _ => overwrite(to),
    }
}

fn sop2(isa: Isa, opcode: u32, words: [u32; 3]) -> Operation {
    let to = bits(words[0], 22, 16);
    let from = bits(words[0], 7, 0);
    let Some(value) = constant(bits(words[0], 15, 8), words) else {
        return overwrite(to);
    };
    match opcode {
        S_ADD_U32 => Operation::Add { to, from, distance: value },
        S_SUB_U32 => Operation::Add { to, from, distance: value.wrapping_neg() },
        S_ADD_I32 if FRAME_REGISTERS.contains(&from) => frame_offset(to, value as u32),
        S_ADD_NC_U64 if isa >= Gfx12 => Operation::Add { to, from, distance: value },
        _ => overwrite(to),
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

#[inline]
fn scalar_load(isa: Isa, [first, second, _]: [u32; 3]) -> Option<ScalarLoad> {
    let opcode = if isa >= Gfx12 { bits(first, 18, 13) } else { bits(first, 25, 18) };
    let offset_width = if isa >= Gfx12 { 24 } else { 21 };
    let offset = sign_extend(bits(second, offset_width - 1, 0), offset_width);
    let is_constant = match isa {
        // The IMM bit must be set, and the SOE bit, which adds a register, must be clear.
        Gfx8 => is_set(first, 17) && !is_set(first, 14),
        // The register that is added must be the null register.
        Gfx10 => bits(second, 31, 25) == 125,
        _ => bits(second, 31, 25) == 124,
    };
    let distance = is_constant.then_some(offset);
    let count = match opcode {
        0..=4 => 1 << opcode,
        5 if isa >= Gfx12 => 3,
        _ => return None,
    };
    Some(ScalarLoad { to: bits(first, 12, 6), count, base: bits(first, 5, 0) * 2, distance })
}

/// The vector register that a source operand names, if it names one.
fn vector_register(operand: u32) -> Option<Vector> {
    operand.checked_sub(FIRST_VGPR).map(Vector::Register)
}

/// The lane that an operand selects, if it is one of the constants 0 to 63.
fn constant_lane(operand: u32) -> Option<u32> {
    operand.checked_sub(128).filter(|&lane| lane < 64)
}

fn vop1(word: u32) -> Operation {
    let to = bits(word, 24, 17);
    match (bits(word, 16, 9), vector_register(bits(word, 8, 0))) {
        (V_MOV_B32, Some(from)) => Operation::CopyVector { to: Vector::Register(to), from },
        (V_READFIRSTLANE_B32, _) => overwrite(to),
        _ => Operation::Other,
    }
}

fn vector_long(isa: Isa, [first, second, _]: [u32; 3]) -> Operation {
    let to = bits(first, 7, 0);
    let source = bits(second, 8, 0);
    let lane = constant_lane(bits(second, 17, 9));
    match (bits(first, 25, 16), isa) {
        // v_readlane_b32.
        (0x289, Gfx8) | (0x360, Gfx10 | Gfx11 | Gfx12 | Gfx12_5) => {
            match (vector_register(source), lane) {
                (Some(from), Some(lane)) => {
                    Operation::Copy { to: Slot::Scalar(to), from: Slot::Lane(from, lane) }
                }
                _ => overwrite(to),
            }
        }
        // v_readfirstlane_b32.
        (0x142, Gfx8) | (0x182, Gfx10 | Gfx11 | Gfx12 | Gfx12_5) => overwrite(to),
        // v_writelane_b32.
        (0x28a, Gfx8) | (0x361, Gfx10 | Gfx11 | Gfx12 | Gfx12_5) => match lane {
            Some(lane) => Operation::Copy {
                to: Slot::Lane(Vector::Register(to), lane),
                from: Slot::Scalar(source),
            },
            None => Operation::Other,
        },
        // v_accvgpr_read_b32.
        (0x3d8, Gfx8) => Operation::CopyVector {
            to: Vector::Register(to),
            from: Vector::Accumulator(source & 0xff),
        },
        // v_accvgpr_write_b32.
        (0x3d9, Gfx8) => match vector_register(source) {
            Some(from) => Operation::CopyVector { to: Vector::Accumulator(to), from },
            None => Operation::Other,
        },
        _ => Operation::Other,
    }
}

/// A 32-bit load or store at a constant offset in the stack frame, which is how a vector register
/// full of spilled scalars is itself spilled.
fn stack_access(isa: Isa, words: [u32; 3]) -> Option<Operation> {
    let StackFields { opcode, base, offset, stored, loaded } = stack_fields(isa, words)?;
    let is_load = opcode == 0x14 || (isa == Gfx10 && opcode == 0x0c);
    let store_opcode = if isa >= Gfx11 { 0x1a } else { 0x1c };
    if is_load {
        Some(Operation::Reload(StackAccess { vector: loaded, base, offset }))
    } else if opcode == store_opcode {
        Some(Operation::Spill(StackAccess { vector: stored, base, offset }))
    } else {
        None
    }
}

/// The fields of a memory instruction whose address has no VGPR in it.
struct StackFields {
    opcode: u32,
    base: u32,
    offset: u32,
    /// The VGPR that a store reads.
    stored: u32,
    /// The VGPR that a load writes.
    loaded: u32,
}

fn stack_fields(isa: Isa, [first, second, third]: [u32; 3]) -> Option<StackFields> {
    let flat = StackFields {
        opcode: bits(first, 24, 18),
        base: bits(second, 22, 16),
        offset: bits(first, 12, 0),
        stored: bits(second, 15, 8),
        loaded: bits(second, 31, 24),
    };
    match (first >> 26, isa) {
        // MUBUF without an address register.
        (0x38, Gfx8 | Gfx10) if bits(first, 13, 12) == 0 => Some(StackFields {
            opcode: bits(first, 24, 18),
            base: bits(second, 31, 24),
            offset: bits(first, 11, 0),
            stored: bits(second, 15, 8),
            loaded: bits(second, 15, 8),
        }),
        // FLAT, in the scratch segment.
        (0x37, Gfx8) if bits(first, 15, 13) == 2 => Some(flat),
        (0x37, Gfx11) if bits(first, 17, 16) == 1 && !is_set(second, 23) => Some(flat),
        // VFLAT, in the scratch segment.
        (0x3b, _) if bits(first, 25, 24) == 1 && !is_set(second, 17) => Some(StackFields {
            opcode: bits(first, 21, 14),
            base: bits(first, 6, 0),
            offset: bits(third, 31, 8),
            stored: bits(second, 30, 23),
            loaded: bits(second, 7, 0),
        }),
        _ => None,
    }
}
