//! The results of a run, as plain data. `policy/` makes them, and `render/` or a caller reads them.

mod difference;
mod fields;
mod kernel;
mod kernel_json;
mod model;
mod run;
mod summary;

pub use crate::code_object::metadata::Argument;
pub(crate) use difference::FailedGate;
pub use difference::{
    Change, ChangeKind, Difference, FieldChange, FileChange, HandleChange, TargetChange,
};
pub(crate) use fields::{FIELDS, Field, MEASURED, OCCUPANCY, measured_fields};
pub(crate) use kernel::Disassembly;
pub use kernel::Kernel;
pub(crate) use model::{Description, Mention, Skipped};
pub use model::{Failure, Finding, Handle, HandleState, Object, Report};
pub(crate) use run::{FileReport, Run};
pub(crate) use summary::{Summary, SummaryFile, Totals};
