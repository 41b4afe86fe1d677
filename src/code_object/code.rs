//! Where an object's functions and kernels are.

use std::collections::BTreeSet;

use hashbrown::{HashMap, HashSet};
use object::elf as constants;

use super::address::Address;
use super::elf::Sym;
use super::symbols::{self, Symbol, SymbolId};
use super::view::{CodeExtent, CodeObject};
use crate::abi;
use crate::bytes::fields::LE;
use crate::diagnostic::Fault;

/// The size of the shortest instruction, in bytes.
const SHORTEST_INSTRUCTION: u64 = 4;

fn address_of(raw: &Sym) -> Address {
    Address(raw.st_value.get(LE))
}

fn is_function(raw: &Sym) -> bool {
    raw.st_type() == constants::STT_FUNC && symbols::is_defined(raw)
}

fn is_sizeless_function(raw: &Sym) -> bool {
    raw.st_type() == constants::STT_FUNC && raw.st_size.get(LE) == 0
}

impl<'a> CodeObject<'a> {
    /// The start of a function that shares any of the `len` bytes at `address`. A linker script
    /// may put data into a section of code, so the section alone does not tell.
    pub fn code_touching(&self, address: Address, len: u64) -> Option<Address> {
        if !self.elf.section_at(address, len)?.is_code() {
            return None;
        }
        let code = self.code.get_or_init(|| self.code_extents());
        let before = code.partition_point(|extent| extent.start < address.plus(len));
        let first = code[..before].partition_point(|extent| extent.furthest_end <= address);
        code[first..before].first().map(|extent| extent.start)
    }

    /// Whether a function without instructions is there, as a compiler leaves for a kernel that
    /// must never be launched. At the end of the code, that is outside every section.
    pub fn has_empty_function(&self, address: Address) -> bool {
        self.empty_functions.get_or_init(|| self.find_empty_functions()).contains(&address)
    }

    fn find_empty_functions(&self) -> BTreeSet<Address> {
        let mut addresses = BTreeSet::new();
        for raw in self.symbols.table.entries {
            if is_sizeless_function(raw)
                && let Some(section) = self.elf.section_of(raw)
                && section.flags.contains(constants::SHF_EXECINSTR)
                && section.end() == address_of(raw)
            {
                addresses.insert(address_of(raw));
            }
        }
        addresses
    }

    fn code_extents(&self) -> Vec<CodeExtent> {
        let extent = |start: Address, size: u64| CodeExtent {
            start,
            furthest_end: start.plus(size.max(SHORTEST_INSTRUCTION)),
        };
        let mut code = Vec::new();
        for raw in self.symbols.table.entries {
            let is_code = matches!(raw.st_type(), constants::STT_FUNC | abi::STT_AMDGPU_HSA_KERNEL);
            if is_code && symbols::is_defined(raw) {
                code.push(extent(address_of(raw), raw.st_size.get(LE)));
            }
        }
        for start in self.entry_points() {
            code.push(extent(start, 0));
        }
        code.sort_unstable();

        let mut furthest_end = Address(0);
        for extent in &mut code {
            furthest_end = furthest_end.max(extent.furthest_end);
            extent.furthest_end = furthest_end;
        }
        code
    }

    pub fn entry_points(&self) -> impl Iterator<Item = Address> {
        self.descriptors.iter().filter_map(|&(_, id)| self.entry_point(&self.symbols[id]))
    }

    /// Where functions and kernels start, ascending.
    pub fn code_starts(&self) -> Vec<Address> {
        let mut starts = Vec::new();
        for raw in self.symbols.table.entries {
            // In version 2, a kernel's symbols are at its descriptor, and not at its code.
            if is_function(raw) && self.descriptor_at(address_of(raw)).is_none() {
                starts.push(address_of(raw));
            }
        }
        starts.extend(self.entry_points());
        starts.sort_unstable();
        starts.dedup();
        starts
    }

    /// The code from `start` to the next of the `code_starts`, or to the end of its section.
    pub fn code_from(&self, start: Address, starts: &[Address]) -> Option<&'a [u8]> {
        let section = self.elf.section_at(start, SHORTEST_INSTRUCTION)?;
        if !section.is_code() {
            return None;
        }
        let rest = section.bytes_from(start)?;
        let next_index = starts.partition_point(|&other| other <= start);
        let Some(next) = starts.get(next_index) else { return Some(rest) };
        let len = (next.0 - start.0) as usize;
        Some(&rest[..len.min(rest.len())])
    }

    /// The same without the padding at its end, which depends on what comes after it.
    pub fn instructions_from(&self, start: Address, starts: &[Address]) -> &'a [u8] {
        // These are zeros, `s_nop 0`, and `s_code_end`.
        const PADDING: [u32; 3] = [0, 0xbf80_0000, 0xbf9f_0000];
        let (words, _) = self.code_from(start, starts).unwrap_or_default().as_chunks();
        let last = words.iter().rposition(|&word| !PADDING.contains(&u32::from_le_bytes(word)));
        words[..last.map_or(0, |last| last + 1)].as_flattened()
    }

    /// The size of each kernel's code, by its descriptor. Assembly need not give one.
    pub fn code_sizes(&self) -> HashMap<SymbolId, u32> {
        let sizes_by_start = self.sizes_by_start();
        let sizeless = self.symbols.table.select(is_sizeless_function).unwrap_or_default();
        let sizeless_names: HashSet<_> = sizeless.into_iter().map(|symbol| symbol.name).collect();

        let mut sizes = HashMap::new();
        for &(_, id) in &self.descriptors {
            let Some(entry) = self.entry_point(&self.symbols[id]) else { continue };
            if let Some(&size) = sizes_by_start.get(&entry) {
                // An empty kernel starts where the next function does, and must not get its size.
                let is_empty = sizeless_names.contains(self.kernel_name(id));
                sizes.insert(id, if is_empty { 0 } else { size });
            } else if self.has_empty_function(entry) {
                sizes.insert(id, 0);
            }
        }
        sizes
    }

    /// The sizes that symbols give to code, by the address of its first instruction.
    pub fn sizes_by_start(&self) -> HashMap<Address, u32> {
        let mut sizes = HashMap::new();
        for raw in self.symbols.table.entries {
            let header_size = match raw.st_type() {
                constants::STT_FUNC => 0,
                // In version 2, a kernel's symbol also covers the descriptor in front of the code.
                abi::STT_AMDGPU_HSA_KERNEL => self.descriptor_format().size(),
                _ => continue,
            };
            let size = raw.st_size.get(LE).saturating_sub(header_size);
            if size != 0
                && let Ok(size) = u32::try_from(size)
            {
                sizes.insert(address_of(raw).plus(header_size), size);
            }
        }
        sizes
    }

    pub fn entry_point(&self, descriptor: &Symbol<'a>) -> Option<Address> {
        let offset = self.descriptor(descriptor)?.entry_offset();
        Some(descriptor.address().displaced(offset))
    }

    pub fn functions(&self) -> Result<Vec<Symbol<'a>>, Fault> {
        self.symbols.table.select(is_function)
    }
}
