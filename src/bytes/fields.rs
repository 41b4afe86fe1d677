//! Reads at offsets and sizes that come from a file, and so may lie outside it.

use std::ops::Range;

use object::{LittleEndian, Pod, pod};

use crate::text::name::shown;

pub(crate) const LE: LittleEndian = LittleEndian;

/// The `size` bytes at `offset`, if `bytes` has them.
pub(crate) fn file_range(bytes: &[u8], offset: u64, size: u64) -> Option<Range<usize>> {
    let end = usize::try_from(offset.checked_add(size)?).ok()?;
    (end <= bytes.len()).then_some(offset as usize..end)
}

/// Reads a number of up to 8 bytes.
pub(crate) fn big_endian(field: &[u8]) -> u64 {
    field.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// The text from `offset` to the next zero byte.
pub(crate) fn c_string(bytes: &[u8], offset: usize) -> Option<&[u8]> {
    let rest = bytes.get(offset..)?;
    Some(&rest[..memchr::memchr(0, rest)?])
}

/// Works as `c_string` does, but stops after as many bytes as a message would show.
pub(crate) fn short_c_string(bytes: &[u8], offset: usize) -> Option<&[u8]> {
    let rest = bytes.get(offset..)?;
    if rest.is_empty() {
        return None;
    }
    let start = shown(rest);
    Some(c_string(start, 0).unwrap_or(start))
}

/// As many whole `T` as the bytes hold.
pub(crate) fn records<T: Pod>(bytes: &[u8]) -> &[T] {
    let count = bytes.len() / size_of::<T>();
    match pod::slice_from_bytes(bytes, count) {
        Ok((records, _)) => records,
        Err(()) => &[],
    }
}

/// Whether `bytes` starts with `magic`, or is at least `shortest` bytes of it. So a file that ends
/// inside its magic number is found damaged, and is not passed over.
pub(crate) fn has_magic(bytes: &[u8], magic: &[u8], shortest: usize) -> bool {
    bytes.starts_with(magic) || (bytes.len() >= shortest && magic.starts_with(bytes))
}
