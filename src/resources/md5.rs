//! MD5 (RFC 1321) of several messages at once.
//!
//! Each step of MD5 waits for the one before, so one message leaves most of a processor idle. With
//! a message in each lane of a vector, eight take little longer than one.

use std::array::from_fn;

pub(crate) const LANES: usize = 8;

/// One word of each message.
type Vector = [u32; LANES];

pub(super) const BLOCK_LEN: usize = 64;
type Block = [u8; BLOCK_LEN];

pub(crate) type Digest = [u8; 16];

/// The constant of each step of each round, which the RFC calls T.
#[rustfmt::skip]
const STEP_CONSTANTS: [[u32; 16]; 4] = [
    [
        0xd76a_a478, 0xe8c7_b756, 0x2420_70db, 0xc1bd_ceee,
        0xf57c_0faf, 0x4787_c62a, 0xa830_4613, 0xfd46_9501,
        0x6980_98d8, 0x8b44_f7af, 0xffff_5bb1, 0x895c_d7be,
        0x6b90_1122, 0xfd98_7193, 0xa679_438e, 0x49b4_0821,
    ],
    [
        0xf61e_2562, 0xc040_b340, 0x265e_5a51, 0xe9b6_c7aa,
        0xd62f_105d, 0x0244_1453, 0xd8a1_e681, 0xe7d3_fbc8,
        0x21e1_cde6, 0xc337_07d6, 0xf4d5_0d87, 0x455a_14ed,
        0xa9e3_e905, 0xfcef_a3f8, 0x676f_02d9, 0x8d2a_4c8a,
    ],
    [
        0xfffa_3942, 0x8771_f681, 0x6d9d_6122, 0xfde5_380c,
        0xa4be_ea44, 0x4bde_cfa9, 0xf6bb_4b60, 0xbebf_bc70,
        0x289b_7ec6, 0xeaa1_27fa, 0xd4ef_3085, 0x0488_1d05,
        0xd9d4_d039, 0xe6db_99e5, 0x1fa2_7cf8, 0xc4ac_5665,
    ],
    [
        0xf429_2244, 0x432a_ff97, 0xab94_23a7, 0xfc93_a039,
        0x655b_59c3, 0x8f0c_cc92, 0xffef_f47d, 0x8584_5dd1,
        0x6fa8_7e4f, 0xfe2c_e6e0, 0xa301_4314, 0x4e08_11a1,
        0xf753_7e82, 0xbd3a_f235, 0x2ad7_d2bb, 0xeb86_d391,
    ],
];

/// What is known of a message's digest after some of its blocks.
#[derive(Clone, Copy)]
pub(super) struct State([u32; 4]);

impl State {
    pub const INITIAL: Self = Self([0x6745_2301, 0xefcd_ab89, 0x98ba_dcfe, 0x1032_5476]);

    /// Gives the digest of a message of `len` bytes, of which only `rest` has yet to be hashed.
    pub fn finish(mut self, rest: &[u8], len: usize) -> Digest {
        let bit_count = (len as u64).wrapping_mul(8).to_le_bytes();
        let mut end = [rest, &[0x80]].concat();
        let padded_len = (end.len() + bit_count.len()).next_multiple_of(BLOCK_LEN);
        end.resize(padded_len - bit_count.len(), 0);
        end.extend(bit_count);
        md5::block_api::compress(&mut self.0, end.as_chunks().0);

        let words = self.0.map(u32::to_le_bytes);
        from_fn(|index| words.as_flattened()[index])
    }
}

/// The next blocks of one message.
pub(super) struct Lane<'m> {
    pub state: &'m mut State,
    pub blocks: &'m [Block],
}

/// The digests of at most `LANES` messages, which should be of similar length. `passed` is told how many
/// bytes have been read.
#[cfg(feature = "cli")]
pub(crate) fn digests(messages: &[&[u8]], passed: impl Fn(usize)) -> Vec<Digest> {
    const STEP: usize = (1 << 20) / BLOCK_LEN;
    let mut states = vec![State::INITIAL; messages.len()];
    let mut done = 0;
    loop {
        let mut lanes = Vec::new();
        for (state, message) in states.iter_mut().zip(messages) {
            let blocks = message.as_chunks().0.get(done..).filter(|blocks| !blocks.is_empty());
            lanes.extend(blocks.map(|blocks| Lane { state, blocks }));
        }
        let Some(count) = lanes.iter().map(|lane| lane.blocks.len().min(STEP)).min() else { break };
        lanes.iter_mut().for_each(|lane| lane.blocks = &lane.blocks[..count]);
        advance(&mut lanes);
        passed(lanes.len() * count * BLOCK_LEN);
        done += count;
    }
    let finish = |(state, message): (State, &&[u8])| {
        state.finish(message.as_chunks::<BLOCK_LEN>().1, message.len())
    };
    states.into_iter().zip(messages).map(finish).collect()
}

/// Hashes the blocks of at most `LANES` messages. All must have the same number of blocks.
pub(super) fn advance(lanes: &mut [Lane]) {
    match lanes {
        [] => {}
        [only] => md5::block_api::compress(&mut only.state.0, only.blocks),
        _ => side_by_side(lanes),
    }
}

#[allow(unsafe_code)]
fn side_by_side(lanes: &mut [Lane]) {
    // SAFETY: the processor has the feature of each function that is called.
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512vl") {
        return unsafe { x86::with_avx512(lanes) };
    } else if is_x86_feature_detected!("avx2") {
        return unsafe { x86::with_avx2(lanes) };
    }
    in_vectors(lanes, words_by_lane);
}

/// This is inlined so that it is compiled with the instruction set of each caller.
#[inline(always)]
fn in_vectors(lanes: &mut [Lane], words_by_lane: impl Fn([&Block; LANES]) -> [Vector; 16]) {
    // A lane without a message repeats the work of the last one.
    let lane = |index: usize| &lanes[index.min(lanes.len() - 1)];
    let count = lanes[0].blocks.len();
    let blocks: [&[Block]; LANES] = from_fn(|index| &lane(index).blocks[..count]);
    let mut state: [Vector; 4] = from_fn(|word| from_fn(|index| lane(index).state.0[word]));
    #[expect(clippy::needless_range_loop, reason = "it indexes the blocks of each lane")]
    for at in 0..count {
        compress(&mut state, &words_by_lane(from_fn(|index| &blocks[index][at])));
    }
    for (index, lane) in lanes.iter_mut().enumerate() {
        lane.state.0 = state.map(|word| word[index]);
    }
}

/// Turns a block of each message into 16 vectors, each with one word of every block.
fn words_by_lane(blocks: [&Block; LANES]) -> [Vector; 16] {
    from_fn(|word| blocks.map(|block| u32::from_le_bytes(block.as_chunks().0[word])))
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{
        _mm256_loadu2_m128i, _mm256_setzero_si256, _mm256_unpackhi_epi32, _mm256_unpackhi_epi64,
        _mm256_unpacklo_epi32, _mm256_unpacklo_epi64,
    };

    use super::{Block, LANES, Lane, Vector, in_vectors};

    #[target_feature(enable = "avx512vl")]
    pub fn with_avx512(lanes: &mut [Lane]) {
        in_vectors(lanes, |blocks| words_by_lane(blocks));
    }

    #[target_feature(enable = "avx2")]
    pub fn with_avx2(lanes: &mut [Lane]) {
        in_vectors(lanes, |blocks| words_by_lane(blocks));
    }

    /// The compiler would move each word alone. This transposes four words of each block at a time.
    #[target_feature(enable = "avx2")]
    #[inline]
    #[allow(unsafe_code)]
    fn words_by_lane(blocks: [&Block; LANES]) -> [Vector; 16] {
        let mut words = [_mm256_setzero_si256(); 16];
        for (quarter, words) in words.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            let piece = |lane: usize| blocks[lane].as_chunks::<16>().0[quarter].as_ptr().cast();
            // SAFETY: each pointer leads to 16 bytes, which need no alignment.
            let row = |lane: usize| unsafe { _mm256_loadu2_m128i(piece(lane + 4), piece(lane)) };
            let first_low = _mm256_unpacklo_epi32(row(0), row(1));
            let first_high = _mm256_unpackhi_epi32(row(0), row(1));
            let second_low = _mm256_unpacklo_epi32(row(2), row(3));
            let second_high = _mm256_unpackhi_epi32(row(2), row(3));
            *words = [
                _mm256_unpacklo_epi64(first_low, second_low),
                _mm256_unpackhi_epi64(first_low, second_low),
                _mm256_unpacklo_epi64(first_high, second_high),
                _mm256_unpackhi_epi64(first_high, second_high),
            ];
        }
        // SAFETY: both types are 512 bytes of plain numbers.
        unsafe { std::mem::transmute(words) }
    }
}

/// The compiler makes vector instructions of the loop over the lanes, as long as that has no call
/// in it.
#[inline(always)]
fn compress(state: &mut [Vector; 4], words: &[Vector; 16]) {
    for lane in 0..LANES {
        let mut a = state[0][lane];
        let mut b = state[1][lane];
        let mut c = state[2][lane];
        let mut d = state[3][lane];
        // This is a macro so that each step has constants for its word and its rotation. Step `n`
        // of a round takes word `first + stride * n`, and mixes it in with the expression `mix`.
        macro_rules! round {
            ($round:literal, $mix:expr, $first:literal, $stride:literal, $shifts:expr) => {
                round!($round, $mix, $first, $stride, $shifts, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
            };
            ($round:literal, $mix:expr, $first:literal, $stride:literal, $shifts:expr, $($step:literal)*) => {$(
                let word = words[($first + $stride * $step) % 16][lane];
                let sum = a.wrapping_add(word).wrapping_add(STEP_CONSTANTS[$round][$step]).wrapping_add($mix);
                (a, d, c, b) = (d, c, b, b.wrapping_add(sum.rotate_left($shifts[$step % 4])));
            )*};
        }
        round!(0, d ^ (b & (c ^ d)), 0, 1, [7, 12, 17, 22]);
        round!(1, c ^ (d & (b ^ c)), 1, 5, [5, 9, 14, 20]);
        round!(2, b ^ c ^ d, 5, 3, [4, 11, 16, 23]);
        round!(3, c ^ (b | !d), 0, 7, [6, 10, 15, 21]);
        state[0][lane] = state[0][lane].wrapping_add(a);
        state[1][lane] = state[1][lane].wrapping_add(b);
        state[2][lane] = state[2][lane].wrapping_add(c);
        state[3][lane] = state[3][lane].wrapping_add(d);
    }
}

#[cfg(test)]
mod tests {
    use md5::{Digest, Md5};

    use super::*;

    #[test]
    fn each_lane_gives_the_digest_of_its_message_alone() {
        let data = Vec::from_iter((0..2000u32).map(|number| (number * number % 251) as u8));
        let portable = |lanes: &mut [Lane]| in_vectors(lanes, words_by_lane);
        for advance in [advance, portable] {
            for len in 0..400 {
                let messages = Vec::from_iter((0..=len % LANES).map(|lane| &data[lane..][..len]));
                let mut states = vec![State::INITIAL; messages.len()];
                let mut lanes = Vec::new();
                for (state, message) in states.iter_mut().zip(&messages) {
                    lanes.push(Lane { state, blocks: message.as_chunks().0 });
                }
                advance(&mut lanes);
                for (state, message) in states.into_iter().zip(messages) {
                    let digest = state.finish(message.as_chunks::<BLOCK_LEN>().1, len);
                    assert_eq!(digest[..], Md5::digest(message)[..]);
                }
            }
        }
    }
}
