//! Rules about the metadata's keys.

use super::findings::Findings;
use crate::abi::Target;
use crate::code_object::metadata::{Document, Format, KernelEntry, Key};
use crate::code_object::{CodeObject, Kernel};
use crate::diagnostic::{Fault, Rule, fault};
use crate::text::name::Quoted;

pub(super) fn check(object: &CodeObject, findings: &mut Findings) {
    for document in object.documents.iter().filter(|document| document.fault.is_none()) {
        check_outline(object, document, findings);
        for kernel in object.kernels_in(document) {
            check_entry(object, kernel, document.format, findings);
        }
    }
}

fn check_outline(object: &CodeObject, document: &Document, findings: &mut Findings) {
    let outline = &document.outline;
    let version = object.version;
    let is_yaml = document.format == Format::Yaml;
    if is_yaml != (version == 2) {
        findings.add(fault!(
            MetadataInvalid,
            "the metadata's format is not that of code object version {version}"
        ));
        return;
    }
    if is_yaml {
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
    // Code object version 3 has metadata version 1.0, 4 has 1.1, and the later ones have 1.2.
    match outline.version.as_deref() {
        Some(&[1, minor]) if minor == u64::from(version.min(5) - 3) => {}
        Some(&[1, minor]) => findings.add(fault!(
            MetadataVersion,
            "amdhsa.version is 1.{minor} in code object version {version}"
        )),
        _ => findings.add(fault!(MetadataKey, "the key amdhsa.version is missing or is not 1.x")),
    }
    if findings.wants(Rule::MetadataTarget)
        && version >= 4
        && let Some(fault) = target_fault(object, document)
    {
        findings.add(fault);
    }
}

/// Returns a fault unless `amdhsa.target` names the GPU that the ELF header does.
fn target_fault(object: &CodeObject, document: &Document) -> Option<Fault> {
    let Some(id) = document.outline.target else {
        return Some(fault!(MetadataTarget, "the key amdhsa.target is missing"));
    };
    let actual = object.target;
    let agrees = parse_target(id).is_some_and(|named| named.mach == actual.mach);
    if agrees || actual.gpu().is_none() {
        return None;
    }
    Some(fault!(MetadataTarget, "amdhsa.target is {}, but the header says {actual}", Quoted(id)))
}

/// Reads the part of a target id that follows the triple.
fn parse_target(id: &[u8]) -> Option<Target> {
    let id = str::from_utf8(id).ok()?;
    let gpu_start = id.find("gfx")?;
    Target::parse(&id[gpu_start..])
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

/// Says what is wrong with one key of an entry, if anything is.
fn key_problem(entry: &KernelEntry, key: Key, format: Format) -> Option<&'static str> {
    if entry.is_mistyped(key) {
        if key == Key::Arguments {
            Some("is no list of arguments with a size, an offset or alignment, and a kind")
        } else {
            Some("has the wrong type")
        }
    } else if !entry.has(key) && key.is_required(format) {
        Some("is missing")
    } else if key == Key::MaxWorkGroupSize && entry.number(key) == Some(0) {
        // CLR gives up on such a kernel.
        Some("is 0")
    } else {
        None
    }
}

fn check_entry(object: &CodeObject, listed: &Kernel, format: Format, findings: &mut Findings) {
    let mut add = |fault: Fault| findings.add(fault.about(listed));
    let entry = &listed.entry;
    let kernel = Quoted(if entry.name.is_empty() { &entry.symbol } else { &entry.name });
    for &key in Key::ALL {
        let Some(problem) = key_problem(entry, key, format) else { continue };
        let rule = if is_needed(object, listed, key) {
            Rule::MetadataKey
        } else {
            Rule::MetadataIncomplete
        };
        let key = key.spelling(format);
        add(Fault::new(rule, format!("the key {key} of kernel {kernel} {problem}")));
    }
    if let Some(kind) = &entry.arguments.unknown_kind {
        add(fault!(
            ArgumentKind,
            "kernel {kernel} has an argument of the unknown kind {}",
            Quoted(kind)
        ));
    }
    let end = entry.arguments.end;
    if let Some(size) = entry.number(Key::KernargSize)
        && size < end
    {
        add(fault!(
            ArgumentOverrun,
            "the arguments of kernel {kernel} end at byte {end} of a kernarg segment of {size}"
        ));
    }
}
