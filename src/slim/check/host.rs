//! A host file must load the same code and data at the same addresses, and register the same bundles.
//!
//! It reads the result as the dynamic loader does, through its segments and `.dynamic`.

use std::ops::Range;

use object::read::elf::{
    Dyn as _, ElfFile64, ElfSection64, ProgramHeader as _, Rela as _, SectionHeader as _,
};
use object::{LittleEndian as LE, Object, ObjectSection, elf, pod};

use super::picks::Picker;
use super::refusal::differs;
use crate::diagnostic::Result;

type Section<'s, 'a> = ElfSection64<'a, 's, LE>;

pub(in crate::slim) fn same_host(picker: &Picker) -> Result<()> {
    let [Ok(old), Ok(new)] = picker.files.map(|file| ElfFile64::parse(file.bytes()).map(Memory))
    else {
        return Err(differs("it is no ELF file"));
    };
    let (Some(old_bundles), Some(new_bundles)) = (old.bundles(), new.bundles()) else {
        return Err(differs("its bundles are not loaded"));
    };
    let [old_places, new_places] = picker.compare([old_bundles.bytes, new_bundles.bytes])?;

    let wrappers = old.wrapper_pointers();
    let [old_targets, new_targets] = [&old, &new].map(|memory| memory.relocated(&wrappers));
    for (index, &pointer) in wrappers.iter().enumerate() {
        let position = |targets: &[Option<u64>], start: u64, places: &[Range<usize>]| {
            let target = targets[index]?;
            let found = places.binary_search_by_key(&target, |place| start + place.start as u64);
            Some(found.map_err(|_| target))
        };
        if position(&old_targets, old_bundles.address, &old_places)
            != position(&new_targets, new_bundles.address, &new_places)
        {
            return Err(differs(format!("the wrapper at {pointer:#x} leads to another bundle")));
        }
    }

    if !new.has_loadable_segments() || !same_other_segments(&old, &new) {
        return Err(differs("its segments are not the same"));
    }
    if old.0.sections().count() != new.0.sections().count() || old.0.entry() != new.0.entry() {
        return Err(differs("its headers are not the same"));
    }
    let pair = Pair { old: &old, new: &new, picker, wrappers: &wrappers };
    for (before, after) in old.0.sections().zip(new.0.sections()) {
        if pair.is_same_section(&before, &after) != Some(true) {
            return Err(differs(format!("section {} is not the same", before.index().0)));
        }
    }
    Ok(())
}

struct Memory<'a>(ElfFile64<'a, LE>);

struct Bundles<'a> {
    address: u64,
    bytes: &'a [u8],
}

impl<'a> Memory<'a> {
    fn loads(&self) -> impl Iterator<Item = &'a elf::ProgramHeader64<LE>> {
        self.0.elf_program_headers().iter().filter(|it| it.p_type(LE) == elf::PT_LOAD)
    }

    fn segment_of(&self, address: u64, size: u64) -> Option<&'a elf::ProgramHeader64<LE>> {
        let end = address.checked_add(size)?;
        self.loads().find(|it| it.p_vaddr(LE) <= address && end - it.p_vaddr(LE) <= it.p_memsz(LE))
    }

    fn read(&self, address: u64, size: u64) -> Option<&'a [u8]> {
        self.segment_of(address, size)?.data_range(LE, self.0.data(), address, size).ok()?
    }

    fn word(&self, address: u64) -> Option<u64> {
        self.read(address, 8)?.first_chunk().copied().map(u64::from_le_bytes)
    }

    fn dynamic(&self) -> &'a [elf::Dyn64<LE>] {
        let segment =
            self.0.elf_program_headers().iter().find(|it| it.p_type(LE) == elf::PT_DYNAMIC);
        let bytes = segment.and_then(|it| self.read(it.p_vaddr(LE), it.p_filesz(LE)));
        bytes.and_then(|bytes| pod::slice_from_all_bytes(bytes).ok()).unwrap_or_default()
    }

    fn bundles(&self) -> Option<Bundles<'a>> {
        let section = self.0.section_by_name(".hip_fatbin")?;
        Some(Bundles {
            address: section.address(),
            bytes: self.read(section.address(), section.size())?,
        })
    }

    /// The addresses of the second words of HIP's wrappers, in ascending order.
    fn wrapper_pointers(&self) -> Vec<u64> {
        let Some(section) = self.0.section_by_name(".hipFatBinSegment") else { return Vec::new() };
        let words =
            (section.address()..section.address().saturating_add(section.size())).step_by(8);
        words.filter(|&at| self.read(at, 4) == Some(b"FPIH")).map(|at| at + 8).collect()
    }

    /// The values of some ascending pointers after the load, as if that were at address 0.
    fn relocated(&self, pointers: &[u64]) -> Vec<Option<u64>> {
        let tag = |tag| Some(self.dynamic().iter().find(|it| it.d_tag(LE) == tag)?.d_val(LE));
        let table =
            tag(elf::DT_RELA).zip(tag(elf::DT_RELASZ)).and_then(|(at, size)| self.read(at, size));
        let relocations: &[elf::Rela64<LE>] =
            pod::slice_from_all_bytes(table.unwrap_or_default()).unwrap_or_default();
        let mut values = Vec::from_iter(pointers.iter().map(|&pointer| self.word(pointer)));
        for relocation in relocations {
            let Ok(position) = pointers.binary_search(&relocation.r_offset(LE)) else { continue };
            let base = match u64::from(relocation.r_sym(LE, false)) {
                0 => Some(0),
                index => tag(elf::DT_SYMTAB)
                    .and_then(|table| self.word(table.wrapping_add(24 * index + 8))),
            };
            values[position] = base.map(|base| base.wrapping_add_signed(relocation.r_addend(LE)));
        }
        values
    }

    fn is_in_program_headers(&self, offset: u64) -> bool {
        let start = self.0.elf_header().e_phoff.get(LE);
        (start..start + size_of_val(self.0.elf_program_headers()) as u64).contains(&offset)
    }

    /// They must ascend, and fit their pages.
    fn has_loadable_segments(&self) -> bool {
        let fits = |it: &elf::ProgramHeader64<LE>| {
            it.data(LE, self.0.data()).is_ok()
                && it.p_vaddr(LE).wrapping_sub(it.p_offset(LE)).is_multiple_of(4096)
        };
        self.loads().all(fits) && self.loads().is_sorted_by_key(|it| it.p_vaddr(LE))
    }
}

/// Each segment that is not `PT_LOAD` must lead to the same bytes, in the file and in memory.
fn same_other_segments(old: &Memory, new: &Memory) -> bool {
    let others = |memory: &Memory| {
        Vec::from_iter(
            memory
                .0
                .elf_program_headers()
                .iter()
                .copied()
                .filter(|it| it.p_type(LE) != elf::PT_LOAD),
        )
    };
    let is_same = |(before, after): (&elf::ProgramHeader64<LE>, &elf::ProgramHeader64<LE>)| {
        let loaded = |memory: &Memory, it: &elf::ProgramHeader64<LE>| {
            memory.read(it.p_vaddr(LE), it.p_filesz(LE)).map(<[u8]>::to_vec)
        };
        let headers =
            |memory: &Memory| Some(pod::bytes_of_slice(memory.0.elf_program_headers()).to_vec());
        before.p_type(LE) == after.p_type(LE)
            && match before.p_type(LE) {
                elf::PT_PHDR => {
                    loaded(new, after) == headers(new) || loaded(old, before) != headers(old)
                }
                // Debian's patchelf leaves this one behind where it grows the program headers.
                elf::PT_GNU_PROPERTY if old.is_in_program_headers(before.p_offset(LE)) => true,
                elf::PT_NOTE | elf::PT_INTERP | elf::PT_GNU_PROPERTY => {
                    loaded(old, before) == loaded(new, after)
                        && before.data(LE, old.0.data()).ok() == after.data(LE, new.0.data()).ok()
                }
                _ => {
                    (before.p_vaddr(LE), before.p_memsz(LE))
                        == (after.p_vaddr(LE), after.p_memsz(LE))
                }
            }
    };
    let (before, after) = (others(old), others(new));
    before.len() == after.len() && before.iter().zip(&after).all(is_same)
}

struct Pair<'p, 'a> {
    old: &'p Memory<'a>,
    new: &'p Memory<'a>,
    picker: &'p Picker<'p>,
    wrappers: &'p [u64],
}

impl<'a> Pair<'_, 'a> {
    fn is_same_section(&self, before: &Section<'_, 'a>, after: &Section<'_, 'a>) -> Option<bool> {
        let header = before.elf_section_header();
        let (old, new) = (before.data().ok()?, after.data().ok()?);
        if header.sh_flags(LE).contains(elf::SHF_ALLOC) && !self.is_loaded_alike(before, after)? {
            return Some(false);
        }
        let is_wrapper = |address: u64| self.wrappers.binary_search(&address).is_ok();
        let word = |record: &[u8], at: usize| {
            record[at..].first_chunk().copied().map_or(0, u64::from_le_bytes)
        };
        let records = |size: usize| {
            old.chunks(size).zip(new.chunks(size)).enumerate().filter(|(_, (a, b))| a != b)
        };
        let are_same_bytes = match header.sh_type(LE) {
            _ if before.name_bytes().ok()? == b".hip_fatbin" => {
                return Some(before.address() == after.address());
            }
            _ if before.name_bytes().ok()? == b".hipFatBinSegment" => {
                records(8).all(|(index, _)| is_wrapper(before.address() + 8 * index as u64))
            }
            elf::SHT_RELA => {
                records(24).all(|(_, (a, b))| a.get(..16) == b.get(..16) && is_wrapper(word(a, 0)))
            }
            elf::SHT_SYMTAB | elf::SHT_DYNSYM => records(24).all(|(_, (a, b))| {
                a.get(..8) == b.get(..8) && self.may_have_moved((word(a, 0) >> 48) as usize)
            }),
            elf::SHT_DYNAMIC => old.chunks(16).zip(new.chunks(16)).all(|(a, b)| {
                word(a, 0) == word(b, 0)
                    && self.follows_its_table(word(a, 0), word(a, 8), word(b, 8))
            }),
            _ => self.picker.are_equal(old, new),
        };
        Some(are_same_bytes && before.size() == after.size())
    }

    /// Whether a section is loaded from its own bytes, with the same rights, and unless it is only for the
    /// loader at the same address.
    fn is_loaded_alike(&self, before: &Section<'_, 'a>, after: &Section<'_, 'a>) -> Option<bool> {
        let header = before.elf_section_header();
        let is_data = matches!(
            header.sh_type(LE),
            elf::SHT_PROGBITS
                | elf::SHT_NOBITS
                | elf::SHT_X86_64_UNWIND
                | elf::SHT_INIT_ARRAY
                | elf::SHT_FINI_ARRAY
                | elf::SHT_DYNAMIC
        );
        let is_for_loader = !is_data || before.name_bytes().ok()? == b".interp";
        let rights = |memory: &Memory, it: &Section| {
            memory.segment_of(it.address(), it.size()).map(|it| it.p_flags(LE))
        };
        let start = |memory: &Memory<'a>, it: &Section| {
            memory.read(it.address(), it.size()).map(<[u8]>::as_ptr)
        };
        let own_start = after.data().ok().filter(|bytes| !bytes.is_empty()).map(<[u8]>::as_ptr);
        let is_in_place = before.address() == after.address()
            && rights(self.old, before) == rights(self.new, after);
        Some(
            after.size() == 0
                || ((is_for_loader || is_in_place)
                    && own_start.is_none_or(|it| start(self.new, after) == Some(it))),
        )
    }

    fn may_have_moved(&self, section: usize) -> bool {
        let place = |memory: &Memory| {
            let section = memory.0.section_by_index(object::SectionIndex(section)).ok()?;
            Some((section.address(), section.name_bytes() == Ok(b".hip_fatbin")))
        };
        place(self.old).is_some_and(|(_, has_bundles)| has_bundles)
            || place(self.old) != place(self.new)
    }

    /// An entry of `.dynamic` changes exactly if it has the address of a section that has moved.
    fn follows_its_table(&self, tag: u64, old: u64, new: u64) -> bool {
        // These are DT_HASH, DT_STRTAB, DT_SYMTAB, DT_RELA, DT_JMPREL, DT_RELR, DT_GNU_HASH and the versions.
        const ADDRESSES: [u64; 10] =
            [4, 5, 6, 7, 23, 36, 0x6fff_fef5, 0x6fff_fff0, 0x6fff_fffc, 0x6fff_fffe];
        let mut sections = self.old.0.sections().zip(self.new.0.sections());
        let table = sections.find(|(before, _)| before.address() == old && before.size() != 0);
        new == table
            .filter(|_| ADDRESSES.contains(&tag) && old != 0)
            .map_or(old, |(_, after)| after.address())
    }
}
