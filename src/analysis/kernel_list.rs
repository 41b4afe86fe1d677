//! Describes the kernels of a code object, except for which kernels they enqueue.

use hashbrown::HashSet;

use super::occupancy;
use super::selection::Selection;
use crate::abi::Descriptor;
use crate::code_object::CodeObject;
use crate::code_object::metadata::{Document, KernelEntry, Key};
use crate::code_object::symbols::SymbolId;
use crate::loader::Loaded;
use crate::report::Kernel;
use crate::text::name::printable;

pub(crate) struct DescribedKernel {
    pub kernel: Kernel,
    pub descriptor: Option<SymbolId>,
    /// A hash of the offsets, sizes and kinds of its arguments.
    pub argument_layout: u64,
}

/// What a code object has of one kernel. Either part may be missing.
struct KernelParts<'o> {
    entry: Option<&'o KernelEntry<'o>>,
    /// The note that has the entry.
    document: Option<&'o Document<'o>>,
    descriptor: Option<SymbolId>,
}

/// Describes the selected kernels.
pub(crate) fn kernels(loaded: &Loaded, selection: &Selection) -> Vec<DescribedKernel> {
    let object = &loaded.object;
    let code_sizes = object.code_sizes();
    let mut described = Vec::new();
    let starts = if selection.has_all_kernels() { Vec::new() } else { object.code_starts() };
    for KernelParts { entry, document, descriptor } in find_kernels(loaded) {
        let symbol_name = descriptor.map(|id| object.kernel_name(id));
        let listed_name = entry.map(|entry| &*entry.name);
        let name = printable(symbol_name.or(listed_name).unwrap_or_default());
        if selection.has_kernel(&name) {
            let code_size = descriptor.and_then(|id| code_sizes.get(&id).copied());
            let mut kernel = Kernel { name, code_size, ..resources(object, entry, descriptor) };
            let argument_layout = entry.map_or(0, |entry| entry.arguments.layout);
            if !selection.has_all_kernels() {
                kernel.arguments = Some(
                    document
                        .zip(entry)
                        .map_or(Vec::new(), |(note, entry)| note.arguments_of(entry)),
                );
                let start = descriptor.and_then(|id| object.entry_point(&object.symbols[id]));
                kernel.address_range = start.map(|start| {
                    let size = code_size.map_or_else(
                        || object.instructions_from(start, &starts).len() as u64,
                        u64::from,
                    );
                    start.0..start.plus(size).0
                });
            }
            described.push(DescribedKernel { kernel, descriptor, argument_layout });
        }
    }
    described
}

/// Finds the kernels that the metadata lists, and then those that only a handle leads to.
fn find_kernels<'o>(loaded: &'o Loaded) -> Vec<KernelParts<'o>> {
    let mut found = Vec::new();
    let mut seen = HashSet::<SymbolId>::new();
    for (kernel, document) in loaded.object.kernels_with_notes() {
        seen.extend(kernel.descriptor);
        found.push(KernelParts {
            entry: Some(&kernel.entry),
            document: Some(document),
            descriptor: kernel.descriptor,
        });
    }
    for descriptor in loaded.handles.iter().filter_map(|handle| handle.target) {
        if seen.insert(descriptor) {
            found.push(KernelParts { entry: None, document: None, descriptor: Some(descriptor) });
        }
    }
    found
}

fn resources(object: &CodeObject, entry: Option<&KernelEntry>, id: Option<SymbolId>) -> Kernel {
    let descriptor = id.and_then(|id| object.descriptor(&object.symbols[id]));
    let number = |key: Key| entry.and_then(|entry| entry.number(key));
    let sizes = descriptor.map(Descriptor::sizes).or(entry.and_then(KernelEntry::sizes));
    let occupancy =
        object.target.gpu().zip(descriptor).map(|(gpu, it)| occupancy::of(gpu, it, entry));
    Kernel {
        hidden: entry.is_none(),
        private_segment_size: sizes.map(|sizes| sizes.private),
        group_segment_size: sizes.map(|sizes| sizes.group),
        kernarg_segment_size: number(Key::KernargSize).or(descriptor.map(Descriptor::kernarg_size)),
        wavefront_size: descriptor.map(Descriptor::wave_size).or(number(Key::WaveSize)),
        sgpr_count: number(Key::Sgprs),
        vgpr_count: number(Key::Vgprs),
        agpr_count: number(Key::Agprs),
        sgpr_spill_count: number(Key::SgprSpills),
        vgpr_spill_count: number(Key::VgprSpills),
        max_flat_workgroup_size: number(Key::MaxWorkGroupSize),
        occupancy: occupancy.as_ref().map(|occupancy| occupancy.waves),
        occupancy_limit: occupancy.and_then(|occupancy| occupancy.limit),
        hostcall: entry.map(|entry| entry.arguments.has_hostcall),
        dynamic_stack: descriptor.is_some_and(Descriptor::has_dynamic_stack),
        inputs: descriptor.map(Descriptor::inputs).unwrap_or_default(),
        ..Kernel::default()
    }
}
