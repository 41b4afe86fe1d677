//! A host's object files, executables and libraries.

pub(super) mod elf;
mod image;
mod registrations;
mod sections;
pub(super) mod windows;
mod x86;
