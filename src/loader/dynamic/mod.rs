//! A model of the dynamic loader: what comes of opening one host file. It only asks for files.
//!
//! glibc goes through a file's `DT_NEEDED` names in order, then through those of the libraries that it
//! has found, and so on, level by level. For each name it takes the first of these that gives a file:
//!
//! 1. A library that is already loaded under that name, or that has it as its SONAME.
//! 2. If the name has a slash, that path and nothing else.
//! 3. Unless the file has a `DT_RUNPATH`: its `DT_RPATH`, then that of the file that brought it in, and
//!    so on up to the program.
//! 4. `LD_LIBRARY_PATH`.
//! 5. The file's own `DT_RUNPATH`, which no other file inherits.
//! 6. The loader's cache, and its default folders.
//!
//! `$ORIGIN` is the folder in which a library was found, even if that entry is a link to another folder.
//! A file of another class or machine is passed over, and any other file that is no library ends the
//! search with an error. When all are loaded, each needed symbol version must be in the library of its
//! name, and each symbol in any library.
//!
//! Windows has no search path in the file, and a program may add any folder. So a DLL counts as found
//! wherever it is in the tree.
//!
//! `tests/toolchain/dynamic_loader.rs` holds this model to the real one.

mod failures;
mod files;
mod opening;
mod search;
mod search_path;

pub(crate) use failures::{Cause, Failure};
pub(crate) use files::{Binary, BinaryId, Entry, Files, KnownNeeds};
pub(crate) use opening::{Need, Opening, Outcome};
pub(crate) use search::SearchLists;
pub(crate) use search_path::default_folders;
