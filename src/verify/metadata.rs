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
            check_entry(kernel, document.format, findings);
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
        findings.add(fault!(MetadataKey, "the key amdhsa.kernels is missing or is not a list"));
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

fn check_entry(kernel: &Kernel, format: Format, findings: &mut Findings) {
    let mut add = |fault: Fault| findings.add(fault.about(kernel));
    let entry = &kernel.entry;
    let kernel = Quoted(if entry.name.is_empty() { &entry.symbol } else { &entry.name });
    for key in Key::ALL {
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
        add(fault!(MetadataKey, "the key {} of kernel {kernel} {problem}", key.spelling(format)));
    }
    if let Some(size) = entry.number(Key::KernargSize).filter(|&size| size < entry.arguments.end) {
        let end = entry.arguments.end;
        add(fault!(
            ArgumentOverrun,
            "the arguments of kernel {kernel} end at byte {end} of a kernarg segment of {size}"
        ));
    }
}
