//! The library's results. Every name in them is printable text: a byte that is not valid UTF-8, or
//! that belongs to a control character, is written `\xNN`. They serialize with the fields of
//! `docs/report.schema.json`.

use std::borrow::Cow;

use serde::Serialize;
use serde::ser::{SerializeStruct, Serializer};

use crate::analysis::source_lines::Source;
use crate::diagnostic::Severity;

/// What one call found in one file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Each code object in file order, and each container that has a finding of its own.
    pub objects: Vec<Object>,
    /// Parts of containers and packages that are not meant to load, such as bitcode and host code.
    pub skipped: usize,
    #[serde(skip)]
    pub(crate) skipped_parts: Vec<Skipped>,
}

/// A file or part without a code object.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Skipped {
    pub path: String,
    /// Completes "it is ...".
    pub reason: Cow<'static, str>,
}

impl Report {
    /// Whether any finding is an error.
    pub fn has_errors(&self) -> bool {
        self.objects
            .iter()
            .flat_map(|object| &object.findings)
            .any(|finding| finding.severity == Severity::Error)
    }
}

/// One code object, or a container with a fault.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Object {
    /// Its place, to be appended to the file's name, such as `(k.o):bundle 3:gfx90a:xnack-`.
    /// Empty for the file itself.
    pub path: String,
    /// The target id. `None` for a container, and for an object that cannot be read.
    pub target: Option<String>,
    /// From 2 to 6. `None` where `target` is.
    pub code_object_version: Option<u8>,
    /// Whether `patch` changed it.
    pub changed: bool,
    /// Given by `inspect`.
    pub kernels: Vec<Kernel>,
    /// Given by `inspect`, and by `patch` as they are afterwards.
    pub handles: Vec<Handle>,
    /// Given by `verify`. `patch` and `inspect` give their warnings here.
    pub findings: Vec<Finding>,
}

/// A kernel. Sizes are in bytes; a number is `None` where the file does not give it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kernel {
    /// Its name in the metadata, or else that of its symbol.
    pub name: String,
    /// The metadata does not list it, so only a handle leads to it.
    pub hidden: bool,
    /// Scratch memory for each work-item.
    pub private_segment_size: Option<u32>,
    /// LDS for each work-group.
    pub group_segment_size: Option<u32>,
    /// The size of its arguments.
    pub kernarg_segment_size: Option<u32>,
    /// 32 or 64.
    pub wavefront_size: Option<u32>,
    /// Scalar registers.
    pub sgpr_count: Option<u32>,
    /// Vector registers.
    pub vgpr_count: Option<u32>,
    /// Its stack can outgrow `private_segment_size`.
    pub dynamic_stack: bool,
    /// What its descriptor enables, such as `dispatch_ptr`, `queue_ptr` and `workgroup_id_y`.
    pub inputs: Vec<&'static str>,
    /// The kernels whose handles it reaches, itself or through the functions that it calls.
    pub enqueues: Vec<String>,
    /// Why there may be more than `enqueues` has, such as an indirect call.
    pub enqueues_unknown: Option<String>,
}

impl Serialize for Kernel {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Unknown<'k> {
            reason: &'k str,
            at_least: &'k [String],
        }
        let unknown = self.enqueues_unknown.as_deref();
        let mut fields = serializer.serialize_struct("Kernel", 11 + unknown.iter().len())?;
        macro_rules! plain {
            ($($field:ident)*) => { $(fields.serialize_field(stringify!($field), &self.$field)?;)* };
        }
        plain!(name hidden private_segment_size group_segment_size kernarg_segment_size);
        plain!(wavefront_size sgpr_count vgpr_count dynamic_stack inputs);
        // Null rather than a list that may be short, so that no script takes it for complete.
        fields.serialize_field("enqueues", &unknown.is_none().then_some(&self.enqueues))?;
        if let Some(reason) = unknown {
            let unknown = Unknown { reason, at_least: &self.enqueues };
            fields.serialize_field("enqueues_unknown", &unknown)?;
        }
        fields.end()
    }
}

/// Who gives a handle its contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum HandleState {
    /// The loader alone.
    Bound,
    /// The OpenCL runtime, after the load.
    Runtime,
    /// Nobody: no kernel names it.
    Orphan,
}

impl HandleState {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Bound => "bound",
            Self::Runtime => "runtime",
            Self::Orphan => "orphan",
        }
    }
}

/// A runtime handle.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Handle {
    /// The name of its symbol.
    pub symbol: String,
    /// `None` for an orphan.
    pub kernel: Option<String>,
    /// Who gives it its contents.
    pub state: HandleState,
    /// Its kernel's scratch memory for each work-item, in bytes.
    pub private_segment_size: Option<u32>,
    /// Its kernel's LDS for each work-group, in bytes.
    pub group_segment_size: Option<u32>,
    /// Where its block is, if the object has debug information.
    pub source: Option<Source>,
}

/// One case of one rule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The rule's stable name, such as `handle-unbound`.
    pub rule: &'static str,
    /// How much it weighs, after `allow` and `deny`.
    pub severity: Severity,
    /// What is wrong, on one line.
    pub message: String,
    /// What to do about it.
    pub cure: &'static str,
    /// The block of the handle that it is about, if the object has debug information.
    pub source: Option<Source>,
}
