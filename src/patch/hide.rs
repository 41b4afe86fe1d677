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
use crate::loader::Loaded;

/// How the indices of one symbol table have changed.
pub(super) struct Renumbering {
    pub section: SectionId,
    /// By old index. `None` for a symbol that has left the table.
    pub new_index: Vec<Option<u32>>,
    pub first_global: u32,
}

#[derive(Default)]
pub(super) struct Hidden<'a> {
    symbols: HashSet<(Address, &'a [u8])>,
    descriptors: HashSet<Address>,
}

impl<'a> Hidden<'a> {
    /// Takes the handles that this patch binds, and those that are bound already. An orphan stays
    /// visible, since the host may fill it.
    pub fn select(loaded: &Loaded<'a>, bindings: &Bindings, hide: Option<Hide>) -> Result<Self> {
        let mut hidden = Self::default();
        let Some(hide) = hide else { return Ok(hidden) };
        let object = &loaded.object;
        let earlier = (loaded.handles.iter().filter(|handle| handle.key.is_none()))
            .filter_map(|handle| Some((handle.id, handle.target?)));
        let now = bindings.all.iter().map(|binding| (binding.handle.id, binding.descriptor));
        for (handle, descriptor) in earlier.chain(now) {
            hidden.add(object, handle);
            if hide == Hide::Kernels {
                let symbol = &object.symbols[descriptor];
                refuse_if_unrecognizable(object, symbol)?;
                hidden.add(object, descriptor);
                hidden.descriptors.insert(symbol.address());
                let code =
                    object.entry_point(symbol).map(|entry| (entry, object.kernel_name(descriptor)));
                hidden.symbols.extend(code);
            }
        }
        Ok(hidden)
    }

    fn add(&mut self, object: &CodeObject<'a>, id: SymbolId) {
        self.symbols.insert((object.symbols[id].address(), object.symbols[id].name));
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
        for table in [elf::SHT_DYNSYM, elf::SHT_SYMTAB]
            .into_iter()
            .filter_map(|kind| elf.last_section_of(kind))
        {
            let symbols = SymbolTable::new(elf, table).select(|_| true)?;
            let is_hidden = |symbol: &Symbol| {
                is_defined(symbol.raw)
                    && (!symbol.is_local() || symbol.kind() == STT_AMDGPU_HSA_KERNEL)
                    && self.symbols.contains(&(symbol.address(), symbol.name))
            };
            if !symbols.iter().any(is_hidden) {
                continue;
            }
            let mut kept: Vec<_> = (symbols.iter().enumerate())
                .filter(|(_, symbol)| table.kind == elf::SHT_SYMTAB || !is_hidden(symbol))
                .map(|(index, symbol)| {
                    (index, if is_hidden(symbol) { localized(*symbol.raw) } else { *symbol.raw })
                })
                .collect();
            if table.kind == elf::SHT_SYMTAB {
                kept.sort_by_key(|(_, symbol)| symbol.st_bind() != elf::STB_LOCAL);
            }
            let mut new_index = vec![None; symbols.len()];
            (0..).zip(&kept).for_each(|(new, &(old, _))| new_index[old] = Some(new));
            let entries: Vec<_> = kept.into_iter().map(|(_, symbol)| symbol).collect();
            let locals =
                entries.iter().take_while(|symbol| symbol.st_bind() == elf::STB_LOCAL).count();
            contents.insert(table.id, pod::bytes_of_slice(&entries).to_vec().into());
            rewrite_companions(elf, table, &symbols, &new_index, contents)?;
            renumbered.push(Renumbering {
                section: table.id,
                new_index,
                first_global: locals as u32,
            });
        }
        Ok(renumbered)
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
    let kept = || symbols.iter().zip(new_index).filter(|(_, new)| new.is_some());
    let names: Vec<_> = kept().map(|(symbol, _)| symbol.name).collect();
    let is_dynsym = table.kind == elf::SHT_DYNSYM;
    let mut seen = HashSet::new();
    for section in elf.sections.iter().filter(|s| s.link == table.id && s.kind != elf::SHT_RELA) {
        let rewritten = match section.kind {
            kind if !is_dynsym || !seen.insert(kind) => None,
            elf::SHT_HASH => hash_tables::sysv(section.bytes, &names),
            elf::SHT_GNU_HASH => hash_tables::gnu(section.bytes, &names, new_index),
            elf::SHT_GNU_VERSYM => {
                let versions = section.bytes.chunks_exact(2).zip(new_index);
                Some(
                    versions
                        .filter(|(_, new)| new.is_some())
                        .flat_map(|(version, _)| version)
                        .copied()
                        .collect(),
                )
            }
            _ => None,
        };
        let rewritten = rewritten.ok_or_else(|| {
            let kind = section.kind;
            let cause = format!("section {} (type {kind:#x}) refers to symbols in a way that kdbind cannot renumber", section.quoted());
            Error::refused(cause, "Link without it, or patch without --hide.")
        })?;
        contents.insert(section.id, rewritten.into());
    }
    Ok(())
}
