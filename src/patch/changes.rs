//! What a patch changes in an object, before anything has been given a place.

use std::collections::BTreeMap;

use object::elf;

use super::bindings::Bindings;
use super::contents::Contents;
use super::hide::{Hidden, Renumbering};
use super::notes::{self, Cuts, Run};
use super::options::PatchOptions;
use super::relocations::Relocations;
use crate::abi::POINTER_SIZE;
use crate::bytes::pieces::Editor;
use crate::code_object::CodeObject;
use crate::diagnostic::{Blocks, Error, ErrorKind, Result};
use crate::loader::Loaded;
use crate::resources::limits::MAX_PATCHED_SEGMENTS;

pub(super) struct Changes<'a> {
    /// These sections keep their places, and none of them grows.
    pub contents: Contents<'a>,
    pub notes: Vec<Run<'a>>,
    pub renumbered: Vec<Renumbering>,
    pub relocations: Relocations,
}

impl<'a> Changes<'a> {
    /// Returns `None` if the object already is what the options ask for.
    pub fn new(
        loaded: &Loaded<'a>,
        bindings: &Bindings,
        options: &PatchOptions,
    ) -> Result<Option<Self>> {
        if bindings.all.is_empty() && (options.hide.is_none() || loaded.handles.is_empty()) {
            return Ok(None);
        }
        loaded.allows(Blocks::Binding)?;
        let object = &loaded.object;
        if object.elf.segments.len() > MAX_PATCHED_SEGMENTS {
            let cause =
                format!("the object has more than the limit of {MAX_PATCHED_SEGMENTS} segments");
            return Err(Error::new(ErrorKind::LimitExceeded, cause + ". Link it with fewer."));
        }
        let mut contents = Contents::new();
        let hidden = Hidden::select(loaded, bindings, options.hide)?;
        let notes = notes::cut(object, &Cuts { keys: !options.keep_metadata, hidden: &hidden })?;
        let renumbered = hidden.rewrite_symbols(object, &mut contents)?;
        if notes.is_empty() && renumbered.is_empty() && bindings.pending().next().is_none() {
            return Ok(None);
        }
        let relocations = Relocations::new(object, bindings, &renumbered, &mut contents)?;
        write_sizes(object, bindings, &mut contents);
        if let Some(run) = notes.iter().find(|run| contents.contains_key(&run.gap.section)) {
            let name = object.elf[run.gap.section].quoted();
            return Err(Error::refused(
                format!("a handle shares section {name} with the metadata"),
                "Give the handle another section, or pass --keep-metadata.",
            ));
        }
        Ok(Some(Self { contents, notes, renumbered, relocations }))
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
