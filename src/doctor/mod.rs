//! `doctor`: will the installed packages run on this machine's GPUs?
//!
//! 1. `survey` finds the `machine`: its GPUs from `topology` and `variables`, the `places` to read with the
//!    help of `interpreter` and `python`, and its `rocm`.
//! 2. `job` runs `verify` for those GPUs. The `pieces` of that run are grouped into `packages`, by the
//!    `distributions` that own them.
//! 3. `opening` asks the model of the dynamic loader about each package, with the files on the `disk`.
//! 4. `verdicts` gives each package an `outcome` on each GPU, and `remedies` tries other settings.
//! 5. `screen` or `json` shows the `diagnosis`, with the `advice` and the `command` for the details.

mod advice;
mod around;
mod command;
mod diagnosis;
mod disk;
mod distributions;
mod interpreter;
mod job;
pub(crate) mod json;
mod library_advice;
mod load_problems;
mod loader_cache;
mod machine;
mod opening;
mod outcome;
mod packages;
mod pieces;
mod places;
mod python;
mod remedies;
mod rocm;
mod screen;
mod siblings;
mod survey;
mod topology;
mod unread;
mod variables;
mod verdicts;

pub(crate) use job::DoctorJob;
pub(crate) use screen::{Screen, write_gpu_names};
pub(crate) use survey::Question;
