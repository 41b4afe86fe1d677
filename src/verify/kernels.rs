//! Rules about descriptors, and whether the metadata agrees with them.

use super::Findings;
use crate::abi::{Descriptor, ENTRY_POINT_ALIGN, Gpu};
use crate::code_object::metadata::{Entry, Key};
use crate::code_object::symbols::Symbol;
use crate::code_object::{Address, CodeObject};
use crate::loader;
use crate::name::Quoted;
use crate::rules::{Rule, fault};

/// `has_metadata` is false where every descriptor would be unlisted for one reason.
pub(super) fn check(object: &CodeObject, has_metadata: bool, findings: &mut Findings) {
    let mut is_listed: Vec<bool> = vec![false; object.symbols.all.len()];
    for (index, (entry, named)) in object.metadata.entries.iter().zip(&object.named).enumerate() {
        if let Some(fault) =
            loader::kernel_not_found(object, index).filter(|_| entry.has(Key::Symbol))
        {
            findings.add(fault);
        }
        let Some(id) = named.descriptor.filter(|&id| object.is_descriptor(&object.symbols[id]))
        else {
            continue;
        };
        is_listed[id as usize] = true;
        if let Some(descriptor) = object.descriptor(&object.symbols[id]) {
            compare(entry, descriptor, findings);
        }
    }
    let gpu: Option<&Gpu> = object.target.gpu();
    for kernel in object.descriptors.chunk_by(|a, b| a.0 == b.0) {
        // Other names for a listed descriptor are harmless.
        let is_listed: bool = kernel.iter().any(|&(_, id)| is_listed[id as usize]);
        let symbol: &Symbol = &object.symbols[kernel[0].1];
        if has_metadata && !is_listed && symbol.is_registered() {
            findings.add(fault!(
                KernelUnlisted,
                "no metadata entry lists descriptor {}",
                symbol.quoted()
            ));
        }
        // Nothing can launch a local kernel that is not listed, unless a handle points at it.
        if is_listed || symbol.is_registered() {
            check_descriptor(object, gpu, symbol, findings);
        }
    }
}

fn compare(entry: &Entry, descriptor: Descriptor, findings: &mut Findings) {
    let kernel: Quoted = Quoted(&entry.name);
    if let Some(fault) = loader::size_disagreement(entry, descriptor.sizes()) {
        findings.add(fault);
    }
    let differs = |key: Key, actual: u32| {
        entry.number(key).filter(|&listed| listed != actual).map(|listed| (listed, actual))
    };
    if let Some((listed, actual)) = differs(Key::WaveSize, descriptor.wave_size()) {
        findings.add(fault!(
            WaveSize,
            "kernel {kernel} has wave size {listed} in its metadata, but {actual} in its descriptor"
        ));
    }
    if findings.wants(Rule::KernargSize)
        && let Some((listed, actual)) = differs(Key::KernargSize, descriptor.kernarg_size())
    {
        findings.add(fault!(KernargSize, "kernel {kernel} has kernarg size {listed} in its metadata, but {actual} in its descriptor"));
    }
}

pub(super) fn check_descriptor<'a>(
    object: &CodeObject<'a>,
    gpu: Option<&Gpu>,
    symbol: &Symbol<'a>,
    findings: &mut Findings,
) {
    let (name, address, align) =
        (symbol.quoted(), symbol.address(), object.descriptor_format().size());
    let Some(descriptor) = object.descriptor(symbol) else {
        return findings.add(fault!(
            DescriptorInvalid,
            "descriptor {name} at {address} is not wholly in loaded data"
        ));
    };
    if !address.is_aligned(align) {
        findings.add(fault!(
            DescriptorInvalid,
            "descriptor {name} at {address} is not aligned to {align} bytes"
        ));
    }
    let entry: Address = address.displaced(descriptor.entry_offset());
    if !object.elf.section_at(entry, 4).is_some_and(|section| section.is_code()) {
        findings.add(fault!(
            EntryPointInvalid,
            "the entry point {entry} of {name} is outside the code"
        ));
    } else if !entry.is_aligned(ENTRY_POINT_ALIGN) {
        findings.add(fault!(
            EntryPointInvalid,
            "the entry point {entry} of {name} is not aligned to {ENTRY_POINT_ALIGN} bytes"
        ));
    }
    let needed: u32 = descriptor.sizes().group;
    if let Some((gpu, lds)) =
        gpu.and_then(|gpu| Some((gpu.name, gpu.lds_kib? * 1024))).filter(|&(_, lds)| needed > lds)
    {
        findings
            .add(fault!(LdsTooLarge, "{name} needs {needed} bytes of LDS, and {gpu} has {lds}"));
    }
}
