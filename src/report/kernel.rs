//! What the library says of a kernel.

use std::borrow::Cow;
use std::ops::Range;

use crate::code_object::metadata::Argument;
use crate::text::demangle::demangled;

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
    /// It is given only if kernels were chosen by a pattern.
    pub arguments: Option<Vec<Argument>>,
    /// The addresses of its instructions, in the same case.
    pub address_range: Option<Range<u64>>,
}

/// What `inspect --disassemble` has got for a kernel.
pub(crate) struct Disassembly {
    /// The path of its code object.
    pub object: String,
    pub kernel: String,
    pub instructions: Option<String>,
}

impl Kernel {
    /// Its name as C++ source has it, or as it is if it is not mangled. `None` if it cannot be read.
    pub fn demangled_name(&self) -> Option<Cow<'_, str>> {
        demangled(&self.name)
    }
}
