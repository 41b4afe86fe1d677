//! Everything that a patch will do, as plain data.

use std::collections::BTreeMap;

use object::{elf, pod};

use super::bindings::Bindings;
use super::dynamic::Dynamic;
use super::hide::Hidden;
use super::layout::{Layout, Placement};
use super::relocations::Relocations;
use super::{PatchOptions, notes};
use crate::abi::POINTER_SIZE;
use crate::code_object::elf::{Elf, LE, Section, Sym};
use crate::code_object::symbols::SymbolTable;
use crate::code_object::{Address, CodeObject};
use crate::error::Result;
use crate::loader::{Exposure, Loaded};
use crate::pieces::{Editor, Pieces};

/// The new contents of sections, by index. A new `.rela.dyn` has the index after the last.
pub(super) type Contents<'a> = BTreeMap<usize, Pieces<'a>>;

pub(super) struct Plan<'a> {
    pub contents: Contents<'a>,
    /// The new `sh_info` of each symbol table that has other local symbols now.
    pub first_globals: Vec<(usize, u32)>,
    pub layout: Layout,
}

impl<'a> Plan<'a> {
    /// `None` if the object already is what the options ask for.
    pub fn new(
        loaded: &Loaded<'a>,
        bindings: &Bindings,
        exposure: &Exposure,
        options: &PatchOptions,
    ) -> Result<Option<Self>> {
        let object: &CodeObject = &loaded.object;
        let mut contents: Contents = Contents::new();
        let hidden: Hidden = Hidden::select(loaded, bindings, options.hide)?;
        notes::cut(object, options.keep_metadata, &hidden, &mut contents)?;
        let renumbered = hidden.rewrite_symbols(object, &mut contents)?;
        let relocations: Option<Relocations> =
            Relocations::rewrite(object, bindings, &renumbered, &mut contents)?;
        write_sizes(object, bindings, &mut contents);
        if contents.is_empty() {
            return Ok(None);
        }
        let dynamic: Dynamic = Dynamic::new(object, bindings, relocations, &mut contents)?;
        let mut layout: Layout = Layout::new(loaded, exposure, &mut contents)?;
        dynamic.write(&object.elf, &layout, &mut contents);
        follow_moves(&object.elf, &layout, &mut contents)?;
        layout.keep_the_rest_in_place(&object.elf, &contents)?;
        let first_globals = renumbered.iter().map(|table| (table.section, table.first_global));
        Ok(Some(Self { contents, first_globals: first_globals.collect(), layout }))
    }
}

/// Puts the sizes into each handle that has bytes in the file.
fn write_sizes<'a>(object: &CodeObject<'a>, bindings: &Bindings, contents: &mut Contents<'a>) {
    let mut editors: BTreeMap<usize, Editor> = BTreeMap::new();
    for fill in bindings.open().map(|binding| binding.fill(object)) {
        if let Some(sizes) = fill.sizes
            && let Some(section) = object.elf.section_at(fill.handle, fill.len())
            && section.kind != elf::SHT_NOBITS
        {
            let offset: u64 = fill.handle.0 - section.address.0 + POINTER_SIZE;
            let editor: &mut Editor =
                editors.entry(section.index).or_insert_with(|| Editor::new(section.bytes));
            editor.overwrite(offset as usize, &sizes.to_word().to_le_bytes());
        }
    }
    contents.extend(editors.into_iter().map(|(index, editor)| (index, editor.finish())));
}

/// Moves the symbols that stand for tables, `_DYNAMIC` and those of sections, along with them.
/// Any other symbol in a table stays with the old bytes, which the layout has then kept.
fn follow_moves<'a>(elf: &Elf<'a>, layout: &Layout, contents: &mut Contents<'a>) -> Result<()> {
    let mut distances: Vec<u64> = vec![0; elf.sections.len()];
    for section in &elf.sections {
        let place: Option<&Placement> = layout.places.get(&section.index);
        distances[section.index] =
            place.map_or(0, |new| new.address.0.wrapping_sub(section.address.0));
    }
    let moved = |names: SymbolTable, symbol: &Sym| -> Option<Address> {
        let index: usize = symbol.st_shndx.get(LE).index()?.into();
        let distance: u64 = distances.get(index).copied().filter(|&distance| distance != 0)?;
        let (section, address): (&Section, Address) =
            (&elf.sections[index], Address(symbol.st_value.get(LE)));
        section.offset_of(address, 1)?;
        names.stands_for_section(symbol).then(|| address.displaced(distance))
    };
    for table in elf.sections.iter().filter(|section| section.is_symbol_table()) {
        let names = SymbolTable::new(elf, table);
        if names.entries.iter().any(|symbol| moved(names, symbol).is_some()) {
            let old = contents.remove(&table.index).unwrap_or_else(|| table.bytes.into());
            let mut bytes = old.into_vec()?;
            for record in bytes.chunks_exact_mut(size_of::<Sym>()) {
                if let Ok((symbol, _)) = pod::from_bytes_mut(record)
                    && let Some(address) = moved(names, symbol)
                {
                    symbol.st_value.set(LE, address.0);
                }
            }
            contents.insert(table.index, bytes.into());
        }
    }
    Ok(())
}
