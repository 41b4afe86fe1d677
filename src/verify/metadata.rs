//! Rules about the metadata's keys.

use super::findings::Findings;
use crate::abi::Target;
use crate::bytes::name::Quoted;
use crate::code_object::metadata::{Document, Format, Key};
use crate::code_object::{CodeObject, Kernel};
use crate::diagnostic::{Fault, Rule, fault};

pub(super) fn check(object: &CodeObject, findings: &mut Findings) {
    for document in object.documents.iter().filter(|document| document.fault.is_none()) {
        check_outline(object, document, findings);
        for kernel in object.kernels_in(document) {
            check_entry(object, kernel, document.format, findings);
        }
    }
}

fn check_outline(object: &CodeObject, document: &Document, findings: &mut Findings) {
    let (outline, version) = (&document.outline, object.version);
    if (document.format == Format::Yaml) != (version == 2) {
        return findings.add(fault!(
            MetadataInvalid,
            "the metadata's format is not that of code object version {version}"
        ));
    } else if document.format == Format::Yaml {
        return;
    }
    if outline.kernels_header.is_none() {
        // HIP loads an object that has only variables.
        let rule = if object.descriptors.is_empty() {
            Rule::MetadataIncomplete
        } else {
            Rule::MetadataKey
        };
        findings.add(Fault::new(rule, "the key amdhsa.kernels is missing or is not a list".into()));
    }
    match outline.version.as_deref() {
        Some(&[1, minor]) if minor == u64::from(version.min(5) - 3) => {}
        Some(&[1, minor]) => findings.add(fault!(
            MetadataVersion,
            "amdhsa.version is 1.{minor} in code object version {version}"
        )),
        _ => findings.add(fault!(MetadataKey, "the key amdhsa.version is missing or is not 1.x")),
    }
    if findings.wants(Rule::MetadataTarget) && version >= 4 {
        let id = outline.target.and_then(|target| str::from_utf8(target).ok());
        let named = id.and_then(|id| Target::parse(&id[id.find("gfx")?..]));
        match outline.target {
            None => findings.add(fault!(MetadataTarget, "the key amdhsa.target is missing")),
            Some(id)
                if object.target.gpu().is_some()
                    && named.is_none_or(|named| named.mach != object.target.mach) =>
            {
                findings.add(fault!(
                    MetadataTarget,
                    "amdhsa.target is {}, but the header says {}",
                    Quoted(id),
                    object.target
                ));
            }
            Some(_) => {}
        }
    }
}

/// Whether CLR would go wrong without the key. It takes a missing number for 0.
fn is_needed(object: &CodeObject, kernel: &Kernel, key: Key) -> bool {
    let descriptor = || object.descriptor(object.symbol_of(kernel)?);
    match key {
        Key::Name | Key::Symbol | Key::Handle | Key::Arguments | Key::MaxWorkGroupSize => true,
        Key::KernargSize => {
            kernel.entry.arguments.end != 0 || descriptor().is_none_or(|it| it.kernarg_size() != 0)
        }
        Key::GroupSize => descriptor().is_none_or(|it| it.sizes().group != 0),
        Key::PrivateSize => descriptor().is_none_or(|it| it.sizes().private != 0),
        Key::KernargAlign
        | Key::RequiredSize
        | Key::WaveSize
        | Key::Sgprs
        | Key::Vgprs
        | Key::Agprs
        | Key::SgprSpills
        | Key::VgprSpills => false,
    }
}

fn check_entry(object: &CodeObject, listed: &Kernel, format: Format, findings: &mut Findings) {
    let mut add = |fault: Fault| findings.add(fault.about(listed));
    let entry = &listed.entry;
    let kernel = Quoted(if entry.name.is_empty() { &entry.symbol } else { &entry.name });
    for &key in Key::ALL {
        let problem = match key {
            Key::Arguments if entry.is_mistyped(key) => {
                "is no list of arguments with a size, an offset or alignment, and a kind"
            }
            _ if entry.is_mistyped(key) => "has the wrong type",
            _ if !entry.has(key) && key.is_required(format) => "is missing",
            // CLR gives up on such a kernel.
            Key::MaxWorkGroupSize if entry.number(key) == Some(0) => "is 0",
            _ => continue,
        };
        let rule = if is_needed(object, listed, key) {
            Rule::MetadataKey
        } else {
            Rule::MetadataIncomplete
        };
        add(Fault::new(
            rule,
            format!("the key {} of kernel {kernel} {problem}", key.spelling(format)),
        ));
    }
    if let Some(kind) = &entry.arguments.unknown_kind {
        add(fault!(
            ArgumentKind,
            "kernel {kernel} has an argument of the unknown kind {}",
            Quoted(kind)
        ));
    }
    if let Some(size) = entry.number(Key::KernargSize).filter(|&size| size < entry.arguments.end) {
        let end = entry.arguments.end;
        add(fault!(
            ArgumentOverrun,
            "the arguments of kernel {kernel} end at byte {end} of a kernarg segment of {size}"
        ));
    }
}
