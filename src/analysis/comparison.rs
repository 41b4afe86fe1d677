//! Whether a patched object comes to the same as its original once loaded: the invariant of a patch.

use std::cell::LazyCell;

use hashbrown::HashSet;
use object::elf;

use super::changeable::Changeable;
use super::memory::{Memories, Side};
use super::slid_tables;
use crate::bytes::fields::LE;
use crate::code_object::elf::Section;
use crate::code_object::metadata::{Document, KernelEntry};
use crate::code_object::symbols::{Symbol, SymbolTable};
use crate::code_object::{Address, CodeObject};
use crate::loader::Loaded;

/// How a patched object is not what it should be. Each variant has a description of the first case.
pub(crate) enum Difference {
    /// Dynamic tables have slid as earlier releases slid them, and all else is right.
    SlidTables(String),
    Other(String),
}

/// Finds the first way in which `patched` is not what the runtime makes of `original`. Keys may be
/// gone, and so may the symbols and entries of handles and enqueued kernels. Of the loaded bytes, only
/// those that are `Changeable` may differ.
pub(crate) fn first_difference(original: Side, patched: Side) -> Option<Difference> {
    let before = &original.loaded.object;
    let after = &patched.loaded.object;
    let has_same_flags = before.elf.header.e_flags.get(LE) == after.elf.header.e_flags.get(LE);
    if before.version != after.version || !has_same_flags {
        return Some(Difference::Other("the target or the code object version differs".into()));
    }
    if let Some(difference) = section_difference(before, after) {
        return Some(Difference::Other(difference));
    }
    let in_memory = memory_difference(original, patched);
    if let Some(Difference::Other(_)) = in_memory {
        return in_memory;
    }
    // The set is needed only if something is gone.
    let hideable = LazyCell::new(|| hideable_addresses(original));
    let may_be_hidden = |symbol: &Symbol| hideable.contains(&symbol.address());
    let changed = changed_symbol(before, after, &may_be_hidden)
        .copied()
        .or_else(|| changed_dynamic_symbol(before, after, &may_be_hidden));
    if let Some(symbol) = changed {
        let name = symbol.quoted();
        return Some(Difference::Other(format!("symbol {name} is gone, new or elsewhere")));
    }
    metadata_difference(before, after, &may_be_hidden).map(Difference::Other).or(in_memory)
}

/// Collects the addresses of the handles and descriptors whose symbols `--hide` may remove.
fn hideable_addresses(original: Side) -> HashSet<Address> {
    let mut addresses = HashSet::new();
    for fill in original.fills {
        addresses.insert(fill.handle);
        addresses.insert(fill.descriptor);
    }
    for handle in &original.loaded.handles {
        if let Some(descriptor) = handle.target {
            addresses.insert(handle.address());
            addresses.insert(original.loaded.object.symbols[descriptor].address());
        }
    }
    addresses
}

fn section_difference(before: &CodeObject, after: &CodeObject) -> Option<String> {
    // A note section counts as data if it has a variable, but may still shrink with its metadata.
    let is_no_note = |section: &&Section| section.kind != elf::SHT_NOTE;
    let mut afterwards = after.code_and_data().filter(is_no_note);
    for section in before.code_and_data().filter(is_no_note) {
        let new = afterwards.next();
        if !new.is_some_and(|new| new.address == section.address && new.size == section.size) {
            return Some(format!(
                "section {} has moved, changed its size or gone",
                section.quoted()
            ));
        }
    }
    afterwards.next().map(|section| format!("section {} is new", section.quoted()))
}

/// Compares every byte of the original's image.
fn memory_difference(original: Side, patched: Side) -> Option<Difference> {
    let before = &original.loaded.object;
    let after = &patched.loaded.object;
    let changeable = Changeable::new(original, after);
    let mut memories = Memories::new(original, patched);
    let mut rest = Address(0)..Address(original.loaded.image.size);
    let mut first_slid = None;
    while let Some(at) = memories.first_difference(rest.clone()) {
        if let Some(end) = changeable.end_at(at) {
            rest.start = end;
        } else if let Some(end) = slid_tables::end_at(before, patched.loaded, at) {
            first_slid = first_slid.or(Some(at));
            rest.start = end;
        } else {
            return Some(Difference::Other(describe(original.loaded, at)));
        }
    }
    let description = describe(original.loaded, first_slid?);
    Some(match slid_tables::changed_table(before, after, &changeable) {
        Some(table) => Difference::Other(format!("section {} has other contents", table.quoted())),
        None => Difference::SlidTables(description),
    })
}

fn describe(original: &Loaded, at: Address) -> String {
    let mut handles = original.handles.iter();
    if let Some(handle) =
        handles.find(|handle| at.within(1, handle.address(), handle.len()).is_some())
    {
        let name = handle.symbol.quoted();
        return format!("handle {name} does not hold what the original gives it");
    }
    match original.object.elf.section_at(at, 1) {
        Some(notes) if notes.kind == elf::SHT_NOTE => {
            format!("the note at {at}, in section {}, has moved or changed", notes.quoted())
        }
        Some(section) => format!("the byte at {at}, in section {}, differs", section.quoted()),
        None => format!("the byte at {at}, between the sections, differs"),
    }
}

/// Finds a symbol that the runtime can look up on one side, and not just so on the other.
fn changed_symbol<'o>(
    before: &'o CodeObject,
    after: &'o CodeObject,
    may_be_hidden: &dyn Fn(&Symbol) -> bool,
) -> Option<&'o Symbol<'o>> {
    // Most patches leave the symbols in their order, and then no look-up is needed.
    if registered(before).map(Definition::of).eq(registered(after).map(Definition::of)) {
        return None;
    }
    if let Some(lost) = registered(before).find(|old| lacks(after, old) && !may_be_hidden(old)) {
        return Some(lost);
    }
    registered(after).find(|new| lacks(before, new))
}

/// `--hide` rewrites `.dynsym`, so a shorter table is compared by its entries, not by its bytes.
fn changed_dynamic_symbol<'o>(
    before: &'o CodeObject,
    after: &'o CodeObject,
    may_be_hidden: &dyn Fn(&Symbol) -> bool,
) -> Option<Symbol<'o>> {
    let old = SymbolTable::new(&before.elf, before.elf.last_section_of(elf::SHT_DYNSYM)?);
    let new = SymbolTable::new(&after.elf, after.elf.last_section_of(elf::SHT_DYNSYM)?);
    if new.entries.len() >= old.entries.len() {
        return None;
    }
    let old = old.select(|_| true).ok()?;
    let new = new.select(|_| true).ok()?;
    let old_definitions = HashSet::<Definition>::from_iter(old.iter().map(Definition::of));
    let new_definitions = HashSet::<Definition>::from_iter(new.iter().map(Definition::of));
    let added = new.iter().find(|it| !old_definitions.contains(&Definition::of(it)));
    let is_lost = |symbol: &&Symbol| {
        symbol.is_registered()
            && !new_definitions.contains(&Definition::of(symbol))
            && !may_be_hidden(symbol)
    };
    added.or_else(|| old.iter().find(is_lost)).copied()
}

fn registered<'o, 'a>(object: &'o CodeObject<'a>) -> impl Iterator<Item = &'o Symbol<'a>> {
    object.symbols.all.iter().filter(|symbol| symbol.is_registered())
}

/// What a patch must keep of a symbol.
#[derive(PartialEq, Eq, Hash)]
struct Definition<'a> {
    name: &'a [u8],
    address: Address,
    size: u64,
}

impl<'a> Definition<'a> {
    fn of(symbol: &Symbol<'a>) -> Self {
        Self { name: symbol.name, address: symbol.address(), size: symbol.size() }
    }
}

/// Whether the other side defines `symbol`, and `object` registers no symbol just like it.
fn lacks(object: &CodeObject, symbol: &Symbol) -> bool {
    if !symbol.is_defined() {
        return false;
    }
    let Some(id) = object.symbols.find(symbol.name) else { return true };
    let own = &object.symbols[id];
    !own.is_registered() || Definition::of(own) != Definition::of(symbol)
}

fn metadata_difference(
    before: &CodeObject,
    after: &CodeObject,
    may_be_hidden: &dyn Fn(&Symbol) -> bool,
) -> Option<String> {
    let mut notes = before.documents.iter().zip(&after.documents);
    if before.documents.len() != after.documents.len()
        || !notes.all(|(old, new)| is_same_outline(old, new))
    {
        return Some("the metadata differs outside its kernels".to_owned());
    }
    let mut afterwards = after.kernels_with_notes().peekable();
    for (old, old_note) in before.kernels_with_notes() {
        let is_kept = match afterwards.next_if(|(new, _)| new.entry.symbol == old.entry.symbol) {
            Some((new, new_note)) => is_same_entry(&old.entry, old_note, &new.entry, new_note),
            None => before.symbol_of(old).is_some_and(may_be_hidden),
        };
        if !is_kept {
            return Some(format!("the metadata of kernel {} differs or is gone", old.quoted()));
        }
    }
    afterwards.next().map(|(new, _)| format!("kernel {} is new", new.quoted()))
}

fn is_same_outline(old: &Document, new: &Document) -> bool {
    old.outline.version == new.outline.version
        && old.outline.target == new.outline.target
        && old.outline.printf == new.outline.printf
}

/// Whether the new entry has the old one's bytes, with or without the handle's key.
fn is_same_entry(
    old: &KernelEntry,
    old_note: &Document,
    new: &KernelEntry,
    new_note: &Document,
) -> bool {
    let old_bytes = old_note.note.contents;
    let body = old.body.range();
    let key = old.handle_key.range();
    let new_body = &new_note.note.contents[new.body.range()];
    let is_key_cut = !key.is_empty() && new.handle.is_empty();
    if !is_key_cut {
        return old_bytes[body] == *new_body && old.handle == new.handle;
    }
    let before_key = &old_bytes[body.start..key.start];
    let after_key = &old_bytes[key.end..body.end];
    new_body.strip_prefix(before_key) == Some(after_key)
}
