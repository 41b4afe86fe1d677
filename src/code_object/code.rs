//! Where an object's functions and kernels are.

use hashbrown::{HashMap, HashSet};
use object::elf as constants;

use super::address::Address;
use super::elf::{Section, Sym};
use super::symbols::{self, Symbol, SymbolId};
use super::view::CodeObject;
use crate::abi;
use crate::bytes::fields::LE;
use crate::diagnostic::Fault;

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
        self.elf.section_at(address, len).filter(|section| section.is_code())?;
        let code = self.code.get_or_init(|| self.code_extents());
        let before = code.partition_point(|&(start, _)| start < address.plus(len));
        let first = code[..before].partition_point(|&(_, end)| end <= address);
        code[first..before].first().map(|&(start, _)| start)
    }

    /// Whether a function without instructions is there, as a compiler leaves for a kernel that must
    /// never be launched. At the end of the code, that is outside every section.
    pub fn has_empty_function(&self, address: Address) -> bool {
        let is_empty = |raw: &&Sym| {
            let is_in_code = |section: &Section| {
                section.flags.contains(constants::SHF_EXECINSTR)
                    && section.end().0 == raw.st_value.get(LE)
            };
            is_sizeless_function(raw) && self.elf.section_of(raw).is_some_and(is_in_code)
        };
        let all = || {
            self.symbols
                .table
                .entries
                .iter()
                .filter(is_empty)
                .map(|raw| Address(raw.st_value.get(LE)))
                .collect()
        };
        self.empty_functions.get_or_init(all).contains(&address)
    }

    fn code_extents(&self) -> Vec<(Address, Address)> {
        let functions = self.symbols.table.entries.iter().filter(|raw| {
            matches!(raw.st_type(), constants::STT_FUNC | abi::STT_AMDGPU_HSA_KERNEL)
                && symbols::is_defined(raw)
        });
        let kernels = self.descriptors.iter().map(|&(_, id)| &self.symbols[id]);
        let mut code: Vec<_> = functions
            .map(|raw| (Address(raw.st_value.get(LE)), raw.st_size.get(LE)))
            .chain(kernels.filter_map(|descriptor| Some((self.entry_point(descriptor)?, 0))))
            .map(|(start, size)| (start, start.plus(size.max(4))))
            .collect();
        code.sort_unstable();
        for index in 1..code.len() {
            code[index].1 = code[index].1.max(code[index - 1].1);
        }
        code
    }

    /// Where functions and kernels start, ascending.
    pub fn code_starts(&self) -> Vec<Address> {
        let functions = self
            .symbols
            .table
            .entries
            .iter()
            .filter(|raw| is_function(raw))
            .map(|raw| Address(raw.st_value.get(LE)));
        let kernels =
            self.descriptors.iter().filter_map(|&(_, id)| self.entry_point(&self.symbols[id]));
        // In version 2, a kernel's symbols are at its descriptor, and not at its code.
        let mut starts: Vec<_> =
            functions.filter(|&start| self.descriptor_at(start).is_none()).chain(kernels).collect();
        starts.sort_unstable();
        starts.dedup();
        starts
    }

    /// The code from `start` to the next of the `code_starts`, or to the end of its section.
    pub fn code_from(&self, start: Address, starts: &[Address]) -> Option<&'a [u8]> {
        let section = self.elf.section_at(start, 4).filter(|section| section.is_code())?;
        let rest = section.bytes_from(start)?;
        let next = starts.get(starts.partition_point(|&other| other <= start));
        Some(next.and_then(|next| rest.get(..(next.0 - start.0) as usize)).unwrap_or(rest))
    }

    /// The size of each kernel's code, by its descriptor. Assembly need not give one.
    pub fn code_sizes(&self) -> HashMap<SymbolId, u32> {
        let (table, header) = (self.symbols.table, self.descriptor_format().size());
        let sized = table.entries.iter().filter_map(|raw| {
            let (start, size) = (Address(raw.st_value.get(LE)), raw.st_size.get(LE));
            let (start, size) = match raw.st_type() {
                constants::STT_FUNC => (start, size),
                abi::STT_AMDGPU_HSA_KERNEL => (start.plus(header), size.checked_sub(header)?),
                _ => return None,
            };
            Some((start, u32::try_from(size).ok().filter(|&size| size != 0)?))
        });
        let sized: HashMap<_, _> = sized.collect();
        let sizeless = table.select(is_sizeless_function);
        let sizeless: HashSet<_> =
            sizeless.unwrap_or_default().iter().map(|symbol| symbol.name).collect();
        let size = |id: SymbolId| {
            let entry = self.entry_point(&self.symbols[id])?;
            match sized.get(&entry) {
                // An empty kernel starts where the next function does.
                Some(_) if sizeless.contains(self.kernel_name(id)) => Some(0),
                Some(&size) => Some(size),
                None => self.has_empty_function(entry).then_some(0),
            }
        };
        self.descriptors.iter().filter_map(|&(_, id)| Some((id, size(id)?))).collect()
    }

    pub fn entry_point(&self, descriptor: &Symbol<'a>) -> Option<Address> {
        Some(descriptor.address().displaced(self.descriptor(descriptor)?.entry_offset()))
    }

    pub fn functions(&self) -> Result<Vec<Symbol<'a>>, Fault> {
        self.symbols.table.select(is_function)
    }
}
