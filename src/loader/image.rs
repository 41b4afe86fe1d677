//! GPU memory after a load. It is never built in full, since `.bss` can have gigabytes.

use std::ops::Range;

use object::elf;

use crate::code_object::Address;
use crate::code_object::elf::Elf;
use crate::diagnostic::{Fault, fault};

/// Where the model loads the image. Both halves are unlike anything a file has by chance.
const BASE: u64 = 0x7a5b_c3d1_9e6f_0000;

/// What `address` is in a pointer, once it is loaded.
pub(super) fn loaded_address(address: Address) -> u64 {
    BASE.wrapping_add(address.0)
}

/// Up to 8 bytes that the loader or the runtime stores.
#[derive(Clone, Copy)]
pub(super) struct Store {
    pub address: Address,
    pub value: u64,
    /// Where two overlap, the later one wins.
    pub order: u32,
    pub len: u8,
    /// Whether `value` is a whole `loaded_address`.
    pub is_pointer: bool,
}

/// Stores, by address.
#[derive(Default)]
pub(crate) struct Stores {
    all: Vec<Store>,
    overlap: bool,
}

impl Stores {
    pub(super) fn new(mut stores: Vec<Store>) -> Self {
        stores.sort_unstable_by_key(|store| store.address);
        let overlaps = |pair: &[Store]| pair[1].address < pair[0].address.plus(pair[0].len.into());
        Self { overlap: stores.windows(2).any(overlaps), all: stores }
    }

    /// Those that can touch `address` or anything after it.
    fn from(&self, address: Address) -> &[Store] {
        match &self.all[..] {
            [first, ..] if address <= first.address => &self.all,
            all => &all[all.partition_point(|store| store.address.plus(8) <= address)..],
        }
    }

    fn touching(&self, address: Address, len: u64) -> impl Iterator<Item = &Store> {
        (self.from(address).iter())
            .take_while(move |store| store.address < address.plus(len))
            .filter(move |store| address < store.address.plus(store.len.into()))
    }

    /// The first address from `address` on that a store may touch.
    pub fn next(&self, address: Address) -> Option<Address> {
        Some(self.from(address).first()?.address.max(address))
    }

    pub fn apply(&self, address: Address, memory: &mut [u8]) {
        let stores = self.touching(address, memory.len() as u64);
        let mut copy = |store: &Store| {
            let bytes = store.value.to_le_bytes();
            let offset = store.address.0.checked_sub(address.0);
            match offset.and_then(|offset| memory.get_mut(offset as usize..)?.first_chunk_mut()) {
                Some(whole) if store.len == 8 => *whole = bytes,
                _ => copy_overlap(&bytes[..store.len.into()], store.address, memory, address),
            }
        };
        if self.overlap {
            let mut in_order: Vec<_> = stores.collect();
            in_order.sort_by_key(|store| store.order);
            in_order.into_iter().for_each(copy);
        } else {
            stores.for_each(&mut copy);
        }
    }
}

fn copy_overlap(source: &[u8], source_at: Address, memory: &mut [u8], memory_at: Address) {
    let skip = |from: Address, to: Address| usize::try_from(to.0.saturating_sub(from.0)).ok();
    let source = skip(source_at, memory_at).and_then(|skip| source.get(skip..));
    let memory = skip(memory_at, source_at).and_then(|skip| memory.get_mut(skip..));
    if let (Some(source), Some(memory)) = (source, memory) {
        let len = source.len().min(memory.len());
        memory[..len].copy_from_slice(&source[..len]);
    }
}

/// The bytes that one `PT_LOAD` copies from the file.
#[derive(Clone, Copy)]
pub(crate) struct Mapping<'a> {
    pub address: Address,
    pub offset: usize,
    pub bytes: &'a [u8],
}

impl Mapping<'_> {
    fn end(&self) -> Address {
        self.address.plus(self.bytes.len() as u64)
    }
}

pub(crate) struct Image<'a> {
    /// By address, and without overlaps.
    mappings: Vec<Mapping<'a>>,
    pub size: u64,
    pub(super) stores: Stores,
}

impl<'a> Image<'a> {
    /// Copies the segments, as ROCr does before it relocates.
    pub(super) fn map(elf: &Elf<'a>, faults: &mut Vec<Fault>) -> Self {
        /// No GPU has a larger address space.
        const LARGEST: u64 = 1 << 40;
        let loads: Vec<_> = elf.segments_of(elf::PT_LOAD).collect();
        let size = loads.last().map_or(0, |last| last.address.plus(last.size).0);
        match loads.first().map(|first| first.address) {
            None => faults.push(fault!(SegmentBounds, "the file has no PT_LOAD segment")),
            Some(Address(0)) => {}
            Some(first) => {
                faults.push(fault!(SegmentBase, "the first PT_LOAD is at {first}, not at 0"))
            }
        }
        if size >= LARGEST {
            faults
                .push(fault!(SegmentBounds, "the image has {size} bytes, more than any GPU holds"));
        }
        let mut mappings = Vec::with_capacity(loads.len());
        for load in loads {
            let (address, bytes) = (load.address, &elf.bytes[load.file.clone()]);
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
        mappings.sort_by_key(|mapping| mapping.address);
        mappings.dedup_by(|later, earlier| {
            let overlap = later.address < earlier.end();
            if overlap {
                let (earlier, later) = (earlier.address, later.address);
                faults.push(fault!(SegmentBounds, "the segments at {earlier} and {later} overlap"));
            }
            overlap
        });
        Self { mappings, size, stores: Stores::default() }
    }

    /// The mappings that end after `address`.
    fn mappings_from(&self, address: Address) -> &[Mapping<'a>] {
        &self.mappings[self.mappings.partition_point(|mapping| mapping.end() <= address)..]
    }

    /// The first mapping that touches the `len` bytes at `address`.
    pub fn mapping_at(&self, address: Address, len: u64) -> Option<Mapping<'a>> {
        self.mappings_from(address).first().filter(|m| m.address < address.plus(len)).copied()
    }

    /// Where these bytes of the file are loaded, if they are.
    pub fn addresses_of(&self, file: &Range<usize>) -> Option<Range<Address>> {
        let holds = |m: &&Mapping| (m.offset..m.offset + m.bytes.len()).contains(&file.start);
        let mapping = self.mappings.iter().find(holds)?;
        let start = mapping.address.plus((file.start - mapping.offset) as u64);
        Some(start..start.plus(file.len() as u64))
    }

    pub fn contains(&self, address: Address, len: u64) -> bool {
        address.within(len, Address(0), self.size).is_some()
    }

    /// The first address from `address` on that may hold anything but zero.
    pub fn next_content(&self, address: Address) -> Option<Address> {
        let mapped =
            self.mappings_from(address).first().map(|mapping| mapping.address.max(address));
        mapped.into_iter().chain(self.stores.next(address)).min()
    }

    /// The bytes at `address`, if they are just as the file has them.
    pub fn unrelocated(&self, address: Address, len: u64) -> Option<&'a [u8]> {
        let mapping = self.mapping_at(address, len)?;
        let start = address.within(len, mapping.address, mapping.bytes.len() as u64)?;
        (!self.is_relocated(address, len)).then(|| &mapping.bytes[start as usize..][..len as usize])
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
        self.stores.touching(address, len).next().is_some()
    }

    /// Where the 8 bytes at `address` point, if a relocation makes them a pointer into the image.
    pub fn pointer(&self, address: Address) -> Option<Address> {
        let last = self.stores.touching(address, 8).max_by_key(|store| store.order)?;
        (last.address == address && last.is_pointer).then(|| Address(last.value.wrapping_sub(BASE)))
    }

    /// Every address in the image that a relocation stores, whole or in its low half.
    pub fn targets(&self) -> impl Iterator<Item = Address> {
        let stored = self.stores.all.iter().map(|store| Address(store.value.wrapping_sub(BASE)));
        stored.filter(|address| address.0 <= self.size)
    }

    /// Where the pointers within the `len` bytes at `address` point.
    pub fn pointers(&self, address: Address, len: u64) -> impl Iterator<Item = Address> {
        (self.stores.touching(address, len).filter(|store| store.is_pointer))
            .map(|store| Address(store.value.wrapping_sub(BASE)))
    }
}
