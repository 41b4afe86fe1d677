//! A host's object file, executable or shared library, with device code in sections of its own.

use std::ops::Range;

use object::elf;
use object::read::elf::{FileHeader as _, SectionHeader as _};

use super::format::Format;
use super::part::{self, Part};
use crate::code_object::elf::{FileHeader, LE, file_range};
use crate::rules::{Fault, fault};

const DEVICE_SECTIONS: [&str; 2] = [".hip_fatbin", ".llvm.offloading"];

pub(super) fn list(bytes: &[u8]) -> Result<Vec<Part>, Fault> {
    // Without its section headers, nobody can tell that a file has no device code.
    let damaged = |error: object::Error| {
        fault!(ContainerDamaged, "the host file is truncated or damaged: {error}")
    };
    let header: &FileHeader = FileHeader::parse(bytes).map_err(damaged)?;
    let sections = header.section_headers(LE, bytes).map_err(damaged)?;
    if sections.is_empty() {
        return Ok(Vec::new());
    }
    let names: Option<&[u8]> = sections
        .get(header.shstrndx(LE, bytes).map_err(damaged)? as usize)
        .and_then(|names| names.data(LE, bytes).ok());
    let names: &[u8] = names.ok_or_else(|| {
        fault!(ContainerDamaged, "the host file's section names lie past its end")
    })?;
    let mut parts: Vec<Part> = Vec::new();
    let mut others: Vec<Range<usize>> = Vec::new();
    others.extend(file_range(bytes, header.e_shoff(LE), size_of_val(sections) as u64));
    for section in
        sections.iter().filter(|s| s.sh_type(LE) != elf::SHT_NOBITS && s.sh_size(LE) != 0)
    {
        let name: &[u8] = names.get(section.sh_name(LE) as usize..).unwrap_or_default();
        let is_named = |wanted: &&str| {
            name.strip_prefix(wanted.as_bytes()).is_some_and(|rest| rest.first() == Some(&0))
        };
        let range: Option<Range<usize>> =
            file_range(bytes, section.sh_offset(LE), section.sh_size(LE));
        let Some(name) = DEVICE_SECTIONS.into_iter().find(is_named) else {
            // In a file with very many sections, the size of the first is their count.
            others.extend(range.filter(|_| section.sh_type(LE) != elf::SHT_NULL));
            continue;
        };
        let range: Range<usize> = range.ok_or_else(|| {
            fault!(ContainerDamaged, "section {name} ends past the end of the file")
        })?;
        parts.push(Part::new(range, format!(":{name}"), Some(Format::Row)));
    }
    let mut parts: Vec<Part> = part::in_order(parts, size_of::<FileHeader>())?;
    for other in &others {
        part::refuse_overlap(&parts, other, "another section or the section headers")?;
    }
    if let [only] = &mut parts[..] {
        only.label.clear();
    }
    Ok(parts)
}
