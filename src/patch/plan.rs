//! Everything that a patch will do, as plain data.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use object::{elf, pod};

use super::bindings::Bindings;
use super::contents::Contents;
use super::dynamic::Dynamic;
use super::hide::Hidden;
use super::layout::Layout;
use super::notes::{self, Cuts};
use super::options::PatchOptions;
use super::relocations::Relocations;
use crate::abi::POINTER_SIZE;
use crate::analysis::exposure::Exposure;
use crate::bytes::fields::LE;
use crate::bytes::pieces::Editor;
use crate::code_object::elf::{Elf, SectionId, Sym};
use crate::code_object::symbols::SymbolTable;
use crate::code_object::{Address, CodeObject};
use crate::diagnostic::{Blocks, Result};
use crate::loader::Loaded;

pub(super) struct Plan<'a> {
    pub contents: Contents<'a>,
    /// This gives the new `sh_info` of each symbol table whose local symbols have changed.
    pub first_globals: BTreeMap<SectionId, u32>,
    pub layout: Layout,
}

impl<'a> Plan<'a> {
    /// Returns `None` if the object already is what the options ask for. `exposure` is what must stay
    /// in place.
    pub fn new(
        loaded: &Loaded<'a>,
        bindings: &Bindings,
        options: &PatchOptions,
        exposure: &LazyCell<Exposure, impl FnOnce() -> Exposure>,
    ) -> Result<Option<Self>> {
        if bindings.all.is_empty() && (options.hide.is_none() || loaded.handles.is_empty()) {
            return Ok(None);
        }
        loaded.allows(Blocks::Binding)?;
        let object = &loaded.object;
        let mut contents = Contents::new();
        let hidden = Hidden::select(loaded, bindings, options.hide)?;
        let cuts = Cuts { keys: !options.keep_metadata, hidden: &hidden };
        notes::cut(object, &cuts, &mut contents)?;
        let renumbered = hidden.rewrite_symbols(object, &mut contents)?;
        let relocations = Relocations::rewrite(object, bindings, &renumbered, &mut contents)?;
        write_sizes(object, bindings, &mut contents);
        if contents.is_empty() {
            return Ok(None);
        }
        let dynamic = Dynamic::new(object, bindings, relocations, &mut contents)?;
        let mut layout = Layout::new(loaded, exposure, &mut contents)?;
        dynamic.write(&object.elf, &layout, &mut contents);
        follow_moves(&object.elf, &layout, &mut contents)?;
        layout.keep_the_rest_in_place(&object.elf, &contents)?;
        let first_globals = renumbered.iter().map(|table| (table.section, table.first_global));
        Ok(Some(Self { contents, first_globals: first_globals.collect(), layout }))
    }
}

/// Puts the sizes into each handle that has bytes in the file.
fn write_sizes<'a>(object: &CodeObject<'a>, bindings: &Bindings, contents: &mut Contents<'a>) {
    let mut editors = BTreeMap::new();
    for binding in bindings.pending() {
        let fill = binding.fill(object);
        if let Some(sizes) = fill.sizes
            && let Some(section) = object.elf.section_at(fill.handle, fill.len())
            && section.kind != elf::SHT_NOBITS
        {
            let offset = fill.handle.0 - section.address.0 + POINTER_SIZE;
            let editor = editors.entry(section.id).or_insert_with(|| Editor::new(section.bytes));
            editor.overwrite(offset as usize, &sizes.to_word().to_le_bytes());
        }
    }
    for (id, editor) in editors {
        contents.insert(id, editor.finish());
    }
}

/// Moves the symbols that stand for tables, `_DYNAMIC` and those of sections, along with them.
/// Any other symbol in a table stays with the old bytes, which the layout has then kept.
fn follow_moves<'a>(elf: &Elf<'a>, layout: &Layout, contents: &mut Contents<'a>) -> Result<()> {
    let moves = Moves::new(elf, layout);
    for table in elf.sections.iter().filter(|section| section.is_symbol_table()) {
        let symbols = SymbolTable::new(elf, table);
        if !symbols.entries.iter().any(|symbol| moves.new_address(symbols, symbol).is_some()) {
            continue;
        }
        let old = contents.remove(&table.id).unwrap_or_else(|| table.bytes.into());
        let mut bytes = old.into_vec()?;
        for record in bytes.chunks_exact_mut(size_of::<Sym>()) {
            if let Ok((symbol, _)) = pod::from_bytes_mut(record)
                && let Some(address) = moves.new_address(symbols, symbol)
            {
                symbol.st_value.set(LE, address.0);
            }
        }
        contents.insert(table.id, bytes.into());
    }
    Ok(())
}

/// How far the layout moves each section in memory.
struct Moves<'e, 'a> {
    elf: &'e Elf<'a>,
    /// There is one distance, modulo 2^64, for each section.
    distances: Vec<u64>,
}

impl<'e, 'a> Moves<'e, 'a> {
    fn new(elf: &'e Elf<'a>, layout: &Layout) -> Self {
        let mut distances = vec![0; elf.sections.len()];
        for section in &elf.sections {
            if let Some(new) = layout.places.get(&section.id) {
                distances[section.id.0] = new.address.0.wrapping_sub(section.address.0);
            }
        }
        Self { elf, distances }
    }

    /// Returns `None` for a symbol that stays where it is.
    fn new_address(&self, symbols: SymbolTable, symbol: &Sym) -> Option<Address> {
        let section = self.elf.section_of(symbol)?;
        let distance = self.distances[section.id.0];
        let address = Address(symbol.st_value.get(LE));
        let moves_along = distance != 0
            && section.offset_of(address, 1).is_some()
            && symbols.stands_for_section(symbol);
        moves_along.then_some(address.displaced(distance))
    }
}
