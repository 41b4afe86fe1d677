//! The table in which clang lists the kernels and variables of OpenMP, and of HIP with `-fgpu-rdc`.

use super::image::Image;
use crate::container::formats::entries::read;

/// The values of an entry's field for its language.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Language {
    OpenMp = 1,
    Hip = 4,
}

/// A section with such a table, whose fields are at these offsets.
struct Layout {
    section: &'static str,
    entry_size: usize,
    language: LanguageOf,
    flags: usize,
    name: u64,
    /// The offset of a u64 that is 0 for a kernel.
    size: usize,
}

enum LanguageOf {
    /// Each entry has it in a u16 at this offset.
    OffloadEntry(usize),
    Table(Language),
}

/// Up to version 19, clang writes one table for each language.
const fn old_layout(section: &'static str, language: Language) -> Layout {
    Layout {
        section,
        entry_size: 32,
        language: LanguageOf::Table(language),
        flags: 24,
        name: 8,
        size: 16,
    }
}

const LAYOUTS: [Layout; 3] = [
    Layout {
        section: "llvm_offload_entries",
        entry_size: 56,
        language: LanguageOf::OffloadEntry(10),
        flags: 12,
        name: 24,
        size: 32,
    },
    old_layout("hip_offloading_entries", Language::Hip),
    old_layout("omp_offloading_entries", Language::OpenMp),
];

pub(super) struct OffloadEntry {
    /// The address of the pointer to its name.
    pub name_pointer: u64,
    pub is_variable: bool,
    pub flags: u32,
}

pub(super) fn section_names() -> impl Iterator<Item = &'static str> {
    LAYOUTS.iter().map(|layout| layout.section)
}

/// The entries of all tables for one language. It is `None` if a table is not all in the file.
pub(super) fn entries(image: &Image, language: Language) -> Option<Vec<OffloadEntry>> {
    let mut entries = Vec::new();
    for layout in &LAYOUTS {
        for address in image.section(layout.section).unwrap_or_default().step_by(layout.entry_size)
        {
            let entry = image.segments.at(address)?.get(..layout.entry_size)?;
            let is_wanted = match layout.language {
                LanguageOf::OffloadEntry(at) => {
                    u16::from_le_bytes(read(entry, at).ok()?) == language as u16
                }
                LanguageOf::Table(own) => own == language,
            };
            if is_wanted {
                entries.push(OffloadEntry {
                    name_pointer: address.checked_add(layout.name)?,
                    is_variable: read(entry, layout.size).ok()? != [0; 8],
                    flags: u32::from_le_bytes(read(entry, layout.flags).ok()?),
                });
            }
        }
    }
    Some(entries)
}
