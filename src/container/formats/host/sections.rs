//! What the sections of a host file hold, by their names.

use std::ops::Range;

use super::registrations::WRAPPER;
use crate::container::format::{Content, Fact, Listing, Part, Reading};
use crate::container::formats::entries;
use crate::container::formats::kpack::split::Split;
use crate::container::formats::offload::sequence::{self, Sequence};
use crate::container::formats::offload::{bundle, embedded};
use crate::container::formats::package::zip;
use crate::container::place::{Name, Step};
use crate::diagnostic::{Fault, fault};
use crate::text::name::Quoted;

/// These sections hold a sequence of bundles or offload binaries. A PE image cuts names to 8 bytes.
const SEQUENCE_SECTIONS: [&str; 5] =
    [".hip_fatbin", ".hip_fat", ".llvm.offloading", ".llvm.offloading.relocatable", ".llvm.of"];
/// With `-ffat-lto-objects`, this has the bitcode that a link may take in place of all the rest.
const LTO_SECTION: &str = ".llvm.lto";
const KPACK_REFERENCES: [&[u8]; 2] = [b".rocm_kpack_ref", b".kpackrf"];
const WRAPPERS: [&[u8]; 2] = [b".hipFatBinSegment", b".hipFatB"];

/// A section that has contents in the file.
pub(super) struct Section<'a> {
    pub name: &'a [u8],
    /// This is `None` if the section ends past the file's end.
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
    // Offload binaries have one image each, so the choice is among all those of the file.
    listing.facts.push(Fact::Choice);
    let reference = contents_by_name(sections, &KPACK_REFERENCES, from.bytes)?;
    let mut wrappers: &[u8] = &[];
    if reference.is_some() {
        wrappers = contents_by_name(sections, &WRAPPERS, from.bytes)?.unwrap_or_default();
    }
    // kpack removes only whole pages from a DLL, so the end of its old bundles stays behind.
    let are_bundles_gone = reference.is_some() && memchr::memmem::find(wrappers, WRAPPER).is_none();

    let mut parts = Vec::new();
    let mut others = Vec::from_iter(tables);
    for section in sections {
        match device_part(section, from.bytes)? {
            Some(part) if are_bundles_gone && section.name.starts_with(b".hip_fat") => {
                parts.push(Part { content: Content::Leftover, ..part });
            }
            Some(part) => parts.push(part),
            None => others.extend(section.range.clone()),
        }
    }
    entries::check_count(parts.len() as u64, "device sections")?;
    let mut parts = entries::in_order(parts, header)?;
    for other in &others {
        entries::refuse_overlap(&parts, other, "another section or the section headers")?;
    }
    // If there is only one sequence, places need not name its section.
    let mut sequences = parts.iter_mut().filter(|part| is_sequence_section(part));
    if let Some(only) = sequences.next()
        && sequences.next().is_none()
    {
        only.step = None;
    }
    listing.parts = parts;
    let end = others
        .iter()
        .map(|other| other.end)
        .chain(listing.parts.last().map(|part| part.range.end))
        .max();
    let zip_behind = zip::list_behind(from, end.unwrap_or(header), listing);
    embedded::search_around(from, &mut listing.parts)?;
    if let Some(reference) = reference {
        listing.facts.push(Fact::Split(Split::read(
            reference,
            wrappers,
            listing.registry.as_ref(),
        )?));
    }
    zip_behind
}

/// Returns the contents of the first section that has one of the names.
fn contents_by_name<'a>(
    sections: &[Section],
    names: &[&[u8]],
    file: &'a [u8],
) -> Result<Option<&'a [u8]>, Fault> {
    match sections.iter().find(|section| names.contains(&section.name)) {
        Some(section) => Ok(Some(&file[whole(section)?])),
        None => Ok(None),
    }
}

fn is_sequence_section(part: &Part) -> bool {
    matches!(part.step, Some(Step { name: Name::Section(_), .. }))
        && matches!(part.content, Content::Container(_))
}

fn device_part(section: &Section, file: &[u8]) -> Result<Option<Part>, Fault> {
    if let Some(name) = SEQUENCE_SECTIONS.into_iter().find(|name| name.as_bytes() == section.name) {
        let content = Content::Container(&Sequence::Bundles);
        return Ok(Some(Part::new(whole(section)?, Name::Section(name), content)));
    }
    if section.name == LTO_SECTION.as_bytes() {
        return Ok(Some(Part::new(whole(section)?, Name::Section(LTO_SECTION), Content::Anything)));
    }
    // `clang-offload-bundler -type=o` gives each entry a section, and DPC++ each target.
    let Some(id) = section.name.strip_prefix(bundle::MAGIC).filter(|id| !id.starts_with(b"host-"))
    else {
        return Ok(None);
    };
    let mut part = entries::for_target(whole(section)?, id, entries::target_in(id));
    let bytes = &file[part.range.clone()];
    if id.starts_with(b"sycl-")
        && matches!(part.content, Content::AmdgpuCode)
        && (sequence::is_sequence(bytes) || sequence::is_zstd_frame(bytes))
    {
        part.content = Content::Container(&Sequence::SyclImages);
    }
    Ok(Some(part))
}

fn whole(section: &Section) -> Result<Range<usize>, Fault> {
    section.range.clone().ok_or_else(|| {
        fault!(ContainerDamaged, "section {} ends past the end of the file", Quoted(section.name))
    })
}
