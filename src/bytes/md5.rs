//! MD5 (RFC 1321) of several messages at once.
//!
//! Each step of MD5 waits for the one before, so one message leaves most of a processor idle. With
//! a message in each lane of a vector, all take little longer than the longest.

use std::array::from_fn;

use md5::{Digest, Md5};

pub(crate) const LANES: usize = 8;

/// One word of each message.
type Vector = [u32; LANES];

const BLOCK_LEN: usize = 64;
type Block = [u8; BLOCK_LEN];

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

const INITIAL_STATE: [u32; 4] = [0x6745_2301, 0xefcd_ab89, 0x98ba_dcfe, 0x1032_5476];

/// Returns the digest of each message. There must be at most `LANES` messages.
pub(crate) fn side_by_side(messages: &[&[u8]]) -> Vec<[u8; 16]> {
    if messages.len() <= 2 {
        return messages.iter().map(|message| Md5::digest(message).into()).collect();
    }
    #[cfg(target_arch = "x86_64")]
    #[allow(unsafe_code)]
    {
        #[target_feature(enable = "avx512vl")]
        fn with_avx512(messages: &[&[u8]]) -> Vec<[u8; 16]> {
            digests(messages)
        }
        #[target_feature(enable = "avx2")]
        fn with_avx2(messages: &[&[u8]]) -> Vec<[u8; 16]> {
            digests(messages)
        }
        // SAFETY: the processor has the feature of each function that is called.
        if is_x86_feature_detected!("avx512vl") {
            return unsafe { with_avx512(messages) };
        } else if is_x86_feature_detected!("avx2") {
            return unsafe { with_avx2(messages) };
        }
    }
    digests(messages)
}

/// This is inlined so that it is compiled with the instruction set of each caller.
#[inline(always)]
fn digests(messages: &[&[u8]]) -> Vec<[u8; 16]> {
    let lanes: [Padded; LANES] =
        from_fn(|lane| Padded::new(messages.get(lane).copied().unwrap_or_default()));
    // All lanes advance together, and each digest is taken when its message ends.
    let mut shortest_first = Vec::from_iter(0..messages.len());
    shortest_first.sort_by_key(|&lane| lanes[lane].block_count());

    let mut state = INITIAL_STATE.map(|word| [word; LANES]);
    let mut blocks_done = 0;
    let mut digests = vec![[0; 16]; messages.len()];
    for lane in shortest_first {
        for index in blocks_done..lanes[lane].block_count() {
            compress(&mut state, from_fn(|lane| lanes[lane].block(index)));
        }
        blocks_done = lanes[lane].block_count();

        let digest = state.map(|word| word[lane].to_le_bytes());
        digests[lane].copy_from_slice(digest.as_flattened());
    }
    digests
}

/// A message in blocks, with the end mark and its length.
struct Padded<'m> {
    /// The blocks that the message fills completely.
    whole: &'m [Block],
    /// The rest of the message and the padding, which make one or two blocks.
    end: Vec<u8>,
}

impl<'m> Padded<'m> {
    fn new(message: &'m [u8]) -> Self {
        let (whole, rest) = message.as_chunks();
        let mut end = [rest, &[0x80]].concat();
        let bit_count = (message.len() as u64).wrapping_mul(8).to_le_bytes();
        let padded_len = (end.len() + bit_count.len()).next_multiple_of(BLOCK_LEN);
        end.resize(padded_len - bit_count.len(), 0);
        end.extend(bit_count);
        Self { whole, end }
    }

    fn block_count(&self) -> usize {
        self.whole.len() + self.end.len() / BLOCK_LEN
    }

    /// Past the end, the lane runs idle on zeros.
    fn block(&self, index: usize) -> &Block {
        if let Some(block) = self.whole.get(index) {
            return block;
        }
        let (end_blocks, _) = self.end.as_chunks();
        end_blocks.get(index - self.whole.len()).unwrap_or(&[0; BLOCK_LEN])
    }
}

/// The compiler makes vector instructions of the loop over the lanes, as long as that has no call
/// in it.
#[inline(always)]
fn compress(state: &mut [Vector; 4], blocks: [&Block; LANES]) {
    let mut words = [[0; LANES]; 16];
    for (at, word) in words.iter_mut().enumerate() {
        for (lane, block) in blocks.iter().enumerate() {
            word[lane] = u32::from_le_bytes(block.as_chunks().0[at]);
        }
    }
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
    use super::*;

    #[test]
    fn each_lane_gives_the_digest_of_its_message_alone() {
        let data = Vec::from_iter((0..2000u32).map(|number| (number * number % 251) as u8));
        for len in 0..200 {
            let mut messages = Vec::new();
            let mut alone = Vec::new();
            for lane in 0..2 + len % (LANES - 1) {
                let message = &data[lane..][..len * (lane * 2 + 1) % 999];
                messages.push(message);
                alone.push(<[u8; 16]>::from(Md5::digest(message)));
            }
            assert_eq!(side_by_side(&messages), alone);
            assert_eq!(digests(&messages), alone);
        }
    }
}
