//! Everything that a patch will write, and where, as plain data.

use object::{elf, pod};

use super::bindings::Bindings;
use super::changes::Changes;
use super::contents::Contents;
use super::dynamic::Dynamic;
use super::headers::{Headers, TABLE_NAME};
use super::layout::{Entries, Layout, Request, Split, Table};
use super::notes::Run;
use super::relocations::Encoded;
use crate::bytes::fields::LE;
use crate::bytes::pieces::Pieces;
use crate::code_object::elf::{Elf, Rela, SectionId, Sym};
use crate::code_object::symbols::SymbolTable;
use crate::diagnostic::{Error, Result};

pub(super) struct Plan<'a> {
    /// Each of these goes where the layout's header for it says.
    pub contents: Contents<'a>,
    pub notes: Vec<Run<'a>>,
    pub layout: Layout,
}

impl<'a> Plan<'a> {
    /// The result stays within the first of the ascending `size_limits` that it can. If it can stay
    /// within none, it is left to the container to refuse it.
    pub fn new(
        elf: &Elf<'a>,
        bindings: &Bindings,
        changes: Changes<'a>,
        size_limits: &[usize],
    ) -> Result<Self> {
        let dynamic = Dynamic::new(elf, bindings)?;
        let whole = changes.relocations.whole_table(bindings);
        let request = Request {
            elf,
            headers: headers_after(elf, &changes),
            gaps: changes.notes.iter().map(|run| &run.gap).collect(),
            main: changes.relocations.main,
            size_of_all: whole.bytes.len(),
            size_of_new: changes.relocations.added.len() * size_of::<Rela>(),
            dynamic: &dynamic,
        };
        let mut limits = size_limits.iter().chain(&[usize::MAX]);
        let Some(layout) = limits.find_map(|&limit| request.layout(limit)) else {
            let cause = "the file has no room for one more header";
            return Err(Error::refused(cause, "Link it with fewer sections."));
        };

        let Changes { mut contents, notes, relocations, .. } = changes;
        if let Some(Table { section, entries: Entries::OldAndNew }) = layout.table {
            contents.insert(dynamic.section, dynamic.describing(&layout.headers, section, &whole));
            contents.insert(section, whole.bytes.into());
        } else if let Some(main) = relocations.main
            && let Some(edited) = relocations.main_in_place(elf)
        {
            if elf.dynamic_value(elf::DT_RELA).is_some() {
                contents
                    .insert(dynamic.section, dynamic.describing(&layout.headers, main, &edited));
            }
            contents.insert(main, edited.bytes.into());
        }
        if let Some(Table { section, entries: Entries::OnlyNew }) = layout.table {
            contents.insert(section, Encoded::in_order(&relocations.added).bytes.into());
        }
        if let Some(names) = elf.section_names().filter(|_| layout.headers.has_new_name) {
            let mut longer = Pieces::from(names.bytes);
            longer.put(TABLE_NAME);
            contents.insert(names.id, longer);
        }
        update_symbols(elf, &layout, dynamic.section, &mut contents)?;
        Ok(Self { contents, notes, layout })
    }
}

/// Returns the headers as the changes leave them, before the new relocations have a place.
fn headers_after(elf: &Elf, changes: &Changes) -> Headers {
    let mut headers = Headers::new(elf);
    for (&id, new) in &changes.contents {
        headers.section(id).sh_size.set(LE, new.len() as u64);
    }
    for table in &changes.renumbered {
        headers.section(table.section).sh_info.set(LE, table.first_global);
    }
    for run in &changes.notes {
        headers.end_notes_before(elf, &run.gap);
    }
    headers
}

/// Makes `.symtab` agree with the new section headers: `_DYNAMIC` follows its section, and a symbol in
/// the front half of split notes gets that half's number.
fn update_symbols<'a>(
    elf: &Elf<'a>,
    layout: &Layout,
    dynamic: SectionId,
    contents: &mut Contents<'a>,
) -> Result<()> {
    let address_of = |id: SectionId| layout.headers.sections[id.0].sh_addr.get(LE);
    let has_dynamic_moved = address_of(dynamic) != elf[dynamic].address.0;
    let Some(table) = elf.last_section_of(elf::SHT_SYMTAB) else { return Ok(()) };
    if !has_dynamic_moved && layout.split.is_none() {
        return Ok(());
    }
    let names = SymbolTable::new(elf, table);
    let mut bytes = contents.remove(&table.id).unwrap_or_else(|| table.bytes.into()).into_vec()?;
    for record in bytes.chunks_exact_mut(size_of::<Sym>()) {
        let Ok((symbol, _)) = pod::from_bytes_mut::<Sym>(record) else { continue };
        let Some(section) = elf.section_of(symbol) else { continue };
        if section.id == dynamic && names.is_named(symbol, b"_DYNAMIC") {
            symbol.st_value.set(LE, address_of(dynamic));
        } else if let Some(Split { front, back }) = layout.split
            && section.id == back
            && symbol.st_value.get(LE) < address_of(back)
        {
            symbol.st_shndx.set(LE, elf::SymbolSection(front.0 as u16));
        }
    }
    contents.insert(table.id, bytes.into());
    Ok(())
}
