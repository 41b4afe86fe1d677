//! A PE image or a COFF object.

use std::sync::Arc;

use object::read::coff::{CoffBigFile, CoffFile};
use object::read::pe::{PeFile32, PeFile64};
use object::{FileKind, Object, ObjectSection};

use super::imports;
use super::sections::{self, Section};
use crate::bytes::fields::file_range;
use crate::container::format::{Fact, Format, Listing, Reading};
use crate::container::formats::entries::read;
use crate::container::formats::offload::embedded;
use crate::container::linkage::LoaderRole;
use crate::container::surroundings::Host;
use crate::diagnostic::{Fault, fault};
use crate::text::name_set::NameSet;

pub(in crate::container) fn is_windows(start: &[u8]) -> bool {
    is_pe_image(start) || is_coff_object(start)
}

fn is_pe_image(start: &[u8]) -> bool {
    if !start.starts_with(b"MZ") {
        return false;
    }
    let Ok(field) = read(start, 60) else { return false };
    let signature_offset = u32::from_le_bytes(field) as usize;
    start.get(signature_offset..).is_some_and(|rest| rest.starts_with(b"PE\0\0"))
}

fn is_coff_object(start: &[u8]) -> bool {
    match FileKind::parse(start) {
        Ok(FileKind::CoffBig) => true,
        // Two bytes of magic are too few, so it must also have no optional header, and a section.
        Ok(FileKind::Coff) => matches!(start.get(16..21), Some([0, 0, _, _, b'.' | b'/'])),
        _ => false,
    }
}

pub(in crate::container) struct Windows;

impl Format for Windows {
    fn noun(&self, bytes: &[u8]) -> &'static str {
        if bytes.starts_with(b"MZ") { "a Windows program or library" } else { "a COFF object" }
    }

    fn list(&self, from: Reading, listing: &mut Listing) -> Result<(), Fault> {
        let bytes = from.bytes;
        let all = FileKind::parse(bytes).and_then(|kind| match kind {
            FileKind::Pe32 => sections_of(&PeFile32::parse(bytes)?, bytes),
            FileKind::Pe64 => sections_of(&PeFile64::parse(bytes)?, bytes),
            FileKind::CoffBig => sections_of(&CoffBigFile::parse(bytes)?, bytes),
            _ => sections_of(&CoffFile::<_>::parse(bytes)?, bytes),
        });
        let why = match all {
            Ok(all) if all.iter().all(|section| section.range.is_some()) => {
                let listed = sections::list(from, &all, 0, None, listing);
                if from.needs.installation {
                    add_host(bytes, listing);
                }
                return listed;
            }
            Ok(_) => "a section ends past its end".to_owned(),
            Err(error) => error.to_string(),
        };
        embedded::search_around(from, &mut listing.parts)?;
        let fault = fault!(CodeUnread, "the Windows file is truncated or damaged: {why}");
        // An object file has no magic number, so these bytes may be anything else.
        Err(if bytes.starts_with(b"MZ") { fault } else { fault.unproven() })
    }
}

/// Only a 64-bit image can use HIP.
fn add_host(bytes: &[u8], listing: &mut Listing) {
    let Ok(image) = PeFile64::parse(bytes) else { return };
    let linkage = Arc::new(imports::linkage(&image));
    if listing.may_lead_to_code() {
        listing.facts.push(Fact::Host(Host {
            linkage: linkage.clone(),
            openmp_kernels: Vec::new(),
            hip_table: NameSet::default(),
            unlinked_kernels: 0,
        }));
    }
    listing.facts.push(Fact::Role(LoaderRole::Linked(linkage)));
}

/// In an image, a section's range ends at its virtual size, before the padding.
fn sections_of<'a>(file: &impl Object<'a>, bytes: &[u8]) -> object::Result<Vec<Section<'a>>> {
    let mut all = Vec::new();
    for section in file.sections() {
        if let Some((offset, size @ 1..)) = section.file_range() {
            all.push(Section {
                name: section.name_bytes()?,
                range: file_range(bytes, offset, size),
            });
        }
    }
    Ok(all)
}
