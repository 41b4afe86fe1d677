//! What the sections of a host file hold, by their names.

use std::ops::Range;

use crate::bytes::name::Quoted;
use crate::container::format::{Content, Fact, Listing, Part, Reading};
use crate::container::kpack::split::Split;
use crate::container::place::Name;
use crate::container::row::Row;
use crate::container::{bundle, embedded, entries};
use crate::diagnostic::{Fault, fault};

/// A PE image cuts names to 8 bytes.
const ROWS: [&str; 5] =
    [".hip_fatbin", ".hip_fat", ".llvm.offloading", ".llvm.offloading.relocatable", ".llvm.of"];
const KPACK_REFERENCES: [&[u8]; 2] = [b".rocm_kpack_ref", b".kpackrf"];
const WRAPPERS: [&[u8]; 2] = [b".hipFatBinSegment", b".hipFatB"];

/// One that has contents in the file.
pub(super) struct Section<'a> {
    pub name: &'a [u8],
    /// `None` if it ends past the file's end.
    pub range: Option<Range<usize>>,
}

/// `header` and `tables` are the file's own bytes, which no device section may overlap.
pub(super) fn list(
    from: Reading,
    sections: &[Section],
    header: usize,
    tables: Option<Range<usize>>,
    listing: &mut Listing,
) -> Result<(), Fault> {
    // Offload binaries have one image each, and stand in a row.
    listing.facts.push(Fact::Choice);
    let (mut parts, mut others) = (Vec::new(), Vec::from_iter(tables));
    for section in sections {
        match device_part(section)? {
            Some(part) => parts.push(part),
            None => others.extend(section.range.clone()),
        }
    }
    entries::check_count(parts.len() as u64, "device sections")?;
    let mut parts = entries::in_order(parts, header)?;
    for other in &others {
        entries::refuse_overlap(&parts, other, "another section or the section headers")?;
    }
    let mut rows = parts.iter_mut().filter(|part| matches!(part.content, Content::Container(_)));
    if let (Some(only), None) = (rows.next(), rows.next()) {
        only.step = None;
    }
    listing.parts = parts;
    embedded::search_around(from, &mut listing.parts)?;

    let named = |names: [&[u8]; 2]| sections.iter().find(|section| names.contains(&section.name));
    if let Some(reference) = named(KPACK_REFERENCES) {
        let contents = |section: &Section| Ok::<_, Fault>(&from.bytes[whole(section)?]);
        let wrappers = named(WRAPPERS).map(contents).transpose()?.unwrap_or_default();
        listing.facts.push(Fact::Split(Split::read(contents(reference)?, wrappers)?));
    }
    Ok(())
}

fn device_part(section: &Section) -> Result<Option<Part>, Fault> {
    if let Some(name) = ROWS.into_iter().find(|name| name.as_bytes() == section.name) {
        return Ok(Some(Part::new(whole(section)?, Name::Section(name), Content::Container(&Row))));
    }
    // `clang-offload-bundler -type=o` gives each entry a section.
    let id = section.name.strip_prefix(bundle::MAGIC).filter(|id| !id.starts_with(b"host-"));
    id.map(|id| Ok(entries::for_target(whole(section)?, id, entries::target_in(id)))).transpose()
}

fn whole(section: &Section) -> Result<Range<usize>, Fault> {
    section.range.clone().ok_or_else(|| {
        fault!(ContainerDamaged, "section {} ends past the end of the file", Quoted(section.name))
    })
}
