//! Recognizes the header of a member of a tar archive.

use tar::Header;

pub(super) const BLOCK: usize = 512;

/// Whether the bytes start with a header, which may be damaged.
pub(in crate::container) fn is_tar(start: &[u8]) -> bool {
    let has_magic = matches!(start.get(257..263), Some(b"ustar\0" | b"ustar "));
    (has_magic && start[..257].contains(&0)) || is_sound(start)
}

/// Whether they start with a header whose checksum is right. The oldest form, which automake still
/// writes, has no magic number.
pub(in crate::container) fn is_sound(start: &[u8]) -> bool {
    let Some(block) = start.first_chunk::<BLOCK>() else { return false };
    let header = Header::from_byte_slice(block);
    let Ok(given) = header.cksum() else { return false };
    let mut copy = header.clone();
    copy.set_cksum();
    copy.cksum().is_ok_and(|actual| actual == given) && block[..257].contains(&0)
}
