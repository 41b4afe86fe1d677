//! The library's results. Every name in them is printable text: a byte that is not valid UTF-8, or
//! that belongs to a control character, is written `\xNN`. They serialize with the fields of
//! `docs/report.schema.json`.

use std::borrow::Cow;

use serde::Serialize;

use super::kernel::Kernel;
use crate::container::Place;
use crate::diagnostic::{Error, ErrorKind, Severity, Source, Subject};
use crate::text::name::printable;

/// What one call has found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Each code object in file order, and each container that has a finding of its own.
    pub objects: Vec<Object>,
    /// Parts of containers and packages that are not meant to load, such as bitcode and host code.
    pub skipped: usize,
    /// The files and parts that could not be handled. Only the functions that take paths give any,
    /// since one bad file does not stop them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<Failure>,
}

/// A file, or a part of one, that could not be handled at all.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Failure {
    /// The file, and the place in it, as in [`Object::path`].
    pub path: String,
    /// The cause, and what to do about it.
    pub message: String,
    /// The class of the failure.
    #[serde(skip)]
    pub kind: ErrorKind,
}

impl From<&Error> for Failure {
    fn from(error: &Error) -> Self {
        Self {
            path: error.path.clone().unwrap_or_default(),
            message: error.text.clone(),
            kind: error.kind(),
        }
    }
}

/// A file or part without a code object.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Skipped {
    pub path: String,
    /// It completes "it is ...".
    pub reason: Cow<'static, str>,
    #[serde(skip)]
    pub mention: Mention,
}

impl std::fmt::Display for Skipped {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: skipped: it is {}", self.path, self.reason)
    }
}

/// What a report for people says of something that was skipped, unless it is asked for the whole list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mention {
    /// Every package has files without code, so it is no news that those were skipped.
    Nothing,
    Counted,
    /// It may hide code.
    Named,
}

impl Report {
    /// Whether there is a failure, or an error finding that no baseline has.
    pub fn has_errors(&self) -> bool {
        let mut findings = self.objects.iter().flat_map(|object| &object.findings);
        !self.failures.is_empty() || findings.any(Finding::fails)
    }
}

/// One code object, or a container with a fault.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Object {
    /// Its place in its file, such as `(k.o):bundle 3:gfx90a:xnack-`, which is empty for the file
    /// itself. The functions that take paths put the file's path before that.
    pub path: String,
    /// The target id. `None` for a container, and for an object that cannot be read.
    pub target: Option<String>,
    /// From 2 to 6. `None` where `target` is.
    pub code_object_version: Option<u8>,
    /// Whether `patch` changed it.
    pub changed: bool,
    /// The sections that `patch` has removed to make room, where the object could not grow. Only
    /// `.comment` can be among them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub removed_sections: Vec<String>,
    /// Given by `inspect`.
    pub kernels: Vec<Kernel>,
    /// Given by `inspect`, and by `patch` as they are afterwards.
    pub handles: Vec<Handle>,
    /// Given by `verify`: the number of kernels whose instructions it could not decode, and so has not
    /// checked.
    #[serde(skip_serializing_if = "is_zero")]
    pub undecoded_kernels: usize,
    /// Given by `verify`. `patch` and `inspect` give their warnings here.
    pub findings: Vec<Finding>,
    #[serde(skip)]
    pub(crate) place: Place,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

/// What a job says of a code object. These are fields of its `Object`.
#[derive(Clone, Default)]
pub(crate) struct Description {
    pub changed: bool,
    pub removed_sections: Vec<String>,
    pub kernels: Vec<Kernel>,
    pub handles: Vec<Handle>,
    pub undecoded_kernels: usize,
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
    /// It is about a part, a member or a folder. A member may be a code object too.
    #[serde(skip)]
    pub(crate) is_of_container: bool,
    #[serde(rename = "baseline", skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_in_baseline: bool,
}

impl Finding {
    /// The name of the kernel that it is about, as in [`Kernel::name`], if it is about one.
    pub fn kernel(&self) -> Option<String> {
        if let Subject::Kernel(name) = &self.subject { Some(printable(name)) } else { None }
    }

    /// The symbol of the handle that it is about, if it is about one.
    pub fn handle(&self) -> Option<String> {
        if let Subject::Handle(name, _) = &self.subject { Some(printable(name)) } else { None }
    }

    /// The name of the symbol that it is about, if that is neither a kernel nor a handle.
    pub fn symbol(&self) -> Option<String> {
        if let Subject::Symbol(name) = &self.subject { Some(printable(name)) } else { None }
    }

    /// Whether the baseline has it, so that it fails nothing.
    pub fn is_in_baseline(&self) -> bool {
        self.is_in_baseline
    }

    pub(crate) fn fails(&self) -> bool {
        self.severity == Severity::Error && !self.is_in_baseline
    }
}
