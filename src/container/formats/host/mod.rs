//! A host's object files, executables and libraries.

mod dynamic;
pub(in crate::container) mod elf;
mod image;
mod imports;
pub(in crate::container) mod loading;
mod offload_table;
mod registrations;
mod sections;
pub(in crate::container) mod windows;
mod x86;
