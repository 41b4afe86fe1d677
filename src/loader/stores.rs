//! The writes that ROCr and CLR make to GPU memory, on top of the bytes that the segments copy.

use crate::code_object::Address;

/// The model loads the image here. Both halves are unlike anything that a file has by chance.
const BASE: u64 = 0x7a5b_c3d1_9e6f_0000;

/// No store writes more bytes than this.
pub(super) const WORD_SIZE: u8 = 8;

/// Returns the value of a pointer to `address`, once the image is loaded.
pub(super) fn loaded_address(address: Address) -> u64 {
    BASE.wrapping_add(address.0)
}

/// Up to 8 bytes that the loader or the runtime stores.
#[derive(Clone, Copy)]
pub(super) struct Store {
    pub address: Address,
    pub value: u64,
    /// Where two stores overlap, the one with the higher number wins.
    pub order: u32,
    pub len: u8,
    /// Whether `value` is a whole `loaded_address`.
    pub is_pointer: bool,
}

impl Store {
    fn end(&self) -> Address {
        self.address.plus(self.len.into())
    }

    /// Returns the address that the value points at, if it is taken for a pointer.
    pub fn target(&self) -> Address {
        Address(self.value.wrapping_sub(BASE))
    }

    /// Writes the part of the store that falls within `memory`, which starts at `start`.
    fn apply(&self, start: Address, memory: &mut [u8]) {
        let bytes = self.value.to_le_bytes();
        // Nearly every store is a whole word, which takes one move and no call to copy.
        if self.len == WORD_SIZE
            && let Some(offset) = self.address.0.checked_sub(start.0)
            && let Some(rest) = memory.get_mut(offset as usize..)
            && let Some(word) = rest.first_chunk_mut()
        {
            *word = bytes;
        } else {
            copy_overlap(&bytes[..self.len.into()], self.address, memory, start);
        }
    }
}

#[derive(Default)]
pub(crate) struct Stores {
    /// The stores are sorted by address.
    all: Vec<Store>,
    has_overlaps: bool,
}

impl Stores {
    pub(super) fn new(mut all: Vec<Store>) -> Self {
        all.sort_unstable_by_key(|store| store.address);
        let has_overlaps = all.windows(2).any(|pair| pair[1].address < pair[0].end());
        Self { all, has_overlaps }
    }

    /// Returns the stores that can touch `address` or anything after it.
    fn from(&self, address: Address) -> &[Store] {
        if self.all.first().is_some_and(|first| address <= first.address) {
            return &self.all;
        }
        let ends_before = |store: &Store| store.address.plus(WORD_SIZE.into()) <= address;
        &self.all[self.all.partition_point(ends_before)..]
    }

    /// Returns the stores that write any of the `len` bytes at `address`.
    pub(super) fn touching(&self, address: Address, len: u64) -> impl Iterator<Item = &Store> {
        let end = address.plus(len);
        let nearby = self.from(address).iter().take_while(move |store| store.address < end);
        nearby.filter(move |store| address < store.end())
    }

    pub fn writes_any(&self, address: Address, len: u64) -> bool {
        self.touching(address, len).next().is_some()
    }

    /// Returns the first address from `address` on that a store may touch.
    pub fn next(&self, address: Address) -> Option<Address> {
        let first = self.from(address).first()?;
        Some(first.address.max(address))
    }

    /// Writes the stores into `memory`, which starts at `address`.
    pub fn apply(&self, address: Address, memory: &mut [u8]) {
        let stores = self.touching(address, memory.len() as u64);
        if self.has_overlaps {
            let mut in_order: Vec<_> = stores.collect();
            in_order.sort_by_key(|store| store.order);
            for store in in_order {
                store.apply(address, memory);
            }
        } else {
            for store in stores {
                store.apply(address, memory);
            }
        }
    }
}

/// Copies the bytes whose addresses lie in both `source` and `memory`.
pub(super) fn copy_overlap(
    source: &[u8],
    source_at: Address,
    memory: &mut [u8],
    memory_at: Address,
) {
    let start = source_at.max(memory_at);
    let Ok(source_offset) = usize::try_from(start.0 - source_at.0) else { return };
    let Ok(memory_offset) = usize::try_from(start.0 - memory_at.0) else { return };
    let Some(source) = source.get(source_offset..) else { return };
    let Some(memory) = memory.get_mut(memory_offset..) else { return };
    let len = source.len().min(memory.len());
    memory[..len].copy_from_slice(&source[..len]);
}
