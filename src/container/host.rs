//! A host's object file, executable or shared library, with device code in sections of its own.

use object::elf;
use object::read::elf::{FileHeader as _, SectionHeader as _};

use super::format::{Content, Format, Part, Rebuild, Room};
use super::place::Name;
use super::row::Row;
use super::{entries, splice};
use crate::bytes::context::{Context, Input};
use crate::bytes::fields::{LE, file_range};
use crate::bytes::pieces::Pieces;
use crate::code_object::elf::FileHeader;
use crate::diagnostic::{Fault, Result, fault};

const DEVICE_SECTIONS: [&str; 2] = [".hip_fatbin", ".llvm.offloading"];

/// Any 64-bit little-endian ELF file that is not for AMDGPU.
pub(super) fn is_host(start: &[u8]) -> bool {
    start.starts_with(&elf::ELFMAG)
        && start.get(4..6) == Some(&[elf::ELFCLASS64.0, elf::ELFDATA2LSB.0])
        && start.get(18..20) != Some(&elf::EM_AMDGPU.0.to_le_bytes())
}

pub(super) struct Host;

impl Format for Host {
    fn list(&self, input: Input, _: &Context, parts: &mut Vec<Part>) -> Result<(), Fault> {
        input.watcher.passed(input.bytes.len());
        device_sections(input.bytes).map(|sections| *parts = sections)
    }

    fn rebuild<'a>(&self, old: Rebuild<'a, '_>) -> Result<Pieces<'a>> {
        Ok(splice::parts(Rebuild { room: Room::AtMost(old.bytes.len()), ..old }, 1))
    }

    fn room(&self, part: &Part, _: Room) -> Room {
        Room::AtMost(part.range.len())
    }

    /// Offload binaries have one image each, and stand in a row.
    fn is_choice(&self) -> bool {
        true
    }
}

fn device_sections(bytes: &[u8]) -> Result<Vec<Part>, Fault> {
    // Without its section headers, nobody can tell that a file has no device code.
    let damaged = |error: object::Error| {
        fault!(ContainerDamaged, "the host file is truncated or damaged: {error}")
    };
    let header = FileHeader::parse(bytes).map_err(damaged)?;
    let sections = header.section_headers(LE, bytes).map_err(damaged)?;
    if sections.is_empty() {
        return Ok(Vec::new());
    }
    let names = sections
        .get(header.shstrndx(LE, bytes).map_err(damaged)? as usize)
        .and_then(|names| names.data(LE, bytes).ok());
    let names = names.ok_or_else(|| {
        fault!(ContainerDamaged, "the host file's section names lie past its end")
    })?;
    let mut parts = Vec::new();
    let mut others = Vec::new();
    others.extend(file_range(bytes, header.e_shoff(LE), size_of_val(sections) as u64));
    for section in
        sections.iter().filter(|s| s.sh_type(LE) != elf::SHT_NOBITS && s.sh_size(LE) != 0)
    {
        let name = names.get(section.sh_name(LE) as usize..).unwrap_or_default();
        let is_named = |wanted: &&str| {
            name.strip_prefix(wanted.as_bytes()).is_some_and(|rest| rest.first() == Some(&0))
        };
        let range = file_range(bytes, section.sh_offset(LE), section.sh_size(LE));
        let Some(name) = DEVICE_SECTIONS.into_iter().find(is_named) else {
            // In a file with very many sections, the size of the first is their count.
            others.extend(range.filter(|_| section.sh_type(LE) != elf::SHT_NULL));
            continue;
        };
        let range = range.ok_or_else(|| {
            fault!(ContainerDamaged, "section {name} ends past the end of the file")
        })?;
        parts.push(Part::new(range, Name::Section(name), Content::Container(&Row)));
    }
    let mut parts = entries::in_order(parts, size_of::<FileHeader>())?;
    for other in &others {
        entries::refuse_overlap(&parts, other, "another section or the section headers")?;
    }
    if let [only] = &mut parts[..] {
        only.step = None;
    }
    Ok(parts)
}
