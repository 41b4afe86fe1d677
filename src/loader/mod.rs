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
mod compare;
mod exposure;
mod handles;
mod image;
mod layout;
mod relocations;
mod symbols;

pub(crate) use clr::{Fill, kernel_not_found, size_disagreement};
pub(crate) use compare::{Side, first_difference};
pub(crate) use exposure::{Evidence, Exposure};
pub(crate) use handles::{Handle, handle_faults, handle_stem, without_number};
pub(crate) use image::Image;

use crate::code_object::CodeObject;
use crate::parallel::Threads;
use crate::rules::{Fault, Rule};

/// A code object after comgr and ROCr, and before CLR.
pub(crate) struct Loaded<'a> {
    pub object: CodeObject<'a>,
    /// Goes on past faults where it can, as if the faulty part were not there.
    pub image: Image<'a>,
    /// By address.
    pub handles: Vec<Handle<'a>>,
    /// What comgr and ROCr reject or get wrong.
    pub faults: Vec<Fault>,
}

impl Loaded<'_> {
    pub fn has(&self, rule: Rule) -> bool {
        self.faults.iter().any(|fault| fault.rule == rule)
    }

    /// A fault after which the list of kernels, and so of keys, may be incomplete.
    pub fn unreadable_metadata(&self) -> Option<&Fault> {
        let has_debris: bool = self.object.notes.iter().any(|chain| chain.has_debris);
        self.faults.iter().find(|fault| match fault.rule {
            Rule::MetadataInvalid | Rule::LimitExceeded | Rule::FileDamaged => true,
            Rule::NoteChainBroken => has_debris,
            _ => false,
        })
    }
}

pub(crate) fn load<'a>(bytes: &'a [u8], threads: &Threads) -> Result<Loaded<'a>, Fault> {
    let mut loaded: Loaded = load_without_handles(bytes, threads)?;
    loaded.handles = handles::find(&loaded.object, &loaded.image);
    Ok(loaded)
}

/// Enough for the patched side of a comparison.
pub(crate) fn load_without_handles<'a>(
    bytes: &'a [u8],
    threads: &Threads,
) -> Result<Loaded<'a>, Fault> {
    let object: CodeObject = CodeObject::parse(bytes, threads)?;
    let mut faults: Vec<Fault> = Vec::new();
    layout::check(&object, &mut faults);
    comgr::check(&object, &mut faults);
    let mut image: Image = Image::map(&object.elf, &mut faults);
    symbols::check(&object, &image, &mut faults)?;
    relocations::apply(&object, &mut image, &mut faults);
    Ok(Loaded { object, image, handles: Vec::new(), faults })
}
