//! A model of what AMD's runtime makes of a code object. It runs nothing.
//!
//! Three programs take part in a load. comgr reads the metadata from the notes of the `PT_NOTE`
//! segments. ROCr copies the `PT_LOAD` segments into one block of GPU memory, registers the global
//! symbols of `.symtab`, and applies the `SHT_RELA` sections; it reads neither the dynamic tags nor
//! the metadata. Last, the OpenCL runtime (CLR) looks up each kernel that the metadata lists, and
//! fills the handles that it names. A patch makes that last step unnecessary.
//!
//! The tests in `tests/toolchain` hold this model to the real comgr and ROCr.

mod clr;
mod comgr;
pub(crate) mod dynamic;
mod handles;
pub(crate) mod hip;
mod image;
mod layout;
mod relocations;
mod stores;
mod symbols;

pub(crate) use clr::{Fill, kernel_not_found, size_disagreement};
pub(crate) use handles::{Handle, HandleId, handle_stem, without_number};
pub(crate) use image::Image;
pub(crate) use stores::Stores;

use crate::code_object::CodeObject;
use crate::diagnostic::{Blocks, Fault, Rule};

/// A code object after comgr and ROCr, and before CLR.
pub(crate) struct Loaded<'a> {
    pub object: CodeObject<'a>,
    /// The model goes on past faults where it can, as if the faulty part were not there.
    pub image: Image<'a>,
    /// The handles are sorted by address.
    pub handles: Vec<Handle<'a>>,
    /// These say what comgr and ROCr reject or get wrong.
    pub faults: Vec<Fault>,
}

impl<'a> Loaded<'a> {
    pub fn handle(&self, id: HandleId) -> &Handle<'a> {
        &self.handles[id.0]
    }

    /// Returns what CLR writes into the handles once ROCr has loaded the object.
    pub fn fills(&self) -> Vec<Fill> {
        self.handles.iter().filter_map(|handle| Fill::by_runtime(&self.object, handle)).collect()
    }

    pub fn has(&self, rule: Rule) -> bool {
        self.faults.iter().any(|fault| fault.rule == rule)
    }

    /// Whether its metadata could be read.
    pub fn lists_its_kernels(&self) -> bool {
        !self.has(Rule::MetadataMissing) && self.allows(Blocks::Listing).is_ok()
    }

    /// Fails with the first fault that is grave enough to block this kind of work.
    pub fn allows(&self, work: Blocks) -> Result<(), Fault> {
        match self.faults.iter().find(|fault| fault.blocks >= work) {
            Some(fault) => Err(fault.clone()),
            None => Ok(()),
        }
    }
}

pub(crate) fn load(bytes: &[u8]) -> Result<Loaded<'_>, Fault> {
    let mut loaded = load_without_handles(bytes, SymbolTables::Compare)?;
    loaded.handles = handles::find(&loaded.object, &loaded.image);
    Ok(loaded)
}

/// Whether a load looks up each symbol of `.dynsym` in `.symtab`, which is a quarter of its work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SymbolTables {
    Compare,
    /// The caller holds both to the tables of an object in which they have been compared.
    Trust,
}

/// Leaves `handles` empty. The check of a patch compares memory, and needs no list of handles.
pub(crate) fn load_without_handles(
    bytes: &[u8],
    tables: SymbolTables,
) -> Result<Loaded<'_>, Fault> {
    let object = CodeObject::parse(bytes)?;
    let mut faults = Vec::new();
    layout::check(&object, &mut faults);
    comgr::check(&object, &mut faults);
    let mut image = Image::map(&object.elf, &mut faults);
    layout::check_placement(&object.elf, &image, &mut faults);
    symbols::check(&object, &image, &mut faults);
    if tables == SymbolTables::Compare {
        symbols::compare_tables(&object, &mut faults)?;
    }
    relocations::apply(&object, &mut image, &mut faults);
    Ok(Loaded { object, image, handles: Vec::new(), faults })
}
