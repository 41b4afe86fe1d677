//! Rebuilds the two hash tables of `.dynsym` for fewer symbols. Each keeps its number of buckets,
//! so it only shrinks and the symbols keep their order. Both give `None` for a damaged table.

use object::{LittleEndian, U32, elf};

use crate::code_object::elf::{LE, records};

fn words(table: &[u8]) -> &[U32<LittleEndian>] {
    records(table)
}

fn encode(words: impl IntoIterator<Item = u32>) -> impl Iterator<Item = u8> {
    words.into_iter().flat_map(u32::to_le_bytes)
}

pub(super) fn sysv(old: &[u8], names: &[&[u8]]) -> Option<Vec<u8>> {
    let [bucket_count, _, rest @ ..] = words(old) else { return None };
    let bucket_count: usize = bucket_count.get(LE) as usize;
    if bucket_count == 0 || bucket_count > rest.len() {
        return None;
    }
    let (mut buckets, mut chains): (Vec<u32>, Vec<u32>) =
        (vec![0; bucket_count], vec![0; names.len()]);
    for (index, name) in names.iter().enumerate().skip(1) {
        let bucket: &mut u32 = &mut buckets[elf::hash(name) as usize % bucket_count];
        chains[index] = std::mem::replace(bucket, index as u32);
    }
    let header: [u32; 2] = [bucket_count as u32, names.len() as u32];
    Some(encode(header).chain(encode(buckets)).chain(encode(chains)).collect())
}

pub(super) fn gnu(old: &[u8], names: &[&[u8]], new_index: &[Option<u32>]) -> Option<Vec<u8>> {
    let [bucket_count, first_hashed, mask_count, shift, rest @ ..] = words(old) else {
        return None;
    };
    let [bucket_count, first_hashed, mask_count, shift] =
        [bucket_count, first_hashed, mask_count, shift].map(|word| word.get(LE));
    let needed: u64 = u64::from(bucket_count) + u64::from(mask_count) * 2;
    if bucket_count == 0 || mask_count == 0 || shift >= 32 || needed > rest.len() as u64 {
        return None;
    }
    let first_hashed: usize = new_index.get(..first_hashed as usize)?.iter().flatten().count();
    let hashes: Vec<u32> = names[first_hashed..].iter().map(|name| elf::gnu_hash(name)).collect();
    if !hashes.is_sorted_by_key(|hash| hash % bucket_count) {
        return None;
    }
    let mut masks: Vec<u64> = vec![0; mask_count as usize];
    let mut buckets: Vec<u32> = vec![0; bucket_count as usize];
    let mut chains: Vec<u32> = Vec::with_capacity(hashes.len());
    for bucket in hashes.chunk_by(|a, b| a % bucket_count == b % bucket_count) {
        buckets[(bucket[0] % bucket_count) as usize] = (first_hashed + chains.len()) as u32;
        for (position, hash) in bucket.iter().enumerate() {
            masks[(hash / 64 % mask_count) as usize] |=
                1 << (hash % 64) | 1 << ((hash >> shift) % 64);
            chains.push(hash & !1 | u32::from(position + 1 == bucket.len()));
        }
    }
    let header: [u32; 4] = [bucket_count, first_hashed as u32, mask_count, shift];
    let masks = masks.into_iter().flat_map(u64::to_le_bytes);
    Some(encode(header).chain(masks).chain(encode(buckets)).chain(encode(chains)).collect())
}
