//! Rules about descriptors, and whether the metadata agrees with them.

use hashbrown::{HashMap, HashSet};

use super::findings::Findings;
use super::launches;
use crate::abi::{Descriptor, ENTRY_POINT_ALIGN};
use crate::code_object::metadata::Key;
use crate::code_object::symbols::{Symbol, SymbolId};
use crate::code_object::{Address, CodeObject, Kernel};
use crate::diagnostic::{Fault, Rule, fault};
use crate::loader::{self, Loaded};
use crate::text::name::Quoted;

/// Who starts a kernel.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Launch {
    FromHost,
    Enqueued,
}

/// `names` holds the names of the object's kernels, each once.
pub(super) fn check(loaded: &Loaded, names: &HashSet<&[u8]>, findings: &mut Findings) {
    let listed = check_entries(loaded, findings);
    if names.len() < loaded.object.kernels.len() {
        check_namesakes(&loaded.object, findings);
    }
    check_descriptors(loaded, &listed, findings);
}

/// Checks each metadata entry against its descriptor. Returns the sorted addresses of the
/// descriptors that the entries list.
fn check_entries(loaded: &Loaded, findings: &mut Findings) -> Vec<Address> {
    let object = &loaded.object;
    let targets = loaded.handles.iter().filter_map(|handle| handle.target);
    let bound: HashSet<_> = targets.map(|id| object.symbols[id].address()).collect();
    let mut listed = Vec::with_capacity(object.kernels.len());
    for kernel in &object.kernels {
        if kernel.entry.has(Key::Symbol)
            && let Some(fault) = loader::kernel_not_found(object, kernel)
        {
            findings.add(fault);
        }
        let Some(symbol) = object.symbol_of(kernel).filter(|symbol| object.is_descriptor(symbol))
        else {
            continue;
        };
        listed.push(symbol.address());
        if let Some(descriptor) = object.descriptor(symbol) {
            let is_enqueued = kernel.has_key() || bound.contains(&symbol.address());
            let launch = if is_enqueued { Launch::Enqueued } else { Launch::FromHost };
            if let Some(fault) = segment_sizes(kernel, descriptor, launch) {
                findings.add(fault);
            }
            check_wave_size(kernel, descriptor, findings);
            check_kernarg_size(kernel, descriptor, findings);
            launches::check(kernel, descriptor, object.target.gpu(), findings);
        }
    }
    listed.sort_unstable();
    listed
}

fn check_descriptors(loaded: &Loaded, listed: &[Address], findings: &mut Findings) {
    let object = &loaded.object;
    // Without metadata, every descriptor would be reported as unlisted for that one reason.
    let has_metadata = loaded.lists_its_kernels();
    // Other names for a descriptor are harmless, so only the first at each address is checked.
    for aliases in object.descriptors.chunk_by(|(one, _), (other, _)| one == other) {
        let (address, id) = aliases[0];
        let symbol = &object.symbols[id];
        let is_listed = listed.binary_search(&address).is_ok();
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

/// Reports kernels of one name that have different descriptors. Inputs that each instantiate a
/// template list it again too, but with the same descriptor.
fn check_namesakes(object: &CodeObject, findings: &mut Findings) {
    let address_of = |kernel: &Kernel| object.symbol_of(kernel).map(Symbol::address);
    let mut seen = HashMap::with_capacity(object.kernels.len());
    for kernel in object.kernels.iter().filter(|kernel| kernel.entry.has(Key::Name)) {
        let Some(earlier) = seen.insert(&*kernel.entry.name, kernel) else { continue };
        if address_of(earlier) != address_of(kernel) {
            let name = kernel.quoted();
            let first = Quoted(&earlier.entry.symbol);
            let second = Quoted(&kernel.entry.symbol);
            let fault = fault!(
                KernelDuplicate,
                "the kernels at {first} and {second} are both named {name}"
            );
            findings.add(fault.about(kernel));
        }
    }
}

/// A launch from the host can add dynamic LDS, which is how hipBLASLt runs kernels whose two group
/// sizes differ. An enqueued kernel gets just the size in its handle.
fn segment_sizes(kernel: &Kernel, descriptor: Descriptor, launch: Launch) -> Option<Fault> {
    let fault = loader::size_disagreement(kernel, descriptor.sizes())?;
    let only_group_differs =
        kernel.entry.number(Key::PrivateSize) == Some(descriptor.sizes().private);
    Some(if only_group_differs && launch == Launch::FromHost { fault.unproven() } else { fault })
}

fn check_wave_size(kernel: &Kernel, descriptor: Descriptor, findings: &mut Findings) {
    let actual = descriptor.wave_size();
    if let Some(listed) = kernel.entry.number(Key::WaveSize)
        && listed != actual
        && findings.wants(Rule::WaveSize)
    {
        let name = kernel.quoted();
        let fault = fault!(
            WaveSize,
            "kernel {name} has wave size {listed} in its metadata, but {actual} in its descriptor"
        );
        // The hardware goes by the descriptor's wave size, and the runtime only reports the other.
        findings.add(fault.about(kernel).unproven());
    }
}

fn check_kernarg_size(kernel: &Kernel, descriptor: Descriptor, findings: &mut Findings) {
    let actual = descriptor.kernarg_size();
    if let Some(listed) = kernel.entry.number(Key::KernargSize)
        && listed != actual
        && findings.wants(Rule::KernargSize)
    {
        let name = kernel.quoted();
        let fault = fault!(
            KernargSize,
            "kernel {name} has kernarg size {listed} in its metadata, but {actual} in its descriptor"
        );
        findings.add(fault.about(kernel));
    }
}

pub(super) fn check_descriptor(object: &CodeObject, id: SymbolId, findings: &mut Findings) {
    let mut add = |fault: Fault| findings.add(fault.about(object.subject_of(id)));
    let symbol = &object.symbols[id];
    let name = symbol.quoted();
    let address = symbol.address();
    let Some(descriptor) = object.descriptor(symbol) else {
        add(fault!(
            DescriptorInvalid,
            "descriptor {name} at {address} is not wholly in loaded data"
        ));
        return;
    };
    let align = object.descriptor_format().size();
    if !address.is_aligned(align) {
        add(fault!(
            DescriptorInvalid,
            "descriptor {name} at {address} is not aligned to {align} bytes"
        ));
    }
    let entry = address.displaced(descriptor.entry_offset());
    let section = object.elf.section_at(entry, size_of::<u32>() as u64);
    let is_in_code = section.is_some_and(|section| section.is_code());
    if !is_in_code && !object.has_empty_function(entry) {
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
