//! A borrowed, read-only view of one code object. It reports what the file says, and judges only
//! what it must in order to read on.

mod address;
pub(crate) mod elf;
pub(crate) mod metadata;
pub(crate) mod notes;
pub(crate) mod relocation;
pub(crate) mod symbols;

use std::sync::OnceLock;

use object::elf as constants;

pub(crate) use address::Address;
use elf::{Elf, LE, Section, records};
use metadata::{Entry, Metadata};
use notes::{Note, NoteChain};
use symbols::{Symbol, SymbolId, Symbols};

use crate::abi::{self, Descriptor, DescriptorFormat, Gpu, Target};
use crate::parallel::Threads;
use crate::rules::{Fault, fault};

/// The symbols that one metadata entry names, where they are defined.
#[derive(Clone, Copy)]
pub(crate) struct Named {
    pub descriptor: Option<SymbolId>,
    pub handle: Option<SymbolId>,
}

pub(crate) struct CodeObject<'a> {
    pub elf: Elf<'a>,
    pub version: u8,
    pub target: Target,
    pub notes: Vec<NoteChain<'a>>,
    pub metadata: Metadata<'a>,
    pub symbols: Symbols<'a>,
    /// One for each of `metadata.entries`.
    pub named: Vec<Named>,
    /// Every descriptor, listed in the metadata or not, by address.
    pub descriptors: Vec<(Address, SymbolId)>,
    /// For each section, whether `is_table` holds.
    tables: Vec<bool>,
    /// The starts of functions and kernels, ascending, each with the furthest end so far.
    code: OnceLock<Vec<(Address, Address)>>,
}

impl<'a> CodeObject<'a> {
    pub fn parse(bytes: &'a [u8], threads: &Threads) -> Result<Self, Fault> {
        let elf: Elf = Elf::parse(bytes)?;
        if let Some(fault) = elf.why_unloadable() {
            return Err(fault);
        }
        let version: u8 = match elf.header.e_ident.abi_version {
            abi_version @ 0..=4 => abi_version + 2,
            other => {
                let version: u32 = u32::from(other) + 2;
                return Err(fault!(HeaderInvalid, "code object version {version} is unknown"));
            }
        };
        let notes: Vec<NoteChain> = NoteChain::all(&elf)?;
        let (metadata, symbols) =
            threads.join(bytes.len(), || Metadata::read(&notes), || Symbols::index(&elf, version));
        let symbols: Symbols = symbols?;
        let find_all = |name: for<'e> fn(&'e Entry) -> &'e [u8]| -> Vec<Option<SymbolId>> {
            metadata.entries.iter().map(|entry| symbols.find(name(entry))).collect()
        };
        let (descriptors, handles) = threads.join(
            bytes.len(),
            || find_all(|entry| &entry.symbol),
            || find_all(|entry| &entry.handle),
        );
        let named: Vec<Named> = descriptors
            .into_iter()
            .zip(handles)
            .map(|(descriptor, handle)| Named { descriptor, handle })
            .collect();
        let target: Target = target(&elf, version, &notes);
        let tables: Vec<bool> = tables(&elf, &symbols);
        let descriptors: Vec<(Address, SymbolId)> = Vec::new();
        let mut object: Self = Self {
            elf,
            version,
            target,
            notes,
            metadata,
            symbols,
            named,
            descriptors,
            tables,
            code: OnceLock::new(),
        };
        object.descriptors = (object.symbols.with_ids())
            .filter(|(_, symbol)| object.is_descriptor(symbol))
            .map(|(id, symbol)| (symbol.address(), id))
            .collect();
        object.descriptors.sort_unstable();
        Ok(object)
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
        let section: &Section = symbol.section(&self.elf).filter(|section| section.is_loaded())?;
        Descriptor::new(self.descriptor_format(), section.bytes_from(symbol.address())?)
    }

    pub fn descriptor_at(&self, address: Address) -> Option<SymbolId> {
        let index: usize = self.descriptors.partition_point(|&(start, _)| start < address);
        self.descriptors.get(index).filter(|&&(start, _)| start == address).map(|&(_, id)| id)
    }

    /// A descriptor that shares any of the `len` bytes at `address`.
    pub fn descriptor_touching(&self, address: Address, len: u64) -> Option<SymbolId> {
        let size: u64 = self.descriptor_format().size();
        // Nearly every address that is asked about lies after all of them.
        self.descriptors.last().filter(|(last, _)| address < last.plus(size))?;
        let before: usize =
            self.descriptors.partition_point(|&(start, _)| start < address.plus(len));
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
        let name: &[u8] = self.symbols[descriptor].name;
        name.strip_suffix(b".kd").filter(|_| self.version > 2).unwrap_or(name)
    }

    pub fn functions(&self) -> Result<Vec<Symbol<'a>>, Fault> {
        self.symbols
            .table
            .select(|raw| raw.st_type() == constants::STT_FUNC && symbols::is_defined(raw))
    }

    /// Whether a loaded section is there for the loader and for tools. Every other loaded section
    /// is code or data.
    pub fn is_table(&self, section: &Section) -> bool {
        self.tables[section.index]
    }

    pub fn has_metadata_in(&self, section: &Section) -> bool {
        self.last_metadata_in(section).is_some()
    }

    pub fn has_metadata_at_end_of(&self, section: &Section) -> bool {
        self.last_metadata_in(section).is_some_and(|note| note.file.end >= section.file.end)
    }

    fn last_metadata_in(&self, section: &Section) -> Option<&Note<'a>> {
        let documents = &self.metadata.documents;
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
    let mut tables: Vec<bool> = (elf.sections.iter())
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
            tables[section.index] = false;
        }
    }
    tables
}

fn target(elf: &Elf, version: u8, notes: &[NoteChain]) -> Target {
    let flags: u32 = elf.header.e_flags.get(LE).0;
    let isa_note: Option<&Note> =
        notes.iter().find_map(|chain| chain.find(abi::NT_AMD_HSA_ISA_VERSION));
    let from_note: Option<u32> = isa_note.filter(|_| version == 2).and_then(isa_note_flags);
    Target::from_flags(from_note.unwrap_or(flags), version)
}

/// In version 2 the loader takes the GPU from a note. Returns what it says in the form of `e_flags`.
pub(crate) fn isa_note_flags(note: &Note) -> Option<u32> {
    const XNACK: u32 = 0x100;
    let words: &[object::U32<object::LittleEndian>] = records(note.contents);
    let [_, major, minor, stepping, ..] = words else { return None };
    // gfx901, 903, 905 and 907 stand for the GPU before them with XNACK.
    let (major, minor, stepping, xnack) = match (major.get(LE), minor.get(LE), stepping.get(LE)) {
        (9, 0, odd @ (1 | 3 | 5 | 7)) => (9, 0, odd - 1, XNACK),
        (8, minor @ 0, stepping @ 1) | (8, minor @ 1, stepping @ 0) => (8, minor, stepping, XNACK),
        (8, 0, 0) => (8, 0, 2, 0),
        (8, 0, 4) => (8, 0, 3, 0),
        (9, 0, 8..=11) | (9, 1.., _) | (10.., ..) => return None,
        (major, minor, stepping) => (major, minor, stepping, 0),
    };
    Some(u32::from(Gpu::by_name(&format!("gfx{major}{minor}{stepping:x}"))?.mach) | xnack)
}
