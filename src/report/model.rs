//! The library's results. Every name in them is printable text: a byte that is not valid UTF-8, or
//! that belongs to a control character, is written `\xNN`. They serialize with the fields of
//! `docs/report.schema.json`.

use std::borrow::Cow;

use serde::Serialize;
use serde::ser::{SerializeStruct, Serializer};

use crate::abi::Releases;
use crate::analysis::source_lines::Source;
use crate::bytes::demangle::demangled;
use crate::container::Place;
use crate::diagnostic::{Severity, Subject};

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
        self.objects.iter().flat_map(|object| &object.findings).any(Finding::fails)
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
    #[serde(skip)]
    pub(crate) place: Place,
    /// Given by `inspect`.
    #[serde(skip)]
    pub(crate) extent: Option<Box<Extent>>,
}

/// What the summary needs of a code object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Extent {
    pub bytes: u64,
    pub kernels: u64,
    /// The bundle that it is in, or else its file.
    pub choice: Place,
    pub releases: Releases,
}

/// A kernel. Sizes are in bytes; a number is `None` where the file does not give it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kernel {
    /// The name of its symbol without `.kd`, or else its name in the metadata.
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
    /// Vector registers. From gfx90a on, the accumulator registers are among them.
    pub vgpr_count: Option<u32>,
    /// Accumulator registers.
    pub agpr_count: Option<u32>,
    /// Scalar registers that the compiler had to spill.
    pub sgpr_spill_count: Option<u32>,
    /// Vector registers that the compiler had to spill.
    pub vgpr_spill_count: Option<u32>,
    /// The most work-items in a work-group.
    pub max_flat_workgroup_size: Option<u32>,
    /// Its own instructions, without the functions that it calls.
    pub code_size: Option<u32>,
    /// The most waves that a SIMD holds at once.
    pub occupancy: Option<u32>,
    /// What keeps that below the GPU's most: `vgprs`, `sgprs`, `lds` or `workgroup`.
    pub occupancy_limit: Option<&'static str>,
    /// Whether it needs hostcall, and so PCIe atomics.
    pub hostcall: Option<bool>,
    /// Its stack can outgrow `private_segment_size`.
    pub dynamic_stack: bool,
    /// What its descriptor enables, such as `dispatch_ptr`, `queue_ptr` and `workgroup_id_y`.
    pub inputs: Vec<&'static str>,
    /// The kernels whose handles it reaches, itself or through the functions that it calls.
    pub enqueues: Vec<String>,
    /// Why there may be more than `enqueues` has, such as an indirect call.
    pub enqueues_unknown: Option<String>,
}

impl Kernel {
    /// Its name as C++ source has it, or as it is if it is not mangled. `None` if it cannot be read.
    pub fn demangled_name(&self) -> Option<Cow<'_, str>> {
        demangled(&self.name)
    }
}

impl Serialize for Kernel {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Unknown<'k> {
            reason: &'k str,
            at_least: &'k [String],
        }
        let unknown = self.enqueues_unknown.as_deref();
        let mut fields = serializer.serialize_struct("Kernel", 20 + unknown.iter().len())?;
        macro_rules! plain {
            ($($field:ident)*) => { $(fields.serialize_field(stringify!($field), &self.$field)?;)* };
        }
        plain!(name);
        fields.serialize_field("demangled_name", &self.demangled_name())?;
        plain!(hidden private_segment_size group_segment_size kernarg_segment_size);
        plain!(wavefront_size sgpr_count vgpr_count agpr_count sgpr_spill_count vgpr_spill_count);
        plain!(max_flat_workgroup_size code_size occupancy occupancy_limit hostcall);
        plain!(dynamic_stack inputs);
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
    /// The line that it is about, such as a handle's block, if the object has debug information.
    pub source: Option<Source>,
    /// Tells it from the others of its report, and stays the same from one build to the next.
    pub fingerprint: String,
    #[serde(skip)]
    pub(crate) subject: Subject,
    #[serde(rename = "baseline", skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_in_baseline: bool,
}

impl Finding {
    pub(crate) fn fails(&self) -> bool {
        self.severity == Severity::Error && !self.is_in_baseline
    }
}
