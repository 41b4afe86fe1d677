//! A host's object files, executables and libraries.

pub(super) mod elf;
mod image;
mod loading;
mod offload_table;
mod registrations;
mod sections;
pub(super) mod windows;
mod x86;
