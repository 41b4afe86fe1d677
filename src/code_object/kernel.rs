//! A kernel that the metadata lists.

use super::metadata::KernelEntry;
use super::symbols::SymbolId;
use crate::diagnostic::Subject;
use crate::text::name::Quoted;

/// A kernel's position in the metadata, counted over all notes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct KernelId(pub(super) u32);

/// Joins a metadata entry with the symbols that it names, where the object defines them.
pub(crate) struct Kernel<'a> {
    pub id: KernelId,
    pub entry: KernelEntry<'a>,
    /// The symbol that the entry gives as its descriptor. In a bad file it may be something else.
    pub descriptor: Option<SymbolId>,
    pub handle: Option<SymbolId>,
}

impl Kernel<'_> {
    pub fn quoted(&self) -> Quoted<'_> {
        Quoted(&self.entry.name)
    }

    /// Whether the entry names a handle, defined or not.
    pub fn has_key(&self) -> bool {
        !self.entry.handle.is_empty()
    }
}

impl<'a> From<KernelEntry<'a>> for Kernel<'a> {
    /// `CodeObject::parse` fills in the id and the symbols once it has read all entries.
    fn from(entry: KernelEntry<'a>) -> Self {
        Self { id: KernelId(0), entry, descriptor: None, handle: None }
    }
}

impl From<&Kernel<'_>> for Subject {
    fn from(kernel: &Kernel) -> Self {
        Self::Kernel((*kernel.entry.name).into())
    }
}
