//! The view of a whole code object.

use std::collections::BTreeSet;
use std::iter;
use std::sync::OnceLock;

use object::elf as constants;

use super::address::Address;
use super::elf::{Elf, Section};
use super::kernel::{Kernel, KernelId};
use super::metadata::{self, Document};
use super::notes::{Note, NoteChain};
use super::symbols::{Symbol, SymbolId, Symbols};
use super::target;
use crate::abi::{self, Descriptor, DescriptorFormat, Sizes, Target};
use crate::diagnostic::{Fault, Subject};

/// One function or kernel in a list that is sorted by `start`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct CodeExtent {
    pub start: Address,
    /// The furthest end of this one and all before it. It ascends too, even if functions overlap.
    pub furthest_end: Address,
}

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
    /// `code.rs` works out these two on first use.
    pub(super) code: OnceLock<Vec<CodeExtent>>,
    pub(super) empty_functions: OnceLock<BTreeSet<Address>>,
}

impl<'a> CodeObject<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Fault> {
        let elf = Elf::parse(bytes)?;
        if let Some(fault) = elf.why_unloadable() {
            return Err(fault);
        }
        let notes = NoteChain::all(&elf)?;
        let version = target::version(&elf, &notes)?;
        let mut kernels = Vec::<Kernel>::new();
        let documents = metadata::read(&notes, &mut kernels);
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
        object.descriptors = object.find_descriptors();
        Ok(object)
    }

    fn find_descriptors(&self) -> Vec<(Address, SymbolId)> {
        let mut descriptors = Vec::new();
        for (id, symbol) in self.symbols.with_ids() {
            if self.is_descriptor(symbol) {
                descriptors.push((symbol.address(), id));
            }
        }
        descriptors.sort_unstable();
        descriptors
    }

    pub fn kernel(&self, id: KernelId) -> &Kernel<'a> {
        &self.kernels[id.0 as usize]
    }

    pub fn kernels_in(&self, document: &Document) -> &[Kernel<'a>] {
        &self.kernels[document.entries.clone()]
    }

    /// Each kernel with the note that lists it.
    pub fn kernels_with_notes(&self) -> impl Iterator<Item = (&Kernel<'a>, &Document<'a>)> {
        self.documents.iter().flat_map(|note| self.kernels_in(note).iter().zip(iter::repeat(note)))
    }

    /// The metadata notes among the notes of a chain.
    pub fn documents_in(&self, chain: &NoteChain) -> impl Iterator<Item = &Document<'a>> {
        chain.notes.iter().filter_map(|note| self.document_of(note))
    }

    fn document_of(&self, note: &Note) -> Option<&Document<'a>> {
        let start_of = |document: &Document| document.note.file.start;
        let index = self.documents.binary_search_by_key(&note.file.start, start_of).ok()?;
        Some(&self.documents[index])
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
        if !symbol.is_defined() {
            return false;
        }
        match (self.version, symbol.kind()) {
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
        let &(start, id) = self.descriptors.get(index)?;
        (start == address).then_some(id)
    }

    /// A descriptor that shares any of the `len` bytes at `address`.
    pub fn descriptor_touching(&self, address: Address, len: u64) -> Option<SymbolId> {
        let size = self.descriptor_format().size();
        // Nearly every address that is asked about lies after all of them.
        let &(last, _) = self.descriptors.last()?;
        if address >= last.plus(size) {
            return None;
        }
        let before = self.descriptors.partition_point(|&(start, _)| start < address.plus(len));
        let &(start, id) = self.descriptors[..before].last()?;
        (address < start.plus(size)).then_some(id)
    }

    /// The name of a descriptor's kernel, which is also that of its code.
    pub fn kernel_name(&self, descriptor: SymbolId) -> &'a [u8] {
        let name = self.symbols[descriptor].name;
        if self.version == 2 {
            return name;
        }
        name.strip_suffix(b".kd").unwrap_or(name)
    }

    pub fn subject_of(&self, descriptor: SymbolId) -> Subject {
        Subject::Kernel(self.kernel_name(descriptor).into())
    }

    /// Whether a loaded section is there for the loader and for tools. Every other loaded section
    /// is code or data.
    pub fn is_table(&self, section: &Section) -> bool {
        self.tables[section.id.0]
    }

    pub fn code_and_data(&self) -> impl Iterator<Item = &Section<'a>> {
        self.elf.loaded_sections().filter(|section| !self.is_table(section))
    }
}

fn tables(elf: &Elf, symbols: &Symbols) -> Vec<bool> {
    let mut tables: Vec<_> = elf.sections.iter().map(looks_like_table).collect();
    // A note section that holds a variable is data, whatever its name.
    for symbol in &symbols.all {
        if let Some(section) = symbol.section(elf)
            && section.kind == constants::SHT_NOTE
        {
            tables[section.id.0] = false;
        }
    }
    tables
}

/// Judges by the section's header alone.
fn looks_like_table(section: &Section) -> bool {
    use constants::*;
    if !section.is_loaded() {
        return false;
    }
    match section.kind {
        // Source code can put a variable into a note section of its own.
        SHT_NOTE => {
            section.name.is_some_and(|name| name == b".note" || name.starts_with(b".note.gnu."))
        }
        SHT_DYNSYM | SHT_STRTAB | SHT_HASH | SHT_GNU_HASH | SHT_DYNAMIC => true,
        SHT_RELA | SHT_REL | SHT_RELR | SHT_ANDROID_REL | SHT_ANDROID_RELA => true,
        SHT_ANDROID_RELR | SHT_GNU_VERSYM | SHT_GNU_VERDEF | SHT_GNU_VERNEED => true,
        _ => false,
    }
}
