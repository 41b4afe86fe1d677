//! A 64-bit little-endian ELF host file.

use std::sync::Arc;

use object::elf;
use object::read::elf::{FileHeader as _, SectionHeader as _};

use super::sections::{self, Section};
use super::{loading, offload_table, registrations};
use crate::bytes::fields::{LE, file_range, short_c_string};
use crate::bytes::pieces::Pieces;
use crate::code_object::elf::{FileHeader, SectionHeader};
use crate::container::format::{Fact, Format, Listing, Part, Reading, Rebuild, SizeLimit};
use crate::container::formats::offload::embedded;
use crate::container::formats::splice;
use crate::container::linkage::LoaderRole;
use crate::container::surroundings::Host;
use crate::diagnostic::{Fault, Result, fault};
use crate::text::name_set::NameSet;

pub(in crate::container) fn is_host(start: &[u8]) -> bool {
    start.starts_with(&elf::ELFMAG)
        && start.get(4..6) == Some(&[elf::ELFCLASS64.0, elf::ELFDATA2LSB.0])
        && start.get(18..20) != Some(&elf::EM_AMDGPU.0.to_le_bytes())
}

/// Says what the loader makes of the file, and what it registers if it may have device code or should have some.
fn add_host(bytes: &[u8], has_offload_table: bool, listing: &mut Listing) {
    let Some(linkage) = loading::linkage(bytes).map(Arc::new) else { return };
    if listing.may_lead_to_code() || has_offload_table {
        let in_table = registrations::kernels_in_table(bytes, offload_table::Language::Hip);
        listing.facts.push(Fact::Host(Host {
            linkage: linkage.clone(),
            openmp_kernels: registrations::openmp_kernels(bytes).unwrap_or_default(),
            hip_table: NameSet::new(in_table.iter().flatten().map(|kernel| &*kernel.name)),
            unlinked_kernels: registrations::count_unlinked_kernels(bytes),
        }));
    }
    listing.facts.push(Fact::Role(LoaderRole::Linked(linkage)));
}

pub(in crate::container) struct ElfHost;

impl Format for ElfHost {
    fn noun(&self, _: &[u8]) -> &'static str {
        "an ELF host file"
    }

    fn list(&self, from: Reading, listing: &mut Listing) -> Result<(), Fault> {
        let bytes = from.bytes;
        // Without its section headers, nobody can tell that a file has no device code.
        let damaged = |error: object::Error| {
            fault!(ContainerDamaged, "the host file is truncated or damaged: {error}")
        };
        let header = FileHeader::parse(bytes).map_err(damaged)?;
        let headers = header.section_headers(LE, bytes).map_err(damaged)?;
        let names = if headers.is_empty() {
            Some(&[][..])
        } else {
            let index = header.shstrndx(LE, bytes).map_err(damaged)? as usize;
            headers.get(index).and_then(|names| names.data(LE, bytes).ok())
        };
        let names = names.ok_or_else(|| {
            fault!(ContainerDamaged, "the host file's section names lie past its end")
        })?;
        // In a file with very many sections, the size of the first is their count.
        let has_contents = |section: &&SectionHeader| {
            !matches!(section.sh_type(LE), elf::SHT_NOBITS | elf::SHT_NULL)
                && section.sh_size(LE) != 0
        };
        let section = |header: &SectionHeader| Section {
            name: short_c_string(names, header.sh_name(LE) as usize).unwrap_or_default(),
            range: file_range(bytes, header.sh_offset(LE), header.sh_size(LE)),
        };
        let all: Vec<_> = headers.iter().filter(has_contents).map(section).collect();
        let table = file_range(bytes, header.e_shoff(LE), size_of_val(headers) as u64);
        listing.registry = if from.needs.registrations { registrations::find(bytes) } else { None };
        let listed = sections::list(from, &all, size_of::<FileHeader>(), table, listing);
        if from.needs.installation {
            let is_table = |section: &Section| {
                offload_table::section_names().any(|it| it.as_bytes() == section.name)
            };
            add_host(bytes, all.iter().any(is_table), listing);
        }
        listed
    }

    /// Nothing tells where else the size of embedded code is recorded, or a checksum of it.
    fn is_writable(&self, part: &Part) -> bool {
        !embedded::is_embedded(part) && !part.is_file()
    }

    fn rebuild<'a>(&self, old: Rebuild<'a, '_>) -> Result<Pieces<'a>> {
        Ok(splice::parts(Rebuild { size_limit: SizeLimit::AtMost(old.bytes.len()), ..old }, 1))
    }

    fn size_limit(&self, part: &Part, _: SizeLimit) -> SizeLimit {
        SizeLimit::AtMost(part.range.len())
    }
}
