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

use super::decode::constant;
use super::length::bits;
use crate::abi::Isa;

/// The distances from the start of `code`, modulo 2^64. `None` stands for one that is computed in
/// another way, and for all of them where the encoding is not known.
pub(crate) fn distances(isa: Isa, code: &[u8]) -> Option<impl Iterator<Item = Option<u64>>> {
    let (get_pc, sign_extend) = match isa {
        Isa::Gfx8 => (0x1c, 0x17),
        Isa::Gfx6 | Isa::Gfx10 => (0x1f, 0x1a),
        Isa::Gfx11 | Isa::Gfx12 | Isa::Gfx12_5 => (0x47, 0x0f),
        Isa::Gfx13 => return None,
    };
    let (words, _) = code.as_chunks();
    let word = |index: usize| words.get(index).copied().map_or(0, u32::from_le_bytes);
    let is_start = move |word: u32| is_sop1(word, get_pc) && bits(word, 6, 0) == 0;
    Some((0..words.len()).filter(move |&index| is_start(word(index))).map(move |start| {
        let register = bits(word(start), 22, 16);
        let keeps_the_sum = |word: u32| {
            is_wait(isa, word) || (is_sop1(word, sign_extend) && bits(word, 22, 16) != register)
        };
        let add = (start + 1..).take(8).find(|&index| !keeps_the_sum(word(index)))?;
        let distance = addend(isa, register, [word(add), word(add + 1), word(add + 2)])?;
        Some((4 * (start as u64 + 1)).wrapping_add(distance))
    }))
}

fn is_sop1(word: u32, opcode: u32) -> bool {
    word >> 23 == 0x17d && bits(word, 15, 8) == opcode
}

/// `s_nop`, and from gfx11 `s_delay_alu` and `s_wait_alu`.
fn is_wait(isa: Isa, word: u32) -> bool {
    word >> 23 == 0x17f && matches!((bits(word, 22, 16), isa >= Isa::Gfx11), (0, _) | (7 | 8, true))
}

/// The constant that an instruction adds to `register`, in place.
fn addend(isa: Isa, register: u32, words: [u32; 3]) -> Option<u64> {
    const S_ADD_U32: u32 = 0x100;
    const S_SUB_U32: u32 = 0x101;
    const S_ADD_NC_U64: u32 = 0x153;
    let [to, first, second] = [(22, 16), (7, 0), (15, 8)].map(|(hi, lo)| bits(words[0], hi, lo));
    let value = constant(second, words).filter(|_| to == register && first == register)?;
    match words[0] >> 23 {
        S_ADD_U32 => Some(value),
        S_SUB_U32 => Some(value.wrapping_neg()),
        S_ADD_NC_U64 if isa >= Isa::Gfx12 => Some(value),
        _ => None,
    }
}
