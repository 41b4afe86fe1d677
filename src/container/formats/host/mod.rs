//! A host's object files, executables and libraries.

pub(in crate::container) mod elf;
mod image;
mod loading;
mod offload_table;
mod registrations;
mod sections;
pub(in crate::container) mod windows;
mod x86;
