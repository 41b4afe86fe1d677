//! Whether two code objects come to the same once loaded: the invariant of a patch.

use std::cell::LazyCell;
use std::ops::Range;

use hashbrown::HashSet;

use super::exposure::Exposure;
use crate::bytes::fields::LE;
use crate::code_object::elf::Section;
use crate::code_object::metadata::{Document, Entry};
use crate::code_object::symbols::Symbol;
use crate::code_object::{Address, CodeObject};
use crate::diagnostic::{Fault, fault};
use crate::loader::{Fill, Loaded};

/// How much memory is compared at a time.
const WINDOW: usize = 4096;

/// A loaded object, and what is then written into its handles.
pub(crate) struct Side<'s, 'a> {
    pub loaded: &'s Loaded<'a>,
    pub fills: &'s [Fill],
}

/// The first way in which `patched` is not what the runtime makes of `original`. Keys may be gone,
/// and so may the symbols and entries of handles and enqueued kernels. The `exposed`
/// headers and tables must stay as code and data do.
pub(crate) fn first_difference(
    original: &Side,
    patched: &Side,
    exposed: &Exposure,
) -> Option<String> {
    let (before, after) = (&original.loaded.object, &patched.loaded.object);
    if (before.version, before.elf.header.e_flags.get(LE))
        != (after.version, after.elf.header.e_flags.get(LE))
    {
        return Some("the target or the code object version differs".to_owned());
    }
    let may_be_hidden = LazyCell::new(|| -> HashSet<Address> {
        let filled = original.fills.iter().map(|fill| [fill.handle, fill.descriptor]);
        let bound = (original.loaded.handles.iter()).filter_map(|handle| {
            Some([handle.address(), before.symbols[handle.target?].address()])
        });
        filled.chain(bound).flatten().collect()
    });
    let may_be_hidden = |symbol: &Symbol| may_be_hidden.contains(&symbol.address());
    let mut ranges = Vec::from_iter(before.code_and_data().map(|it| it.address..it.end()));
    ranges.extend(exposed.ranges());
    sections(before, after)
        .or_else(|| memory(original, patched, &ranges).map(|at| describe(original.loaded, at)))
        .or_else(|| symbols(before, after, &may_be_hidden))
        .or_else(|| metadata(before, after, &may_be_hidden))
}

/// The warning for a header or table that has not stayed in place, although it may be read.
pub(crate) fn moved_table(original: &Side, patched: &Side, suspected: &Exposure) -> Option<Fault> {
    let ranges = suspected.ranges();
    if ranges.is_empty() {
        return None;
    }
    let at = memory(original, patched, &ranges)?;
    let table = match original.loaded.object.elf.section_at(at, 1) {
        Some(section) => format!("section {}", section.quoted()),
        None => "the table of program headers".to_owned(),
    };
    Some(fault!(TableMoved, "{table} has moved or changed, and the code may read it at {at}"))
}

fn sections(before: &CodeObject, after: &CodeObject) -> Option<String> {
    let place = |section: &Section| (section.address, section.size);
    let mut afterwards = after.code_and_data();
    for section in before.code_and_data() {
        if afterwards.next().map(place) != Some(place(section)) {
            return Some(format!(
                "section {} has moved, changed its size or gone",
                section.quoted()
            ));
        }
    }
    afterwards.next().map(|section| format!("section {} is new", section.quoted()))
}

/// The first address in the ranges at which the two loads differ.
fn memory(original: &Side, patched: &Side, ranges: &[Range<Address>]) -> Option<Address> {
    let sides = [original, patched].map(|side| (side.loaded, Fill::stores(side.fills)));
    let mut windows = [[0; WINDOW]; 2];
    let next_content = |at: Address| -> Option<Address> {
        let each = sides
            .iter()
            .flat_map(|(loaded, fills)| [loaded.image.next_content(at), fills.next(at)]);
        each.flatten().min()
    };
    for span in ranges {
        let mut done = span.start;
        while let Some(at) = next_content(done).filter(|&at| at < span.end) {
            let len = (span.end.0 - at.0).min(WINDOW as u64);
            done = at.plus(len);
            let mut contents = sides.iter().zip(&mut windows).map(|((loaded, fills), window)| {
                let is_filled = fills.next(at).is_some_and(|next| next < done);
                loaded.image.unrelocated(at, len).filter(|_| !is_filled).unwrap_or_else(|| {
                    let window = &mut window[..len as usize];
                    loaded.image.read(at, window);
                    fills.apply(at, window);
                    window
                })
            });
            let (want, got) = (contents.next()?, contents.next()?);
            if want != got {
                let first = want.iter().zip(got).take_while(|(a, b)| a == b).count();
                return Some(at.plus(first as u64));
            }
        }
    }
    None
}

fn describe(original: &Loaded, at: Address) -> String {
    let handle = original.handles.iter().find(|h| at.within(1, h.address(), h.len()).is_some());
    match (handle, original.object.elf.section_at(at, 1)) {
        (Some(handle), _) => {
            format!("handle {} does not hold what the original gives it", handle.symbol.quoted())
        }
        (None, Some(table)) if original.object.is_table(table) => {
            format!("section {}, which code or data points at, differs at {at}", table.quoted())
        }
        (None, Some(section)) => {
            format!("the byte at {at}, in section {}, differs", section.quoted())
        }
        (None, None) => format!("the headers, which code or data points at, differ at {at}"),
    }
}

fn symbols(
    before: &CodeObject,
    after: &CodeObject,
    may_be_hidden: &dyn Fn(&Symbol) -> bool,
) -> Option<String> {
    let is_same =
        |a: &Symbol, b: &Symbol| (a.name, a.address(), a.size()) == (b.name, b.address(), b.size());
    let [olds, news] =
        [before, after].map(|object| object.symbols.all.iter().filter(|s| s.is_registered()));
    let mut in_step = news.clone();
    if olds.clone().all(|old| in_step.next().is_some_and(|new| is_same(old, new)))
        && in_step.next().is_none()
    {
        return None;
    }
    let is_in = |object: &CodeObject, symbol: &Symbol| {
        let twin = object.symbols.find(symbol.name).map(|id| &object.symbols[id]);
        !symbol.is_defined()
            || twin.is_some_and(|twin| twin.is_registered() && is_same(twin, symbol))
    };
    let lost = olds.filter(|old| !is_in(after, old) && !may_be_hidden(old));
    let changed = lost.chain(news.filter(|new| !is_in(before, new))).next()?;
    Some(format!("symbol {} is gone, new or elsewhere", changed.quoted()))
}

fn metadata(
    before: &CodeObject,
    after: &CodeObject,
    may_be_hidden: &dyn Fn(&Symbol) -> bool,
) -> Option<String> {
    let (old_notes, new_notes) = (&before.documents, &after.documents);
    if old_notes.len() != new_notes.len()
        || old_notes.iter().zip(new_notes).any(|(old, new)| {
            let (old, new) = (&old.outline, &new.outline);
            (&old.version, old.target, old.printf) != (&new.version, new.target, new.printf)
        })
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

/// Whether the new entry has the old one's bytes, with or without the handle's key.
fn is_same_entry(old: &Entry, old_note: &Document, new: &Entry, new_note: &Document) -> bool {
    let (body, key) = (old.body.range(), old.handle_key.range());
    let (old_bytes, new_body) = (old_note.note.contents, &new_note.note.contents[new.body.range()]);
    if key.is_empty() || !new.handle.is_empty() {
        return old_bytes[body] == *new_body && old.handle == new.handle;
    }
    new_body.strip_prefix(&old_bytes[body.start..key.start]) == Some(&old_bytes[key.end..body.end])
}
