//! Makes all that points at a bundle point at its new place, and refuses any other pointer into the bundles.
//!
//! The host registers each bundle through a wrapper, whose second word points at it. That pointer is in the
//! addend of a `RELATIVE` relocation, or in place (RELR, or a program without PIE), or with `-fgpu-rdc` in
//! an exported symbol.

use std::ops::Range;

use hashbrown::{HashMap, HashSet};
use object::elf;
use object::read::elf::{FileHeader as _, Rela as _, SectionHeader as _};

use super::edits::Edits;
use super::image::{HostImage, Section};
use crate::bytes::fields::{LE, records};
use crate::code_object::elf::{Rela, Sym};
use crate::diagnostic::{Error, Result};
use crate::files::spool::STEP;
use crate::resources::context::Watcher;
use crate::slim::bundles::Moved;

const WRAPPER_SIZE: usize = 24;
/// A wrapper starts with "HIPF" and the version 1.
const WRAPPER_START: u64 = 1 << 32 | 0x4849_5046;

struct Pointers<'p, 'a> {
    image: &'p HostImage<'a>,
    section: Range<u64>,
    /// The new addresses of each bundle, by its old start.
    bundles: HashMap<u64, Range<u64>>,
    /// The addresses of the pointers in the wrappers.
    wrappers: HashSet<u64>,
}

pub(super) fn repoint(
    image: &HostImage,
    places: &[Moved],
    new_len: usize,
    edits: &mut Edits,
    source: &dyn Watcher,
) -> Result<()> {
    let section = image.bundles.addresses();
    let address = |offset: usize| section.start + offset as u64;
    let moved = |it: &Moved| (address(it.old.start), address(it.new.start)..address(it.new.end));
    let bundles = places.iter().map(moved).collect();
    let mut pointers =
        Pointers { image, section: section.clone(), bundles, wrappers: HashSet::new() };
    pointers.repoint_wrappers(edits)?;
    for section in &image.sections {
        match section.header.sh_type(LE) {
            elf::SHT_SYMTAB | elf::SHT_DYNSYM => {
                pointers.repoint_symbols(section, address(new_len), edits)?
            }
            elf::SHT_RELA if section.is_loaded() => pointers.repoint_relocations(section, edits)?,
            elf::SHT_RELR => pointers.refuse_packed_relocations(section)?,
            elf::SHT_PROGBITS if section.is_loaded() && section.index != image.bundles.index => {
                pointers.refuse_unrelocated(section, source)?;
            }
            _ => {}
        }
    }
    Ok(())
}

fn not_understood(what: String, target: u64) -> Error {
    Error::refused(
        format!(
            "{what} points at {target:#x} in its bundles, and is no pointer of a HIP wrapper to a bundle"
        ),
        "It would be wrong after the bundles have moved, so build the file with fewer GPUs or with --offload-compress.",
    )
}

impl Pointers<'_, '_> {
    fn word_at(&self, address: u64) -> Option<u64> {
        let offset = self.image.offset_of_pointer(address)?;
        self.image.bytes[offset..].first_chunk().copied().map(u64::from_le_bytes)
    }

    /// Where the pointer at `place` must lead instead of `target`. It is `None` if that is no bundle's.
    fn new_target(&self, place: u64, target: u64) -> Result<Option<u64>> {
        match self.bundles.get(&target) {
            Some(new) if self.wrappers.contains(&place) => Ok(Some(new.start)),
            _ if self.section.contains(&target) => {
                Err(not_understood(format!("the word at {place:#x}"), target))
            }
            _ => Ok(None),
        }
    }

    fn repoint_wrappers(&mut self, edits: &mut Edits) -> Result<()> {
        let Some(section) = self.image.section_named(b".hipFatBinSegment") else { return Ok(()) };
        for inside in (0..section.range.len()).step_by(8) {
            let start = section.address().wrapping_add(inside as u64);
            if inside + WRAPPER_SIZE > section.range.len()
                || self.word_at(start) != Some(WRAPPER_START)
            {
                continue;
            }
            let place = start + 8;
            self.wrappers.insert(place);
            if let Some(new) = self.new_target(place, self.word_at(place).unwrap_or(0))? {
                edits.overwrite(section.range.start + inside + 8, &new.to_le_bytes());
            }
        }
        Ok(())
    }

    fn repoint_symbols(&self, table: &Section, new_end: u64, edits: &mut Edits) -> Result<()> {
        for (at, symbol) in
            self.image.records::<Sym>(table).filter(|(_, it)| self.is_in_bundles(it))
        {
            let old = symbol.st_value.get(LE);
            let new = match self.bundles.get(&old) {
                _ if symbol.st_type() == elf::STT_SECTION => continue,
                Some(new) => new.clone(),
                None if old == self.section.end => new_end..new_end,
                None => return Err(not_understood("a symbol".to_owned(), old)),
            };
            edits.change(at, symbol, |symbol| {
                symbol.st_value.set(LE, new.start);
                if symbol.st_size.get(LE) != 0 {
                    symbol.st_size.set(LE, new.end - new.start);
                }
            });
        }
        Ok(())
    }

    fn is_in_bundles(&self, symbol: &Sym) -> bool {
        usize::from(symbol.st_shndx.get(LE).0) == self.image.bundles.index
    }

    fn repoint_relocations(&self, table: &Section, edits: &mut Edits) -> Result<()> {
        let symbols = self.image.sections.get(table.header.sh_link(LE) as usize);
        let symbols: &[Sym] =
            symbols.map_or(&[], |it| records(&self.image.bytes[it.range.clone()]));
        for (at, relocation) in self.image.records::<Rela>(table) {
            let (place, addend) = (relocation.r_offset(LE), relocation.r_addend(LE) as u64);
            if self.section.contains(&place) {
                return Err(not_understood("the place of a relocation".to_owned(), place));
            }
            let symbol = symbols
                .get(relocation.r_sym(LE, false) as usize)
                .filter(|it| self.is_in_bundles(it));
            let (old_base, new_base) = match symbol.map(|it| it.st_value.get(LE)) {
                Some(value) => (value, self.bundles.get(&value).map_or(value, |new| new.start)),
                None if relocation.r_type(LE, false) == elf::R_X86_64_RELATIVE => (0, 0),
                None => continue,
            };
            if let Some(new) = self.new_target(place, old_base.wrapping_add(addend))? {
                edits.change(at, relocation, |it| {
                    it.r_addend.set(LE, new.wrapping_sub(new_base) as i64)
                });
            } else if symbol.is_some() {
                return Err(not_understood(format!("the word at {place:#x}"), old_base));
            }
        }
        Ok(())
    }

    /// An even word of RELR is the address of a pointer. An odd one has a bit for each of the next 63.
    fn refuse_packed_relocations(&self, table: &Section) -> Result<()> {
        let mut next = 0_u64;
        for &word in self.image.bytes[table.range.clone()].as_chunks().0 {
            let word = u64::from_le_bytes(word);
            let (start, bits, count) =
                if word & 1 == 0 { (word, 1, 1) } else { (next, word >> 1, 63) };
            for index in (0..count).filter(|index| bits >> index & 1 == 1) {
                let place = start.wrapping_add(8 * index);
                self.new_target(place, self.word_at(place).unwrap_or(0))?;
            }
            next = start.wrapping_add(8 * count);
        }
        Ok(())
    }

    /// Code, and the data of a program without PIE, need no relocation to point at a bundle. Other bytes may
    /// look like any address, so only the start of a bundle or of a code object counts, except in a
    /// 64-bit `lea` and in variables.
    fn refuse_unrelocated(&self, section: &Section, source: &dyn Watcher) -> Result<()> {
        let is_code = section.header.sh_flags(LE).contains(elf::SHF_EXECINSTR);
        let is_fixed = self.image.header.e_type(LE) == elf::ET_EXEC;
        let bytes = &self.image.bytes[section.range.clone()];
        for start in (0..bytes.len()).step_by(STEP).filter(|_| is_code || is_fixed) {
            // A step starts a little early, so that it has the instruction that the last one has cut.
            let start = start.saturating_sub(8);
            let step = &bytes[start..bytes.len().min(start + STEP + 8)];
            let address = section.address().wrapping_add(start as u64);
            let found = if is_code {
                self.in_code(step, address, is_fixed)
            } else {
                self.in_data(step, address, section.header.sh_flags(LE).contains(elf::SHF_WRITE))
            };
            if let Some((place, target)) = found {
                let what = if is_code { "the instruction" } else { "the word" };
                return Err(not_understood(format!("{what} at {place:#x}"), target));
            }
            source.passed(step.len());
        }
        Ok(())
    }

    /// Tables of constants have numbers of any size. But a variable that starts with a number of millions has a
    /// round one, so any other is taken for a pointer.
    fn in_data(&self, bytes: &[u8], address: u64, is_writable: bool) -> Option<(u64, u64)> {
        let words = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes);
        let is_round = |number: u64| number.is_multiple_of(1000) || number.is_multiple_of(1024);
        let is_stray = |&(place, target): &(u64, u64)| {
            let is_inside = is_writable
                && self.section.contains(&target)
                && !is_round(target)
                && !is_round(target + 1);
            (is_inside || self.is_start(target)) && !self.wrappers.contains(&place)
        };
        (address..).step_by(8).zip(words).find(is_stray)
    }

    /// It knows `lea register, [rip + distance]`, and at a fixed address `mov register, constant`.
    fn in_code(&self, bytes: &[u8], address: u64, is_fixed: bool) -> Option<(u64, u64)> {
        const LEA: u8 = 0x8d;
        let target_of = |at: usize| match bytes[at..] {
            [LEA, mode, a, b, c, d, ..] if mode & 0xc7 == 5 => {
                let next = address.wrapping_add(at as u64 + 6);
                Some(next.wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into()))
            }
            [0xb8..=0xbf, a, b, c, d, ..] => Some(u32::from_le_bytes([a, b, c, d]).into()),
            _ => None,
        };
        let leads_to_a_bundle = |at: usize| {
            let is_wide_lea = bytes[at] == LEA && matches!(bytes[..at].last(), Some(0x48 | 0x4c));
            let target = target_of(at).filter(|target| {
                self.is_start(*target) || (is_wide_lea && self.section.contains(target))
            })?;
            Some((address.wrapping_add(at as u64), target))
        };
        match is_fixed {
            true => (0..bytes.len()).find_map(leads_to_a_bundle),
            false => memchr::memchr_iter(LEA, bytes).find_map(leads_to_a_bundle),
        }
    }

    /// Whether a bundle or a code object starts there.
    fn is_start(&self, address: u64) -> bool {
        if !self.section.contains(&address) {
            return false;
        }
        let offset = self.image.bundles.range.start + (address - self.section.start) as usize;
        self.bundles.contains_key(&address) || self.image.bytes[offset..].starts_with(&elf::ELFMAG)
    }
}
