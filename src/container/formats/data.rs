//! A file in no format that has parts of its own. It is an index of Tensile's, or is searched for code.

use std::io;
use std::sync::Arc;

use object::elf;

use super::offload::embedded;
use super::python;
use super::tensile::{self, Packing};
use crate::container::format::{Fact, Format, Listing, Reading};
use crate::container::linkage::LoaderRole;
use crate::diagnostic::{Fault, Unread, fault};
use crate::resources::compression::InflateError;

pub(in crate::container) struct Data;

impl Format for Data {
    fn noun(&self, bytes: &[u8]) -> &'static str {
        match bytes {
            [] => "an empty file",
            _ if bytes.starts_with(b"!<thin>\n") => "a thin archive, which only names its members",
            _ if bytes.starts_with(&elf::ELFMAG) => "an ELF file that is not for AMD HSA",
            _ if tensile::starts_index(bytes) => "a Tensile index, which only names kernels",
            _ => embedded::intermediate_form(bytes).unwrap_or("data in another format"),
        }
    }

    fn list(&self, from: Reading, listing: &mut Listing) -> Result<(), Fault> {
        if from.needs.installation
            && let Some(packing) = tensile::recognize(from.bytes, from.meter.inflaters())
            && let Some(index) = read_index(from, packing)?
        {
            listing.facts.push(Fact::TensileIndex(Arc::new(index)));
            return Ok(());
        }
        if from.needs.installation {
            listing.facts.extend(role(from.bytes).map(Fact::Role));
        }
        embedded::search_around(from, &mut listing.parts)
    }
}

fn role(bytes: &[u8]) -> Option<LoaderRole> {
    if is_of_other_class(bytes) { Some(LoaderRole::OtherClass) } else { python::role(bytes) }
}

/// Whether it is an ELF file that the loader of a 64-bit process passes over.
pub(in crate::container) fn is_of_other_class(bytes: &[u8]) -> bool {
    bytes.starts_with(&elf::ELFMAG) && bytes.get(4) == Some(&elf::ELFCLASS32.0)
}

fn read_index(from: Reading, packing: Packing) -> Result<Option<tensile::TensileIndex>, Fault> {
    let mut inflated = 0;
    let mut on_read = |count: usize| {
        from.watcher.passed(count);
        if packing == Packing::Plain {
            return Ok(());
        }
        inflated += count as u64;
        let allowed = if inflated > from.meter.limit() {
            Err(InflateError::PastLimit { size: None, held: 0, limit: from.meter.limit() })
        } else {
            from.meter.spend(count as u64)
        };
        allowed.map_err(|error| io::Error::new(io::ErrorKind::QuotaExceeded, error.to_string()))
    };
    tensile::read(from.bytes, packing, from.meter.inflaters(), &mut on_read).map_err(|error| {
        let fault = match error.kind() {
            io::ErrorKind::QuotaExceeded => fault!(LimitExceeded, "{error}"),
            io::ErrorKind::UnexpectedEof => {
                fault!(ContainerDamaged, "the Tensile index is truncated")
            }
            _ => fault!(ContainerDamaged, "the Tensile index is corrupt: {error}"),
        };
        fault.leaving_unread(Unread::Index)
    })
}
