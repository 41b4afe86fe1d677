//! Steps through the frames of a zstd stream, without decoding them (RFC 8878, section 3).

use crate::container::format::Reading;

const MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
const BLOCK_HEADER_SIZE: usize = 3;
const CHECKSUM_SIZE: usize = 4;
const RUN_LENGTH_BLOCK: u64 = 1;

pub(super) struct Frames {
    /// The bytes that the decoder should get. They end before any zeros that fill a tape block.
    pub len: usize,
    /// The memory that the decoder needs for the largest frame.
    pub window: u64,
}

/// Stops at the first thing that is no whole frame, which is left for the decoder to report.
pub(super) fn survey(from: Reading) -> Frames {
    let mut window = 0;
    let mut rest = from.bytes;
    while let Some(after) = skip_frame(rest, &mut window, from) {
        rest = after;
    }
    let is_padding = rest.len() < from.bytes.len() && rest.iter().all(|&byte| byte == 0);
    Frames { len: from.bytes.len() - if is_padding { rest.len() } else { 0 }, window }
}

/// Returns what follows the frame, and raises `window` to what the frame needs.
fn skip_frame<'b>(frame: &'b [u8], window: &mut u64, from: Reading) -> Option<&'b [u8]> {
    if let [0x50..=0x5f, 0x2a, 0x4d, 0x18, skippable @ ..] = frame {
        let (size, contents) = number(skippable, 4)?;
        return contents.get(size as usize..);
    }
    let (descriptor, rest) = number(frame.strip_prefix(&MAGIC)?, 1)?;
    let is_single_segment = descriptor & 0x20 != 0;
    let has_checksum = descriptor & 4 != 0;
    let dictionary_id_len = [0, 1, 2, 4][descriptor as usize & 3];
    let content_size_len = [usize::from(is_single_segment), 2, 4, 8][descriptor as usize >> 6];

    let (window_descriptor, rest) = number(rest, usize::from(!is_single_segment))?;
    let (content_size, mut rest) = number(rest.get(dictionary_id_len..)?, content_size_len)?;
    let base = 1_u64 << (10 + (window_descriptor >> 3));
    let own_window = base + base / 8 * (window_descriptor & 7);
    *window = (*window).max(match content_size_len {
        0 => own_window,
        _ if is_single_segment => content_size,
        _ => own_window.min(content_size),
    });

    loop {
        let (header, contents) = number(rest, BLOCK_HEADER_SIZE)?;
        let len = if header >> 1 & 3 == RUN_LENGTH_BLOCK { 1 } else { header as usize >> 3 };
        rest = contents.get(len..)?;
        from.watcher.passed(BLOCK_HEADER_SIZE + len);
        let is_last = header & 1 != 0;
        if is_last {
            return rest.get(if has_checksum { CHECKSUM_SIZE } else { 0 }..);
        }
    }
}

/// Splits a little-endian number of `len` bytes off the start.
fn number(bytes: &[u8], len: usize) -> Option<(u64, &[u8])> {
    let (field, rest) = bytes.split_at_checked(len)?;
    Some((field.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)), rest))
}
