//! Finds every address that code computes from its own.
//!
//! The linker resolves such an address and keeps no record of it, so only the instructions tell.
//! `s_getpc_b64` is the one way to start, and compilers add the distance at once:
//!
//! ```text
//! s_getpc_b64    s[4:5]
//! s_sext_i32_i16 s5, s5          ; on gfx12
//! s_add_u32      s4, s4, distance
//! ```
//!
//! Every word is tried as a start, so the search needs neither symbols nor control flow and misses
//! nothing. A constant that only looks like a start costs at worst an answer of "unknown".

use std::ops::Range;

use super::fields::{S_ADD_NC_U64, S_ADD_U32, S_ADDC_U32, S_SUB_U32, SOP1, SOPP, bits};
use super::instruction::{Instruction, constant};
use crate::abi::Isa;

/// The addition must be among this many words after `s_getpc_b64`.
const LOOKAHEAD: usize = 8;

/// One address that code computes in the compilers' way.
pub(crate) struct Reference {
    /// It counts from the start of the code, modulo 2^64.
    pub distance: u64,
    /// The bytes of the instructions that add the distance: one, or one for each half.
    pub addition: Range<usize>,
}

/// Gives the addresses that `code` computes in that way, or `None` if the GPU's encoding is not known.
pub(crate) fn references(isa: Isa, code: &[u8]) -> Option<impl Iterator<Item = Reference>> {
    let (words, _) = code.as_chunks();
    let search = Search { isa, opcodes: Opcodes::of(isa)?, words };
    let starts = (0..words.len()).filter(move |&index| search.is_get_pc(index));
    Some(starts.filter_map(move |start| search.reference(start)))
}

/// The address that the `s_getpc_b64` at an offset in `code` leads to, counted as in a `Reference`.
pub(crate) fn distance_at(isa: Isa, code: &[u8], offset: usize) -> Option<u64> {
    let search = Search { isa, opcodes: Opcodes::of(isa)?, words: code.as_chunks().0 };
    Some(search.reference(offset / 4)?.distance)
}

/// The SOP1 opcodes of `s_getpc_b64` and `s_sext_i32_i16`.
#[derive(Clone, Copy)]
struct Opcodes {
    get_pc: u32,
    sign_extend: u32,
}

impl Opcodes {
    fn of(isa: Isa) -> Option<Self> {
        match isa {
            Isa::Gfx8 => Some(Self { get_pc: 0x1c, sign_extend: 0x17 }),
            Isa::Gfx6 | Isa::Gfx10 => Some(Self { get_pc: 0x1f, sign_extend: 0x1a }),
            Isa::Gfx11 | Isa::Gfx12 | Isa::Gfx12_5 => {
                Some(Self { get_pc: 0x47, sign_extend: 0x0f })
            }
            Isa::Gfx13 => None,
        }
    }
}

#[derive(Clone, Copy)]
struct Search<'a> {
    isa: Isa,
    opcodes: Opcodes,
    words: &'a [[u8; 4]],
}

impl Search<'_> {
    /// Words past the end of the code read as 0.
    fn word(&self, index: usize) -> u32 {
        self.words.get(index).copied().map_or(0, u32::from_le_bytes)
    }

    fn is_get_pc(&self, index: usize) -> bool {
        let word = self.word(index);
        is_sop1(word, self.opcodes.get_pc) && bits(word, 6, 0) == 0
    }

    /// The address that the `s_getpc_b64` at `start` and the addition after it give.
    fn reference(&self, start: usize) -> Option<Reference> {
        let register = bits(self.word(start), 22, 16);
        let next = start + 1;
        let add =
            (next..next + LOOKAHEAD).find(|&index| !self.may_come_between(index, register))?;
        let words = [self.word(add), self.word(add + 1), self.word(add + 2)];
        let addend = addend(self.isa, register, words)?;
        // `s_getpc_b64` gives the address of the next instruction.
        let pc = 4 * next as u64;
        let end = self.end_of_addition(add, register);
        Some(Reference { distance: pc.wrapping_add(addend), addition: 4 * add..4 * end })
    }

    /// The index of the word after the addition at `add`, and after that for the upper half if one follows.
    fn end_of_addition(&self, add: usize, register: u32) -> usize {
        let after = |index: usize| {
            let code = self.words.get(index..).unwrap_or_default().as_flattened();
            index + Instruction::read(self.isa, code).map_or(1, |instruction| instruction.size / 4)
        };
        let end = after(add);
        let next = (end..end + LOOKAHEAD).find(|&index| !is_wait(self.isa, self.word(index)));
        let adds_carry = |&index: &usize| {
            scalar_kind(self.word(index)) == Some(S_ADDC_U32)
                && bits(self.word(index), 22, 16) == register + 1
        };
        next.filter(adds_carry).map_or(end, after)
    }

    /// Whether this instruction is one that compilers put before the addition, and that leaves
    /// `register` as it is.
    fn may_come_between(&self, index: usize, register: u32) -> bool {
        let word = self.word(index);
        let extends_another =
            is_sop1(word, self.opcodes.sign_extend) && bits(word, 22, 16) != register;
        is_wait(self.isa, word) || extends_another
    }
}

/// Bits 29 to 23, which are the encoding or opcode of a scalar instruction, if the word is one.
fn scalar_kind(word: u32) -> Option<u32> {
    let is_scalar = bits(word, 31, 30) == 0b10;
    is_scalar.then_some(bits(word, 29, 23))
}

fn is_sop1(word: u32, opcode: u32) -> bool {
    scalar_kind(word) == Some(SOP1) && bits(word, 15, 8) == opcode
}

fn is_wait(isa: Isa, word: u32) -> bool {
    const S_NOP: u32 = 0;
    const S_DELAY_ALU: u32 = 7;
    const S_WAIT_ALU: u32 = 8;
    if scalar_kind(word) != Some(SOPP) {
        return false;
    }
    match bits(word, 22, 16) {
        S_NOP => true,
        S_DELAY_ALU | S_WAIT_ALU => isa >= Isa::Gfx11,
        _ => false,
    }
}

/// The constant that an instruction adds to `register`, in place.
fn addend(isa: Isa, register: u32, words: [u32; 3]) -> Option<u64> {
    let to = bits(words[0], 22, 16);
    let from = bits(words[0], 7, 0);
    if to != register || from != register {
        return None;
    }
    let value = constant(bits(words[0], 15, 8), words)?;
    match scalar_kind(words[0])? {
        S_ADD_U32 => Some(value),
        S_SUB_U32 => Some(value.wrapping_neg()),
        S_ADD_NC_U64 if isa >= Isa::Gfx12 => Some(value),
        _ => None,
    }
}
