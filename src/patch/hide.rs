//! Makes symbols local: they move among the locals of `.symtab`, and leave `.dynsym`.

use hashbrown::HashSet;
use object::{elf, pod};

use super::bindings::Bindings;
use super::contents::Contents;
use super::hash_tables;
use super::options::Hide;
use crate::abi::{Descriptor, STT_AMDGPU_HSA_KERNEL};
use crate::code_object::elf::{Elf, Section, SectionId, Sym};
use crate::code_object::symbols::{Symbol, SymbolId, SymbolTable, is_defined};
use crate::code_object::{Address, CodeObject};
use crate::diagnostic::{Error, Result};
use crate::loader::{Handle, Loaded};

/// How the indices of one symbol table have changed.
pub(super) struct Renumbering {
    pub section: SectionId,
    /// This gives the new index for each old one, or `None` if the symbol has left the table.
    pub new_index: Vec<Option<u32>>,
    pub first_global: u32,
}

/// What identifies a symbol in both `.symtab` and `.dynsym`.
#[derive(PartialEq, Eq, Hash)]
struct Identity<'a> {
    address: Address,
    name: &'a [u8],
}

impl<'a> Identity<'a> {
    fn of(symbol: &Symbol<'a>) -> Self {
        Self { address: symbol.address(), name: symbol.name }
    }
}

/// A symbol that stays in its table.
struct Kept {
    old_index: usize,
    entry: Sym,
}

/// The symbols that `--hide` makes local.
#[derive(Default)]
pub(super) struct Hidden<'a> {
    symbols: HashSet<Identity<'a>>,
    descriptors: HashSet<Address>,
}

impl<'a> Hidden<'a> {
    /// Takes the handles that this patch binds, and those that are bound already. An orphan stays
    /// visible, since the host may fill it.
    pub fn select(loaded: &Loaded<'a>, bindings: &Bindings, hide: Option<Hide>) -> Result<Self> {
        let mut hidden = Self::default();
        let Some(hide) = hide else { return Ok(hidden) };
        let object = &loaded.object;
        for handle in &loaded.handles {
            if handle.key.is_none()
                && let Some(descriptor) = handle.target
            {
                hidden.add(object, handle, descriptor, hide)?;
            }
        }
        for binding in &bindings.all {
            hidden.add(object, &binding.handle, binding.descriptor, hide)?;
        }
        Ok(hidden)
    }

    /// Adds a handle and, for `Hide::Kernels`, the descriptor and the code of its kernel.
    fn add(
        &mut self,
        object: &CodeObject<'a>,
        handle: &Handle,
        descriptor: SymbolId,
        hide: Hide,
    ) -> Result<()> {
        self.symbols.insert(Identity::of(&object.symbols[handle.id]));
        if hide != Hide::Kernels {
            return Ok(());
        }
        let symbol = &object.symbols[descriptor];
        refuse_if_unrecognizable(object, symbol)?;
        self.symbols.insert(Identity::of(symbol));
        self.descriptors.insert(symbol.address());
        if let Some(address) = object.entry_point(symbol) {
            self.symbols.insert(Identity { address, name: object.kernel_name(descriptor) });
        }
        Ok(())
    }

    pub fn has_kernel(&self, descriptor: Address) -> bool {
        self.descriptors.contains(&descriptor)
    }

    pub fn rewrite_symbols(
        &self,
        object: &CodeObject<'a>,
        contents: &mut Contents<'a>,
    ) -> Result<Vec<Renumbering>> {
        let mut renumbered = Vec::new();
        if self.symbols.is_empty() {
            return Ok(renumbered);
        }
        let elf = &object.elf;
        for kind in [elf::SHT_DYNSYM, elf::SHT_SYMTAB] {
            let Some(table) = elf.last_section_of(kind) else { continue };
            let symbols = SymbolTable::new(elf, table).select(|_| true)?;
            if symbols.iter().any(|symbol| self.hides(symbol)) {
                renumbered.push(self.rewrite_table(elf, table, &symbols, contents)?);
            }
        }
        Ok(renumbered)
    }

    fn hides(&self, symbol: &Symbol<'a>) -> bool {
        is_defined(symbol.raw)
            && (!symbol.is_local() || symbol.kind() == STT_AMDGPU_HSA_KERNEL)
            && self.symbols.contains(&Identity::of(symbol))
    }

    fn rewrite_table(
        &self,
        elf: &Elf,
        table: &Section,
        symbols: &[Symbol<'a>],
        contents: &mut Contents,
    ) -> Result<Renumbering> {
        let is_symtab = table.kind == elf::SHT_SYMTAB;
        let mut kept = Vec::with_capacity(symbols.len());
        for (old_index, symbol) in symbols.iter().enumerate() {
            if !self.hides(symbol) {
                kept.push(Kept { old_index, entry: *symbol.raw });
            } else if is_symtab {
                kept.push(Kept { old_index, entry: localized(*symbol.raw) });
            }
        }
        // ELF requires the local symbols of a table to come first.
        if is_symtab {
            kept.sort_by_key(|symbol| symbol.entry.st_bind() != elf::STB_LOCAL);
        }
        let mut new_index = vec![None; symbols.len()];
        let mut entries = Vec::with_capacity(kept.len());
        for Kept { old_index, entry } in kept {
            new_index[old_index] = Some(entries.len() as u32);
            entries.push(entry);
        }
        let locals = entries.iter().take_while(|entry| entry.st_bind() == elf::STB_LOCAL).count();
        contents.insert(table.id, pod::bytes_of_slice(&entries).to_vec().into());
        rewrite_companions(elf, table, symbols, &new_index, contents)?;
        Ok(Renumbering { section: table.id, new_index, first_global: locals as u32 })
    }
}

/// A hidden kernel of version 2 loses its symbol type, and only its header then shows it as a kernel.
fn refuse_if_unrecognizable<'a>(object: &CodeObject<'a>, kernel: &Symbol<'a>) -> Result<()> {
    if object.version != 2
        || object.descriptor(kernel).is_some_and(Descriptor::has_kernel_code_header)
    {
        return Ok(());
    }
    let cause = format!("kernel {} does not start with an amd_kernel_code_t", kernel.quoted());
    Err(Error::refused(cause, "Build it again, or patch without --hide kernels."))
}

fn localized(mut symbol: Sym) -> Sym {
    // ROCr registers a version 2 kernel even if it is local.
    let is_kernel = symbol.st_type() == STT_AMDGPU_HSA_KERNEL;
    symbol.set_st_info(elf::STB_LOCAL, if is_kernel { elf::STT_FUNC } else { symbol.st_type() });
    symbol.st_other = symbol.st_other.with_visibility(elf::STV_HIDDEN);
    symbol
}

/// Rewrites the sections that are indexed like a symbol table, other than relocations.
fn rewrite_companions(
    elf: &Elf,
    table: &Section,
    symbols: &[Symbol],
    new_index: &[Option<u32>],
    contents: &mut Contents,
) -> Result<()> {
    let mut names = Vec::new();
    for (symbol, new) in symbols.iter().zip(new_index) {
        if new.is_some() {
            names.push(symbol.name);
        }
    }
    let mut seen_kinds = HashSet::new();
    for section in &elf.sections {
        if section.link != table.id || section.kind == elf::SHT_RELA {
            continue;
        }
        // Only `.dynsym` has companions that kdbind knows, and it has one of each kind.
        if table.kind != elf::SHT_DYNSYM || !seen_kinds.insert(section.kind) {
            return Err(cannot_renumber(section));
        }
        let rewritten = match section.kind {
            elf::SHT_HASH => hash_tables::sysv(section.bytes, &names),
            elf::SHT_GNU_HASH => hash_tables::gnu(section.bytes, &names, new_index),
            elf::SHT_GNU_VERSYM => Some(kept_versions(section.bytes, new_index)),
            _ => None,
        };
        let Some(rewritten) = rewritten else { return Err(cannot_renumber(section)) };
        contents.insert(section.id, rewritten.into());
    }
    Ok(())
}

/// `.gnu.version` has one 16-bit number for each symbol.
fn kept_versions(old: &[u8], new_index: &[Option<u32>]) -> Vec<u8> {
    let mut kept = Vec::new();
    for (version, new) in old.chunks_exact(size_of::<u16>()).zip(new_index) {
        if new.is_some() {
            kept.extend_from_slice(version);
        }
    }
    kept
}

fn cannot_renumber(section: &Section) -> Error {
    let name = section.quoted();
    let kind = section.kind;
    let cause = format!(
        "section {name} (type {kind:#x}) refers to symbols in a way that kdbind cannot renumber"
    );
    Error::refused(cause, "Link without it, or patch without --hide.")
}
