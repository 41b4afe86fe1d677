//! What follows the last member of a tar archive.
//!
//! An archive ends with two blocks of zeros. Another archive may follow, as `cat` leaves it. Anything
//! else there is no part of the archive, such as the index of pixz or a signature. But the zeros may
//! also be damage, so nothing that looks like a member may come after them.

use std::io::{self, Read};

use object::elf;

use super::stream::Compressor;
use super::tar_header::{BLOCK, is_tar};
use crate::container::formats::offload::bundle;

/// Reads on from the end mark's first block. Returns the first header of a further archive, if one follows.
pub(super) fn next_archive(rest: &mut dyn Read) -> io::Result<Option<Vec<u8>>> {
    let mut has_whole_mark = false;
    let mut has_other_bytes = false;
    loop {
        let mut block = Vec::with_capacity(BLOCK);
        if rest.take(BLOCK as u64).read_to_end(&mut block)? == 0 {
            return Ok(None);
        }
        if block.iter().all(|&byte| byte == 0) {
            has_whole_mark = true;
        } else if is_tar(&block) && !has_other_bytes {
            return Ok(Some(block));
        } else if !has_whole_mark || may_start_member(&block) {
            return Err(io::Error::other("a part of a member follows its end mark"));
        } else {
            has_other_bytes = true;
        }
    }
}

fn may_start_member(block: &[u8]) -> bool {
    let magics = [&elf::ELFMAG[..], bundle::MAGIC, b"CCOB", b"!<arch>", b"PK\x03\x04"];
    is_tar(block)
        || Compressor::of(block).is_some()
        || magics.iter().any(|magic| block.starts_with(magic))
}
