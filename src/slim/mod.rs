//! `slim`: makes finished code smaller, by dropping other GPUs' code and by compressing the rest.
//!
//! 1. `survey` runs `verify` over the input, and says of each file what is to become of it.
//! 2. `bundles` makes the new bundles of one file, as the `goal` asks.
//! 3. `host` puts them into a library or program, and `wheel` puts the new files into their archive.
//! 4. `check` compares each result with its original, with code of its own.
//! 5. `job` writes the results where it is told to, `folder` does so for folders, and `report` tells of it.
//!
//! Each result lies in a temporary file until it is checked, so memory does not grow with it.

mod bundles;
mod check;
mod file;
mod folder;
mod goal;
mod host;
mod job;
mod links;
mod outcome;
mod paths;
pub(crate) mod report;
mod survey;
mod wheel;

pub(crate) use goal::Goal;
pub(crate) use job::{Destination, SlimJob};
