//! The library's results. Every name in them is printable text: a byte that is not valid UTF-8, or
//! that belongs to a control character, is written `\xNN`.

use crate::abi::{Descriptor, Sizes};
use crate::code_object::CodeObject;
use crate::loader::{self, Loaded};
use crate::name::printable;
use crate::rules::Fault;

/// What one call found in one file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// Each code object in file order, and each container that has a finding of its own.
    pub objects: Vec<Object>,
    /// Entries of containers that are not meant to load, such as bitcode and other vendors' code.
    pub skipped: usize,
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
#[derive(Clone, Debug, Default, PartialEq, Eq)]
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
    /// Given by `verify`. `patch` gives its warnings here.
    pub findings: Vec<Finding>,
}

impl Object {
    pub(crate) fn new(path: &str, object: &CodeObject) -> Self {
        let target: Option<String> = Some(object.target.to_string());
        Self { target, code_object_version: Some(object.version), ..Self::at(path) }
    }

    pub(crate) fn at(path: &str) -> Self {
        Self { path: path.to_owned(), ..Self::default() }
    }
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

/// Who gives a handle its contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
#[derive(Clone, Debug, PartialEq, Eq)]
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

impl Handle {
    pub(crate) fn new(loaded: &Loaded, handle: &loader::Handle) -> Self {
        let object: &CodeObject = &loaded.object;
        let listed = handle.key.map(|entry| &object.metadata.entries[entry]);
        let kernel: Option<&[u8]> = (handle.kernel(object).map(|id| object.kernel_name(id)))
            .or(listed.map(|entry| &*entry.name));
        let (state, sizes): (HandleState, Option<Sizes>) = match listed {
            _ if handle.is_bound(object) => {
                let descriptor = || object.descriptor(&object.symbols[handle.target?]);
                (
                    HandleState::Bound,
                    handle.sizes(&loaded.image).or_else(|| descriptor().map(Descriptor::sizes)),
                )
            }
            Some(entry) => (HandleState::Runtime, entry.sizes()),
            None => (HandleState::Orphan, None),
        };
        Self::with(handle, kernel, state, sizes)
    }

    pub(crate) fn bound(handle: &loader::Handle, kernel: &[u8], sizes: Sizes) -> Self {
        Self::with(handle, Some(kernel), HandleState::Bound, Some(sizes))
    }

    fn with(
        handle: &loader::Handle,
        kernel: Option<&[u8]>,
        state: HandleState,
        sizes: Option<Sizes>,
    ) -> Self {
        Self {
            symbol: printable(handle.symbol.name),
            kernel: kernel.map(printable),
            state,
            private_segment_size: sizes.map(|sizes| sizes.private),
            group_segment_size: sizes.map(|sizes| sizes.group),
            source: None,
        }
    }
}

/// A line of source code.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Source {
    /// As the compiler recorded it, so it may be relative to where the compiler ran.
    pub file: String,
    /// From 1.
    pub line: u64,
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// How much a finding weighs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Severity {
    /// The runtime may fail or misbehave.
    Warning,
    /// The runtime will fail or misbehave, a handle is not bound, or the rule was denied.
    Error,
}

impl Severity {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

/// One case of one rule.
#[derive(Clone, Debug, PartialEq, Eq)]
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

impl Finding {
    pub(crate) fn new(fault: Fault, severity: Severity) -> Self {
        let (rule, cure) = (fault.rule.name(), fault.rule.text().cure);
        Self { rule, severity, message: fault.message, cure, source: None }
    }
}
