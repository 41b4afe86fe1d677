//! Describes the kernels of a code object, all but whom they enqueue.

use hashbrown::HashSet;

use super::kernel::Kernel;
use crate::abi::Descriptor;
use crate::analysis::occupancy;
use crate::analysis::selection::Selection;
use crate::bytes::name::printable;
use crate::code_object::CodeObject;
use crate::code_object::metadata::{Entry, Key};
use crate::code_object::symbols::SymbolId;
use crate::loader::Loaded;

/// Those of the metadata, and then those that only a handle leads to. Each with its descriptor.
pub(crate) fn kernels(loaded: &Loaded, selection: &Selection) -> Vec<(Kernel, Option<SymbolId>)> {
    let object = &loaded.object;
    let listed = object.kernels.iter().map(|kernel| (Some(&kernel.entry), kernel.descriptor));
    let mut seen: HashSet<_> = listed.clone().filter_map(|(_, descriptor)| descriptor).collect();
    let hidden =
        loaded.handles.iter().filter_map(|handle| handle.target).filter(|&id| seen.insert(id));
    let sizes = object.code_sizes();
    let describe = |(entry, id): (Option<&Entry>, Option<SymbolId>)| {
        let name = id.map(|id| object.kernel_name(id)).or(entry.map(|entry| &*entry.name));
        let name =
            Some(printable(name.unwrap_or_default())).filter(|name| selection.has_kernel(name))?;
        let code_size = id.and_then(|id| sizes.get(&id).copied());
        Some((Kernel { name, code_size, ..resources(object, entry, id) }, id))
    };
    listed.chain(hidden.map(|id| (None, Some(id)))).filter_map(describe).collect()
}

fn resources(object: &CodeObject, entry: Option<&Entry>, id: Option<SymbolId>) -> Kernel {
    let descriptor = id.and_then(|id| object.descriptor(&object.symbols[id]));
    let number = |key: Key| entry.and_then(|entry| entry.number(key));
    let sizes = descriptor.map(Descriptor::sizes).or(entry.and_then(Entry::sizes));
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
