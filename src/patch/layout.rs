//! Finds a place for the new relocations, while every other loaded byte stays at its address.
//!
//! A kernel may read any of those bytes, even a note or a dynamic table, and no search of a finished
//! file can prove that it does not. So `.rela.dyn` cannot grow where it is. But a key that is cut out
//! of the metadata frees about 68 bytes, and a relocation takes 24. The first of three places serves:
//!
//! ```text
//! before          | .note ............... | .dynsym ... | .rela.dyn | .text ... |
//! freed bytes     | .note ... | .rela.dyn | .dynsym ... | (stays)   | .text ... |
//! added segment   | .note ... |           | .dynsym ... | (stays)   | .text ... | .rela.dyn |
//! second section  | .note ... | new |     | .dynsym ... | .rela.dyn | .text ... |
//! ```
//!
//! The second section is for an object that may not grow. ROCr applies every `SHT_RELA` section, but
//! the dynamic tags can describe only one, so it comes last.

use object::elf;

use super::dynamic::Dynamic;
use super::gap::Gap;
use super::headers::Headers;
use super::segment::{self, Tables};
use super::unloaded::{self, Unloaded};
use crate::code_object::elf::{Elf, SectionId};

/// What the section for the new relocations holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Entries {
    /// All of them. It is the new `.rela.dyn`.
    OldAndNew,
    /// It stands beside the old `.rela.dyn`.
    OnlyNew,
}

#[derive(Clone, Copy)]
pub(super) struct Table {
    pub section: SectionId,
    pub entries: Entries,
}

/// A note section that the table has cut in two.
#[derive(Clone, Copy)]
pub(super) struct Split {
    /// The notes after the table keep the old header.
    pub back: SectionId,
    pub front: SectionId,
}

pub(super) struct Layout {
    pub headers: Headers,
    pub unloaded: Unloaded,
    /// There is none if the patch adds no relocation.
    pub table: Option<Table>,
    pub split: Option<Split>,
    /// The header of `.comment` has gone to a new section.
    pub has_lost_comment: bool,
}

/// What needs a place, and what room there is.
pub(super) struct Request<'r, 'a> {
    pub elf: &'r Elf<'a>,
    /// The headers with every other change already in them.
    pub headers: Headers,
    pub gaps: Vec<&'r Gap>,
    /// The old `.rela.dyn`, if there is one.
    pub main: Option<SectionId>,
    pub size_of_all: usize,
    pub size_of_new: usize,
    pub dynamic: &'r Dynamic,
}

impl Request<'_, '_> {
    /// Returns the first layout with which the object has at most `size_limit` bytes.
    pub fn layout(&self, size_limit: usize) -> Option<Layout> {
        if self.size_of_new == 0 {
            return self.without_table(size_limit);
        }
        if self.dynamic.fits_in_place()
            && let Some(layout) = self.in_freed_bytes(Entries::OldAndNew, size_limit)
        {
            return Some(layout);
        }
        self.in_added_segment(size_limit)
            .or_else(|| self.in_freed_bytes(Entries::OnlyNew, size_limit))
    }

    fn without_table(&self, size_limit: usize) -> Option<Layout> {
        let mut headers = self.headers.clone();
        let unloaded = unloaded::place(self.elf, &mut headers, size_limit)?;
        Some(Layout { headers, unloaded, table: None, split: None, has_lost_comment: false })
    }

    fn in_added_segment(&self, size_limit: usize) -> Option<Layout> {
        let elf = self.elf;
        let mut headers = self.headers.clone();
        let table = self.table(Entries::OldAndNew, &mut headers);
        let tables = Tables {
            relocations: table.section,
            relocations_size: self.size_of_all,
            dynamic: self.dynamic,
        };
        let end = segment::add(elf, &mut headers, &tables, unloaded::free_end(elf));
        let unloaded = unloaded::append(elf, &mut headers, end);
        if unloaded.file_size > size_limit || !headers.are_countable() {
            return None;
        }
        Some(Layout { headers, unloaded, table: Some(table), split: None, has_lost_comment: false })
    }

    fn in_freed_bytes(&self, entries: Entries, size_limit: usize) -> Option<Layout> {
        let with_all_sections = self.in_a_gap(entries, self.headers.clone(), size_limit);
        with_all_sections.or_else(|| {
            let mut headers = self.headers.clone();
            headers.given_up = Some(dispensable_comment(self.elf)?);
            let layout = self.in_a_gap(entries, headers, size_limit)?;
            Some(Layout { has_lost_comment: true, ..layout })
        })
    }

    fn in_a_gap(
        &self,
        entries: Entries,
        mut headers: Headers,
        size_limit: usize,
    ) -> Option<Layout> {
        let elf = self.elf;
        let size = match entries {
            Entries::OldAndNew => self.size_of_all,
            Entries::OnlyNew => self.size_of_new,
        };
        // A gap at the end of its section is best, since any other costs one more header.
        let fitting = self.gaps.iter().filter(|gap| gap.room_for(elf, size).is_some());
        let gap = fitting.min_by_key(|gap| !gap.ends_its_section(elf))?;

        let table = self.table(entries, &mut headers);
        headers.move_section(table.section, gap.room_for(elf, size)?);
        let mut split = None;
        if !gap.ends_its_section(elf) {
            split = Some(Split { front: headers.split_notes_at(elf, gap), back: gap.section });
        }
        let unloaded = unloaded::place(elf, &mut headers, size_limit)?;
        if !headers.are_countable() {
            return None;
        }
        Some(Layout { headers, unloaded, table: Some(table), split, has_lost_comment: false })
    }

    /// A table with all entries takes over the header of the old one. Any other gets a new header.
    fn table(&self, entries: Entries, headers: &mut Headers) -> Table {
        let section = match self.main {
            Some(main) if entries == Entries::OldAndNew => main,
            _ => headers.add_table(self.elf, self.main),
        };
        Table { section, entries }
    }
}

/// `.comment` only names the compiler and the linker. It can go, unless another section refers to it.
fn dispensable_comment(elf: &Elf) -> Option<SectionId> {
    let comment = elf.section_named(b".comment")?;
    let is_plain = comment.kind == elf::SHT_PROGBITS && !comment.is_loaded();
    let mut others = elf.sections.iter();
    let is_referred_to = others.any(|other| {
        other.link == comment.id || (other.kind == elf::SHT_RELA && other.info == comment.id.0)
    });
    (is_plain && !is_referred_to).then_some(comment.id)
}
