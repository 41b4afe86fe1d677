//! GPU memory after a load. It is never built in full, since `.bss` can have gigabytes.

use std::ops::Range;

use object::elf;

use super::stores::{Stores, copy_overlap};
use crate::abi::POINTER_SIZE;
use crate::code_object::Address;
use crate::code_object::elf::Elf;
use crate::diagnostic::{Fault, fault};

/// No GPU has a larger address space.
const LARGEST_IMAGE: u64 = 1 << 40;

/// The bytes that one `PT_LOAD` copies from the file.
#[derive(Clone, Copy)]
pub(crate) struct Mapping<'a> {
    pub address: Address,
    pub offset: usize,
    pub bytes: &'a [u8],
}

impl Mapping<'_> {
    pub fn file(&self) -> Range<usize> {
        self.offset..self.offset + self.bytes.len()
    }

    fn end(&self) -> Address {
        self.address.plus(self.bytes.len() as u64)
    }
}

pub(crate) struct Image<'a> {
    /// The mappings are sorted by address, and do not overlap.
    mappings: Vec<Mapping<'a>>,
    pub size: u64,
    pub(super) stores: Stores,
}

impl<'a> Image<'a> {
    /// Copies the segments, as ROCr does before it relocates.
    pub(super) fn map(elf: &Elf<'a>, faults: &mut Vec<Fault>) -> Self {
        let loads: Vec<_> = elf.segments_of(elf::PT_LOAD).collect();
        let size = loads.last().map_or(0, |last| last.address.plus(last.size).0);
        match loads.first().map(|first| first.address) {
            None => faults.push(fault!(SegmentBounds, "the file has no PT_LOAD segment")),
            Some(Address(0)) => {}
            Some(first) => {
                faults.push(fault!(SegmentBase, "the first PT_LOAD is at {first}, not at 0"))
            }
        }
        if size >= LARGEST_IMAGE {
            faults
                .push(fault!(SegmentBounds, "the image has {size} bytes, more than any GPU holds"));
        }
        let mut mappings = Vec::with_capacity(loads.len());
        for load in loads {
            let address = load.address;
            let bytes = &elf.bytes[load.file.clone()];
            if bytes.len() as u64 > load.size {
                faults.push(fault!(
                    SegmentBounds,
                    "the segment at {address} is larger in the file than in memory"
                ));
            } else if address.within(bytes.len() as u64, Address(0), size).is_none() {
                faults.push(fault!(
                    SegmentBounds,
                    "the segment at {address} ends past the last PT_LOAD"
                ));
            }
            if !bytes.is_empty() {
                mappings.push(Mapping { address, offset: load.file.start, bytes });
            }
        }
        sort_and_drop_overlaps(&mut mappings, faults);
        Self { mappings, size, stores: Stores::default() }
    }

    /// Returns the mappings that end after `address`.
    fn mappings_from(&self, address: Address) -> &[Mapping<'a>] {
        &self.mappings[self.mappings.partition_point(|mapping| mapping.end() <= address)..]
    }

    /// Returns the first mapping that touches the `len` bytes at `address`.
    pub fn mapping_at(&self, address: Address, len: u64) -> Option<Mapping<'a>> {
        let first = *self.mappings_from(address).first()?;
        (first.address < address.plus(len)).then_some(first)
    }

    /// Returns the addresses at which these bytes of the file are loaded, if they are loaded.
    pub fn addresses_of(&self, file: &Range<usize>) -> Option<Range<Address>> {
        let mapping = self.mappings.iter().find(|mapping| mapping.file().contains(&file.start))?;
        let start = mapping.address.plus((file.start - mapping.offset) as u64);
        Some(start..start.plus(file.len() as u64))
    }

    pub fn contains(&self, address: Address, len: u64) -> bool {
        address.within(len, Address(0), self.size).is_some()
    }

    /// Returns the first address from `address` on that may hold anything but zero.
    pub fn next_content(&self, address: Address) -> Option<Address> {
        let next_stored = self.stores.next(address);
        let Some(mapping) = self.mappings_from(address).first() else { return next_stored };
        let next_mapped = mapping.address.max(address);
        Some(next_stored.map_or(next_mapped, |stored| stored.min(next_mapped)))
    }

    /// Returns the bytes at `address`, if they are just as the file has them.
    pub fn unrelocated(&self, address: Address, len: u64) -> Option<&'a [u8]> {
        let mapping = self.mapping_at(address, len)?;
        let start = address.within(len, mapping.address, mapping.bytes.len() as u64)?;
        if self.is_relocated(address, len) {
            return None;
        }
        Some(&mapping.bytes[start as usize..][..len as usize])
    }

    pub fn read(&self, address: Address, memory: &mut [u8]) {
        memory.fill(0);
        let end = address.plus(memory.len() as u64);
        for mapping in self.mappings_from(address).iter().take_while(|m| m.address < end) {
            copy_overlap(mapping.bytes, mapping.address, memory, address);
        }
        self.stores.apply(address, memory);
    }

    pub fn word(&self, address: Address) -> u64 {
        let mut bytes = [0; 8];
        self.read(address, &mut bytes);
        u64::from_le_bytes(bytes)
    }

    pub fn is_relocated(&self, address: Address, len: u64) -> bool {
        self.stores.writes_any(address, len)
    }

    /// Returns where the 8 bytes at `address` point, if a relocation makes them a pointer into the
    /// image.
    pub fn pointer(&self, address: Address) -> Option<Address> {
        let last = self.stores.touching(address, POINTER_SIZE).max_by_key(|store| store.order)?;
        (last.address == address && last.is_pointer).then_some(last.target())
    }

    /// Returns where the pointers within the `len` bytes at `address` point.
    pub fn pointers(&self, address: Address, len: u64) -> impl Iterator<Item = Address> {
        let stores = self.stores.touching(address, len);
        stores.filter(|store| store.is_pointer).map(|store| store.target())
    }
}

/// Of two mappings that overlap, the model keeps the one that starts first.
fn sort_and_drop_overlaps(mappings: &mut Vec<Mapping>, faults: &mut Vec<Fault>) {
    mappings.sort_by_key(|mapping| mapping.address);
    mappings.dedup_by(|later, earlier| {
        let overlaps = later.address < earlier.end();
        if overlaps {
            faults.push(fault!(
                SegmentBounds,
                "the segments at {} and {} overlap",
                earlier.address,
                later.address
            ));
        }
        overlaps
    });
}
