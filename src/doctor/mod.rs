//! `doctor`: will the installed packages run on this machine's GPUs?
//!
//! 1. `topology` and `environment` find the `machine`: its GPUs, its ROCm and the folders to read.
//! 2. `job` runs `verify` for those GPUs.
//! 3. `verdicts` reads the tree and the faults of that run, and gives a `diagnosis`.
//! 4. `screen` or `json` shows it, with the `advice`.

mod advice;
mod diagnosis;
mod environment;
mod job;
pub(crate) mod json;
mod machine;
mod outcome;
mod packages;
mod pieces;
mod screen;
mod topology;
mod verdicts;

pub(crate) use job::{Consultation, DoctorJob};
pub(crate) use screen::Screen;
