//! A host's object files, executables and libraries.

pub(super) mod elf;
mod sections;
pub(super) mod windows;
