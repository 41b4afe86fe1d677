//! Rules about descriptors, and whether the metadata agrees with them.

use super::findings::Findings;
use crate::abi::{Descriptor, ENTRY_POINT_ALIGN};
use crate::code_object::metadata::Key;
use crate::code_object::symbols::SymbolId;
use crate::code_object::{CodeObject, Kernel};
use crate::diagnostic::{Blocks, Fault, Rule, fault};
use crate::loader::{self, Loaded};

pub(super) fn check(loaded: &Loaded, findings: &mut Findings) {
    let object = &loaded.object;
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
            compare(kernel, descriptor, findings);
        }
    }
    listed.sort_unstable();
    // Otherwise every descriptor would be unlisted for one reason.
    let has_metadata = !loaded.has(Rule::MetadataMissing) && loaded.allows(Blocks::Listing).is_ok();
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

fn compare(kernel: &Kernel, descriptor: Descriptor, findings: &mut Findings) {
    findings.extend(loader::size_disagreement(kernel, descriptor.sizes()));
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
            findings.add(Fault::new(rule, message).about(kernel));
        }
    }
}

pub(super) fn check_descriptor(object: &CodeObject, id: SymbolId, findings: &mut Findings) {
    let (symbol, gpu) = (&object.symbols[id], object.target.gpu());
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
    if !object.elf.section_at(entry, 4).is_some_and(|section| section.is_code()) {
        add(fault!(EntryPointInvalid, "the entry point {entry} of {name} is outside the code"));
    } else if !entry.is_aligned(ENTRY_POINT_ALIGN) {
        add(fault!(
            EntryPointInvalid,
            "the entry point {entry} of {name} is not aligned to {ENTRY_POINT_ALIGN} bytes"
        ));
    }
    let needed = descriptor.sizes().group;
    if let Some((gpu, lds)) =
        gpu.and_then(|gpu| Some((gpu.name, gpu.lds_kib? * 1024))).filter(|&(_, lds)| needed > lds)
    {
        add(fault!(LdsTooLarge, "{name} needs {needed} bytes of LDS, and {gpu} has {lds}"));
    }
}
