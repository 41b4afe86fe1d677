//! A borrowed, read-only view of one code object. It reports what the file says, and judges only
//! what it must in order to read on.

mod address;
pub(crate) mod elf;
mod kernel;
pub(crate) mod metadata;
pub(crate) mod notes;
pub(crate) mod relocation;
pub(crate) mod symbols;
pub(crate) mod target;

use std::collections::BTreeSet;
use std::sync::OnceLock;

use object::elf as constants;

pub(crate) use address::Address;
pub(crate) use kernel::{Kernel, KernelId};

use elf::{Elf, Section, Sym};
use metadata::Document;
use notes::{Note, NoteChain};
use symbols::{Symbol, SymbolId, Symbols};

use crate::abi::{self, Descriptor, DescriptorFormat, Sizes, Target};
use crate::bytes::fields::LE;
use crate::diagnostic::{Fault, Subject};

pub(crate) struct CodeObject<'a> {
    pub elf: Elf<'a>,
    pub version: u8,
    pub target: Target,
    pub notes: Vec<NoteChain<'a>>,
    /// The metadata notes, in file order.
    pub documents: Vec<Document<'a>>,
    pub symbols: Symbols<'a>,
    pub kernels: Vec<Kernel<'a>>,
    /// Every descriptor, listed in the metadata or not, by address.
    pub descriptors: Vec<(Address, SymbolId)>,
    /// For each section, whether `is_table` holds.
    tables: Vec<bool>,
    /// The starts of functions and kernels, ascending, each with the furthest end so far.
    code: OnceLock<Vec<(Address, Address)>>,
    empty_functions: OnceLock<BTreeSet<Address>>,
}

impl<'a> CodeObject<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Fault> {
        let elf = Elf::parse(bytes)?;
        if let Some(fault) = elf.why_unloadable() {
            return Err(fault);
        }
        let notes = NoteChain::all(&elf)?;
        let version = target::version(&elf, &notes)?;
        let (documents, mut kernels) = metadata::read::<Kernel>(&notes);
        let symbols = Symbols::index(&elf, version)?;
        for (id, kernel) in (0..).zip(&mut kernels) {
            kernel.id = KernelId(id);
            kernel.descriptor = symbols.find(&kernel.entry.symbol);
            kernel.handle = symbols.find(&kernel.entry.handle);
        }
        let mut object = Self {
            version,
            target: target::read(&elf, version, &notes),
            kernels,
            descriptors: Vec::new(),
            tables: tables(&elf, &symbols),
            code: OnceLock::new(),
            empty_functions: OnceLock::new(),
            elf,
            notes,
            documents,
            symbols,
        };
        object.descriptors = (object.symbols.with_ids())
            .filter(|(_, symbol)| object.is_descriptor(symbol))
            .map(|(id, symbol)| (symbol.address(), id))
            .collect();
        object.descriptors.sort_unstable();
        Ok(object)
    }

    pub fn kernel(&self, id: KernelId) -> &Kernel<'a> {
        &self.kernels[id.0 as usize]
    }

    pub fn kernels_in(&self, document: &Document) -> &[Kernel<'a>] {
        &self.kernels[document.entries.clone()]
    }

    /// Each kernel with the note that lists it.
    pub fn kernels_with_notes(&self) -> impl Iterator<Item = (&Kernel<'a>, &Document<'a>)> {
        self.documents.iter().flat_map(|note| self.kernels_in(note).iter().map(move |k| (k, note)))
    }

    /// The metadata notes among some notes.
    pub fn documents_in(&self, chain: &NoteChain) -> impl Iterator<Item = &Document<'a>> {
        let find = |note: &Note| {
            self.documents.binary_search_by_key(&note.file.start, |d| d.note.file.start).ok()
        };
        chain.notes.iter().filter_map(find).map(|index| &self.documents[index])
    }

    /// The symbol that a kernel's entry gives for its descriptor.
    pub fn symbol_of(&self, kernel: &Kernel) -> Option<&Symbol<'a>> {
        Some(&self.symbols[kernel.descriptor?])
    }

    pub fn sizes(&self, descriptor: SymbolId) -> Option<Sizes> {
        self.descriptor(&self.symbols[descriptor]).map(Descriptor::sizes)
    }

    pub fn descriptor_format(&self) -> DescriptorFormat {
        match self.version {
            2 => DescriptorFormat::KernelCode,
            _ => DescriptorFormat::KernelDescriptor,
        }
    }

    pub fn is_descriptor(&self, symbol: &Symbol<'a>) -> bool {
        symbol.is_defined()
            && match (self.version, symbol.kind()) {
                (2, abi::STT_AMDGPU_HSA_KERNEL) => true,
                (2, constants::STT_FUNC) => {
                    !symbol.name.ends_with(b"$local")
                        && self.descriptor(symbol).is_some_and(Descriptor::has_kernel_code_header)
                }
                (3.., constants::STT_OBJECT) => symbol.name.ends_with(b".kd"),
                _ => false,
            }
    }

    /// The descriptor at a symbol, if its section has all of it.
    pub fn descriptor(&self, symbol: &Symbol<'a>) -> Option<Descriptor<'a>> {
        let section = symbol.section(&self.elf).filter(|section| section.is_loaded())?;
        Descriptor::new(self.descriptor_format(), section.bytes_from(symbol.address())?)
    }

    pub fn descriptor_at(&self, address: Address) -> Option<SymbolId> {
        let index = self.descriptors.partition_point(|&(start, _)| start < address);
        self.descriptors.get(index).filter(|&&(start, _)| start == address).map(|&(_, id)| id)
    }

    /// A descriptor that shares any of the `len` bytes at `address`.
    pub fn descriptor_touching(&self, address: Address, len: u64) -> Option<SymbolId> {
        let size = self.descriptor_format().size();
        // Nearly every address that is asked about lies after all of them.
        self.descriptors.last().filter(|(last, _)| address < last.plus(size))?;
        let before = self.descriptors.partition_point(|&(start, _)| start < address.plus(len));
        let &(start, id) = self.descriptors[..before].last()?;
        (address < start.plus(size)).then_some(id)
    }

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
            raw.st_type() == constants::STT_FUNC
                && raw.st_size.get(LE) == 0
                && self.elf.section_of(raw).is_some_and(is_in_code)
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

    pub fn entry_point(&self, descriptor: &Symbol<'a>) -> Option<Address> {
        Some(descriptor.address().displaced(self.descriptor(descriptor)?.entry_offset()))
    }

    /// The name of a descriptor's kernel, which is also that of its code.
    pub fn kernel_name(&self, descriptor: SymbolId) -> &'a [u8] {
        let name = self.symbols[descriptor].name;
        name.strip_suffix(b".kd").filter(|_| self.version > 2).unwrap_or(name)
    }

    pub fn subject_of(&self, descriptor: SymbolId) -> Subject {
        Subject::Kernel(self.kernel_name(descriptor).into())
    }

    pub fn functions(&self) -> Result<Vec<Symbol<'a>>, Fault> {
        self.symbols
            .table
            .select(|raw| raw.st_type() == constants::STT_FUNC && symbols::is_defined(raw))
    }

    /// Whether a loaded section is there for the loader and for tools. Every other loaded section
    /// is code or data.
    pub fn is_table(&self, section: &Section) -> bool {
        self.tables[section.id.0]
    }

    pub fn has_metadata_in(&self, section: &Section) -> bool {
        self.last_metadata_in(section).is_some()
    }

    pub fn has_metadata_at_end_of(&self, section: &Section) -> bool {
        self.last_metadata_in(section).is_some_and(|note| note.file.end >= section.file.end)
    }

    fn last_metadata_in(&self, section: &Section) -> Option<&Note<'a>> {
        let documents = &self.documents;
        let before = documents.partition_point(|d| d.note.file.start < section.file.end);
        let last = &documents[..before].last()?.note;
        section.file.contains(&last.file.start).then_some(last)
    }

    pub fn code_and_data(&self) -> impl Iterator<Item = &Section<'a>> {
        self.elf.loaded_sections().filter(|section| !self.is_table(section))
    }
}

fn tables(elf: &Elf, symbols: &Symbols) -> Vec<bool> {
    use constants::*;
    let mut tables: Vec<_> = (elf.sections.iter())
        .map(|section| match section.kind {
            _ if !section.is_loaded() => false,
            // Source code can put a variable into a note section of its own.
            SHT_NOTE => {
                section.name.is_some_and(|name| name == b".note" || name.starts_with(b".note.gnu."))
            }
            SHT_DYNSYM | SHT_STRTAB | SHT_HASH | SHT_GNU_HASH | SHT_DYNAMIC => true,
            SHT_RELA | SHT_REL | SHT_RELR | SHT_ANDROID_REL | SHT_ANDROID_RELA => true,
            SHT_ANDROID_RELR | SHT_GNU_VERSYM | SHT_GNU_VERDEF | SHT_GNU_VERNEED => true,
            _ => false,
        })
        .collect();
    for symbol in &symbols.all {
        if let Some(section) = symbol.section(elf)
            && section.kind == SHT_NOTE
        {
            tables[section.id.0] = false;
        }
    }
    tables
}
