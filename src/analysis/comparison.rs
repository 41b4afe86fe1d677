//! Whether two code objects come to the same once loaded: the invariant of a patch.

use std::cell::LazyCell;
use std::ops::Range;

use hashbrown::HashSet;

use super::exposure::Exposure;
use crate::bytes::fields::LE;
use crate::code_object::metadata::{Document, Entry};
use crate::code_object::symbols::Symbol;
use crate::code_object::{Address, CodeObject};
use crate::diagnostic::{Fault, fault};
use crate::loader::{Fill, Image, Loaded, Stores};

/// Memory is compared this many bytes at a time.
const WINDOW: usize = 4096;

/// A loaded object, and what is then written into its handles.
pub(crate) struct Side<'s, 'a> {
    pub loaded: &'s Loaded<'a>,
    pub fills: &'s [Fill],
}

/// Describes the first way in which `patched` is not what the runtime makes of `original`. Keys may
/// be gone, and so may the symbols and entries of handles and enqueued kernels. The `exposed`
/// headers and tables must stay as code and data do.
pub(crate) fn first_difference(
    original: &Side,
    patched: &Side,
    exposed: &Exposure,
) -> Option<String> {
    let before = &original.loaded.object;
    let after = &patched.loaded.object;
    let has_same_flags = before.elf.header.e_flags.get(LE) == after.elf.header.e_flags.get(LE);
    if before.version != after.version || !has_same_flags {
        return Some("the target or the code object version differs".to_owned());
    }
    if let Some(difference) = section_difference(before, after) {
        return Some(difference);
    }
    let mut ranges =
        Vec::from_iter(before.code_and_data().map(|section| section.address..section.end()));
    ranges.extend(exposed.ranges());
    if let Some(at) = memory_difference(original, patched, &ranges) {
        return Some(describe(original.loaded, at));
    }
    // The set is needed only if something is gone.
    let hideable = LazyCell::new(|| hideable_addresses(original));
    let may_be_hidden = |symbol: &Symbol| hideable.contains(&symbol.address());
    if let Some(symbol) = changed_symbol(before, after, &may_be_hidden) {
        return Some(format!("symbol {} is gone, new or elsewhere", symbol.quoted()));
    }
    metadata_difference(before, after, &may_be_hidden)
}

/// Collects the addresses of the handles and descriptors whose symbols `--hide` may remove.
fn hideable_addresses(original: &Side) -> HashSet<Address> {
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

/// Returns a warning if a header or table has not stayed in place, although it may be read.
pub(crate) fn moved_table(original: &Side, patched: &Side, suspected: &Exposure) -> Option<Fault> {
    let ranges = suspected.ranges();
    if ranges.is_empty() {
        return None;
    }
    let at = memory_difference(original, patched, &ranges)?;
    let table = match original.loaded.object.elf.section_at(at, 1) {
        Some(section) => format!("section {}", section.quoted()),
        None => "the table of program headers".to_owned(),
    };
    Some(fault!(TableMoved, "{table} has moved or changed, and the code may read it at {at}"))
}

fn section_difference(before: &CodeObject, after: &CodeObject) -> Option<String> {
    let mut afterwards = after.code_and_data();
    for section in before.code_and_data() {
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

/// Reads one side's GPU memory, as it is once the handles are filled.
struct Memory<'s, 'a> {
    image: &'s Image<'a>,
    fills: Stores,
    window: [u8; WINDOW],
}

impl<'s, 'a> Memory<'s, 'a> {
    fn new(side: &Side<'s, 'a>) -> Self {
        Self { image: &side.loaded.image, fills: Fill::stores(side.fills), window: [0; WINDOW] }
    }

    /// Returns the first address from `at` on that may hold anything but zero.
    fn next_content(&self, at: Address) -> Option<Address> {
        earlier(self.image.next_content(at), self.fills.next(at))
    }

    /// Reads up to `WINDOW` bytes. Where nothing has written to them, they are borrowed from the file.
    fn read(&mut self, at: Address, len: u64) -> &[u8] {
        let is_filled = self.fills.next(at).is_some_and(|next| next < at.plus(len));
        if !is_filled && let Some(bytes) = self.image.unrelocated(at, len) {
            return bytes;
        }
        let window = &mut self.window[..len as usize];
        self.image.read(at, window);
        self.fills.apply(at, window);
        window
    }
}

fn earlier(one: Option<Address>, other: Option<Address>) -> Option<Address> {
    one.into_iter().chain(other).min()
}

/// Returns the first address in the ranges at which the two loads differ.
fn memory_difference(
    original: &Side,
    patched: &Side,
    ranges: &[Range<Address>],
) -> Option<Address> {
    let mut before = Memory::new(original);
    let mut after = Memory::new(patched);
    for range in ranges {
        let mut done = range.start;
        // What is zero on both sides is skipped, since `.bss` can have gigabytes.
        while let Some(at) = earlier(before.next_content(done), after.next_content(done))
            && at < range.end
        {
            let len = (range.end.0 - at.0).min(WINDOW as u64);
            done = at.plus(len);
            let want = before.read(at, len);
            let got = after.read(at, len);
            if want != got {
                let first = want.iter().zip(got).take_while(|(a, b)| a == b).count();
                return Some(at.plus(first as u64));
            }
        }
    }
    None
}

fn describe(original: &Loaded, at: Address) -> String {
    let mut handles = original.handles.iter();
    if let Some(handle) =
        handles.find(|handle| at.within(1, handle.address(), handle.len()).is_some())
    {
        let name = handle.symbol.quoted();
        return format!("handle {name} does not hold what the original gives it");
    }
    let Some(section) = original.object.elf.section_at(at, 1) else {
        return format!("the headers, which code or data points at, differ at {at}");
    };
    let name = section.quoted();
    if original.object.is_table(section) {
        format!("section {name}, which code or data points at, differs at {at}")
    } else {
        format!("the byte at {at}, in section {name}, differs")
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

fn registered<'o, 'a>(object: &'o CodeObject<'a>) -> impl Iterator<Item = &'o Symbol<'a>> {
    object.symbols.all.iter().filter(|symbol| symbol.is_registered())
}

/// What a patch must keep of a symbol.
#[derive(PartialEq, Eq)]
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
fn is_same_entry(old: &Entry, old_note: &Document, new: &Entry, new_note: &Document) -> bool {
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
