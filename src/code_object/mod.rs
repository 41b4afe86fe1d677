//! A borrowed, read-only view of one code object. It reports what the file says, and judges only
//! what it must in order to read on.

mod address;
mod code;
pub(crate) mod elf;
mod kernel;
pub(crate) mod metadata;
pub(crate) mod notes;
pub(crate) mod relocation;
pub(crate) mod symbols;
pub(crate) mod target;
mod view;

pub(crate) use address::Address;
pub(crate) use kernel::{Kernel, KernelId};
pub(crate) use view::CodeObject;
