//! Rebuilds the two hash tables of `.dynsym` for fewer symbols. Each keeps its number of buckets,
//! so it only shrinks and the symbols keep their order. Both give `None` for a damaged table.

use object::write::elf::{Encoder, GnuHashTable};
use object::{LittleEndian, elf, pod};

use crate::bytes::fields::LE;

fn encoder() -> Encoder<LittleEndian> {
    let is_64_bit = true;
    Encoder::new(LE, is_64_bit, elf::EM_AMDGPU)
}

/// `names` are those of the symbols that stay, in their order.
pub(super) fn sysv(old: &[u8], names: &[&[u8]]) -> Option<Vec<u8>> {
    let (header, _) = pod::from_bytes::<elf::HashHeader<LittleEndian>>(old).ok()?;
    let buckets = header.bucket_count.get(LE);
    if buckets == 0 || encoder().hash_size(buckets, 0) > old.len() as u64 {
        return None;
    }
    let mut new = Vec::new();
    // Symbol 0 is the null symbol, which is in no chain.
    let hash = |index: u32| if index == 0 { None } else { Some(elf::hash(names[index as usize])) };
    encoder().hash_table(&mut new, buckets, names.len() as u32, hash);
    Some(new)
}

/// `new_index` gives each old symbol's new index, or `None` if the symbol has left the table.
pub(super) fn gnu(old: &[u8], names: &[&[u8]], new_index: &[Option<u32>]) -> Option<Vec<u8>> {
    let (header, _) = pod::from_bytes::<elf::GnuHashHeader<LittleEndian>>(old).ok()?;
    // The table leaves out the symbols before `symbol_base`.
    let old_unhashed = new_index.get(..header.symbol_base.get(LE) as usize)?;
    let unhashed = old_unhashed.iter().flatten().count();
    let hashes = Vec::from_iter(names[unhashed..].iter().map(|name| elf::gnu_hash(name)));
    let table = GnuHashTable {
        symbol_base: unhashed as u32,
        ..GnuHashTable::from_raw(LE, header, hashes.len() as u32)
    };
    let is_sound = table.bucket_count != 0
        && table.bloom_count != 0
        && table.bloom_shift < u32::BITS
        && encoder().gnu_hash_size(table.bloom_count, table.bucket_count, 0) <= old.len() as u64
        && hashes.is_sorted_by_key(|hash| hash % table.bucket_count);
    if !is_sound {
        return None;
    }
    let mut new = Vec::new();
    encoder().gnu_hash_table(&mut new, &table, |index| hashes[index as usize]);
    Some(new)
}
