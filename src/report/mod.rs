//! The data of a run: the facts that the stages find, and the report that the policy makes of them.

mod describe;
mod difference;
mod facts;
mod fields;
mod file_name;
mod fingerprint;
mod kernel;
mod kernel_json;
mod model;
mod record;
mod run;

pub use crate::code_object::metadata::Argument;
pub(crate) use difference::Compared;
pub use difference::{
    Change, ChangeKind, Difference, FieldChange, FileChange, HandleChange, TargetChange,
};
pub(crate) use facts::{
    FileFacts, Note, ObjectFacts, PassedOver, ReadFile, Remark, Root, RunFacts, Trouble,
};
pub(crate) use fields::{FIELDS, Field, MEASURED, OCCUPANCY, fields_by, measured_fields};
pub(crate) use file_name::{FileName, Origin};
pub(crate) use kernel::Identity;
pub use kernel::Kernel;
pub(crate) use model::{Extent, Skipped};
pub use model::{Failure, Finding, Handle, HandleState, Object, Report};
pub(crate) use record::{ChoiceOffer, FileOffer, ObjectKernels, Record, RecordKind};
pub(crate) use run::{FileReport, Run};
