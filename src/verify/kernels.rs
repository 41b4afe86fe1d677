//! Rules about descriptors, and whether the metadata agrees with them.

use hashbrown::{HashMap, HashSet};

use super::findings::Findings;
use super::launches;
use crate::abi::{Descriptor, ENTRY_POINT_ALIGN};
use crate::bytes::name::Quoted;
use crate::code_object::metadata::Key;
use crate::code_object::symbols::{Symbol, SymbolId};
use crate::code_object::{CodeObject, Kernel};
use crate::diagnostic::{Fault, Rule, fault};
use crate::loader::{self, Loaded};

/// `names` are those of its kernels.
pub(super) fn check(loaded: &Loaded, names: &HashSet<&[u8]>, findings: &mut Findings) {
    let object = &loaded.object;
    let targets = loaded.handles.iter().filter_map(|handle| handle.target);
    let bound: HashSet<_> = targets.map(|id| object.symbols[id].address()).collect();
    let mut listed = Vec::with_capacity(object.kernels.len());
    for kernel in &object.kernels {
        let is_named = kernel.entry.has(Key::Symbol);
        findings.extend(loader::kernel_not_found(object, kernel).filter(|_| is_named));
        let Some(symbol) = object.symbol_of(kernel).filter(|symbol| object.is_descriptor(symbol))
        else {
            continue;
        };
        listed.push(symbol.address());
        if let Some(descriptor) = object.descriptor(symbol) {
            let is_enqueued = kernel.has_key() || bound.contains(&symbol.address());
            findings.extend(segment_sizes(kernel, descriptor, is_enqueued));
            compare(kernel, descriptor, findings);
            launches::check(kernel, descriptor, object.target.gpu(), findings);
        }
    }
    listed.sort_unstable();
    if names.len() < object.kernels.len() {
        findings.extend(namesakes(object));
    }
    // Otherwise every descriptor would be unlisted for one reason.
    let has_metadata = loaded.lists_its_kernels();
    // Other names for a descriptor are harmless.
    for (address, id) in object.descriptors.chunk_by(|a, b| a.0 == b.0).map(|names| names[0]) {
        let (symbol, is_listed) = (&object.symbols[id], listed.binary_search(&address).is_ok());
        if has_metadata && !is_listed && symbol.is_registered() {
            let name = symbol.quoted();
            let fault = fault!(KernelUnlisted, "no metadata entry lists descriptor {name}");
            findings.add(fault.about(object.subject_of(id)));
        }
        // Nothing can launch a local kernel that is not listed, unless a handle points at it.
        if is_listed || symbol.is_registered() {
            check_descriptor(object, id, findings);
        }
    }
}

/// Inputs that each instantiate a template list it again, with the same descriptor.
fn namesakes<'o>(object: &'o CodeObject) -> Vec<Fault> {
    let mut seen = HashMap::with_capacity(object.kernels.len());
    let named = object.kernels.iter().filter(|kernel| kernel.entry.has(Key::Name));
    let clash = |kernel: &'o Kernel| {
        let earlier: &Kernel = seen.insert(&*kernel.entry.name, kernel)?;
        let addresses = [earlier, kernel].map(|one| object.symbol_of(one).map(Symbol::address));
        let (name, [first, second]) =
            (kernel.quoted(), [earlier, kernel].map(|one| Quoted(&one.entry.symbol)));
        (addresses[0] != addresses[1]).then(|| {
            fault!(KernelDuplicate, "the kernels at {first} and {second} are both named {name}")
                .about(kernel)
        })
    };
    named.filter_map(clash).collect()
}

/// A launch from the host can add dynamic LDS, which is how hipBLASLt runs kernels whose two group
/// sizes differ. An enqueued kernel gets just the size in its handle.
fn segment_sizes(kernel: &Kernel, descriptor: Descriptor, is_enqueued: bool) -> Option<Fault> {
    let fault = loader::size_disagreement(kernel, descriptor.sizes())?;
    let only_group_differs =
        kernel.entry.number(Key::PrivateSize) == Some(descriptor.sizes().private);
    Some(if only_group_differs && !is_enqueued { fault.unproven() } else { fault })
}

fn compare(kernel: &Kernel, descriptor: Descriptor, findings: &mut Findings) {
    for (rule, what, key, actual) in [
        (Rule::WaveSize, "wave", Key::WaveSize, descriptor.wave_size()),
        (Rule::KernargSize, "kernarg", Key::KernargSize, descriptor.kernarg_size()),
    ] {
        let differs = |&listed: &u32| listed != actual && findings.wants(rule);
        if let Some(listed) = kernel.entry.number(key).filter(differs) {
            let name = kernel.quoted();
            let message = format!(
                "kernel {name} has {what} size {listed} in its metadata, but {actual} in its descriptor"
            );
            // The hardware goes by the descriptor's wave size, and the runtime only reports the other.
            let fault = Fault::new(rule, message).about(kernel);
            findings.add(if rule == Rule::WaveSize { fault.unproven() } else { fault });
        }
    }
}

pub(super) fn check_descriptor(object: &CodeObject, id: SymbolId, findings: &mut Findings) {
    let symbol = &object.symbols[id];
    let mut add = |fault: Fault| findings.add(fault.about(object.subject_of(id)));
    let (name, address, align) =
        (symbol.quoted(), symbol.address(), object.descriptor_format().size());
    let Some(descriptor) = object.descriptor(symbol) else {
        return add(fault!(
            DescriptorInvalid,
            "descriptor {name} at {address} is not wholly in loaded data"
        ));
    };
    if !address.is_aligned(align) {
        add(fault!(
            DescriptorInvalid,
            "descriptor {name} at {address} is not aligned to {align} bytes"
        ));
    }
    let entry = address.displaced(descriptor.entry_offset());
    if !object.elf.section_at(entry, 4).is_some_and(|section| section.is_code())
        && !object.has_empty_function(entry)
    {
        add(fault!(EntryPointInvalid, "the entry point {entry} of {name} is outside the code"));
    } else if !entry.is_aligned(ENTRY_POINT_ALIGN) {
        add(fault!(
            EntryPointInvalid,
            "the entry point {entry} of {name} is not aligned to {ENTRY_POINT_ALIGN} bytes"
        ));
    }
    if let Some(gpu) = object.target.gpu() {
        launches::of_descriptor(Quoted(object.kernel_name(id)), descriptor, gpu, add);
    }
}
