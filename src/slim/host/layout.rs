//! Cuts the freed pages out of a host file, and writes its headers to match.

use object::elf;
use object::pod::{bytes_of, bytes_of_slice};
use object::read::elf::{ProgramHeader as _, SectionHeader as _};

use super::edits::Edits;
use super::image::{HostImage, PAGE, Section, overlap};
use super::room::{self, GROWTH, Room};
use crate::bytes::fields::LE;
use crate::bytes::pieces::Pieces;
use crate::code_object::elf::{ProgramHeader, SectionHeader, Sym};

/// Where things go. All offsets are those before the cut.
struct Layout<'l, 'a> {
    image: &'l HostImage<'a>,
    /// It is set if the rest of the bundles' segment gets one of its own.
    room: Option<Room<'l, 'a>>,
    /// The offset of each of the room's evicted tables.
    table_offsets: Vec<usize>,
    /// Where the new bundles and those tables end.
    end: usize,
    /// So many bytes before the old end of the bundles leave the file.
    cut: usize,
}

pub(super) fn assemble<'a>(
    image: &HostImage<'a>,
    sequence: &'a [u8],
    mut edits: Edits<'a>,
) -> Pieces<'a> {
    let old = &image.bundles.range;
    let end = old.start + sequence.len();
    let uncut = Layout { image, room: None, table_offsets: Vec::new(), end, cut: 0 };
    let layout = Layout::with_cut(image, end).unwrap_or(uncut);

    let mut sections = Vec::from_iter(image.sections.iter().map(|section| *section.header));
    sections[image.bundles.index].sh_size.set(LE, sequence.len() as u64);
    layout.move_sections(&mut sections, &mut edits);
    let mut middle = Pieces::from(sequence);
    for (table, offset) in layout.evicted() {
        middle.pad_to(offset - old.start);
        middle.append(edits.take(table.range.clone()));
    }
    middle.pad_to(old.len() - layout.cut);
    layout.write_headers(sections, &mut edits);

    let mut new = edits.take(0..old.start);
    new.append(middle);
    new.append(edits.take(old.end..image.bytes.len()));
    new
}

impl<'l, 'a> Layout<'l, 'a> {
    /// It is `None` if nothing can be cut.
    fn with_cut(image: &'l HostImage<'a>, mut end: usize) -> Option<Self> {
        let old = &image.bundles.range;
        let covers_bundles = |segment: &&ProgramHeader| {
            let start = segment.p_offset(LE) as usize;
            overlap(&(start..start.saturating_add(segment.p_filesz(LE) as usize)), old)
        };
        if image.segments.iter().filter(covers_bundles).count() > 1 {
            return None;
        }
        let segment = &image.segments[image.bundle_segment];
        let has_rest = segment.p_vaddr(LE) + segment.p_memsz(LE) > image.bundles.addresses().end;
        let room = if has_rest { Some(room::behind_program_headers(image)?) } else { None };
        let mut table_offsets = Vec::new();
        for table in room.iter().flat_map(|room| &room.evicted) {
            end = end.next_multiple_of(table.header.sh_addralign(LE).clamp(1, PAGE) as usize);
            table_offsets.push(end);
            end += table.range.len();
        }
        // Each later segment must keep its offset within a page of any size.
        let unit = image.loads().map(|it| it.p_align(LE)).fold(PAGE, u64::max) as usize;
        let cut = old.end.checked_sub(end)? / unit * unit;
        (cut != 0).then_some(Self { image, room, table_offsets, end, cut })
    }

    fn evicted(&self) -> impl Iterator<Item = (&'l Section<'a>, usize)> {
        let tables = self.room.iter().flat_map(|room| &room.evicted);
        tables.copied().zip(self.table_offsets.iter().copied())
    }

    fn after_cut(&self, offset: u64) -> u64 {
        if offset >= self.image.bundles.range.end as u64 {
            offset - self.cut as u64
        } else {
            offset
        }
    }

    /// The address of an offset in the segment of the bundles.
    fn address_of(&self, offset: usize) -> u64 {
        self.image.bundles.address() + (offset - self.image.bundles.range.start) as u64
    }

    /// Gives the sections that slide or are evicted their new places, with all that leads to them.
    fn move_sections(&self, headers: &mut [SectionHeader], edits: &mut Edits) {
        let image = self.image;
        let mut place = |section: &Section, offset: usize, address: u64| {
            headers[section.index].sh_offset.set(LE, offset as u64);
            headers[section.index].sh_addr.set(LE, address);
            for (at, entry) in room::tags_of(image, section) {
                edits.change(at, entry, |entry| entry.d_val.set(LE, address));
            }
            for table in &image.sections {
                let is_symbols =
                    matches!(table.header.sh_type(LE), elf::SHT_SYMTAB | elf::SHT_DYNSYM);
                for (at, symbol) in image.records::<Sym>(table).take_while(|_| is_symbols) {
                    let value = symbol.st_value.get(LE);
                    if usize::from(symbol.st_shndx.get(LE).0) == section.index
                        && section.addresses().contains(&value)
                    {
                        edits.change(at, symbol, |it| {
                            it.st_value.set(LE, address + (value - section.address()))
                        });
                    }
                }
            }
        };
        for section in self.room.iter().flat_map(|room| &room.slid) {
            place(section, section.range.start + GROWTH, section.address() + GROWTH as u64);
        }
        for (table, offset) in self.evicted() {
            place(table, offset, self.address_of(offset));
        }
    }

    fn write_headers(&self, mut sections: Vec<SectionHeader>, edits: &mut Edits) {
        let image = self.image;
        for section in &mut sections {
            section.sh_offset.set(LE, self.after_cut(section.sh_offset(LE)));
        }
        edits.overwrite(image.section_headers().start, bytes_of_slice(&sections));

        let segments = self.segments();
        let mut header = *image.header;
        header.e_phnum.set(LE, segments.len() as u16);
        header.e_phoff.set(LE, self.after_cut(header.e_phoff.get(LE)));
        header.e_shoff.set(LE, self.after_cut(header.e_shoff.get(LE)));
        edits.overwrite(0, bytes_of(&header));

        let mut front = bytes_of_slice(&segments).to_vec();
        let start = image.program_headers().start;
        if let Some(room) = &self.room {
            for section in &room.slid {
                front.resize(section.range.start + GROWTH - start, 0);
                front.extend(&image.bytes[section.range.clone()]);
            }
            front.resize(room.range.len(), 0);
        }
        edits.overwrite(start, &front);
    }

    fn segments(&self) -> Vec<ProgramHeader> {
        let image = self.image;
        let mut segments = image.segments.to_vec();
        if let Some(room) = &self.room {
            for segment in &mut segments {
                let is_slid =
                    |section: &&Section| section.range.contains(&(segment.p_offset(LE) as usize));
                if segment.p_type(LE) == elf::PT_PHDR {
                    set_size(segment, segment.p_filesz(LE).saturating_add(GROWTH as u64));
                } else if segment.p_type(LE) != elf::PT_LOAD && room.slid.iter().any(is_slid) {
                    advance(segment, GROWTH as u64);
                }
            }
            segments.insert(image.bundle_segment + 1, self.rest_of_segment());
        }
        if self.cut != 0 {
            let own = &mut segments[image.bundle_segment];
            set_size(own, self.end as u64 - own.p_offset(LE));
        }
        for segment in &mut segments {
            segment.p_offset.set(LE, self.after_cut(segment.p_offset(LE)));
        }
        segments
    }

    /// It starts at the next section, as a linker would have it.
    fn rest_of_segment(&self) -> ProgramHeader {
        let image = self.image;
        let mut rest = image.segments[image.bundle_segment];
        let old_end = image.bundles.addresses().end;
        let file_end = rest.p_vaddr(LE) + rest.p_filesz(LE);
        let starts = image.sections.iter().filter(|it| it.is_loaded()).map(Section::address);
        let start =
            starts.filter(|start| (old_end..=file_end).contains(start)).min().unwrap_or(old_end);
        let skipped = start - rest.p_vaddr(LE);
        advance(&mut rest, skipped);
        rest.p_filesz.set(LE, rest.p_filesz(LE) - skipped);
        rest.p_memsz.set(LE, rest.p_memsz(LE) - skipped);
        rest
    }
}

fn set_size(segment: &mut ProgramHeader, size: u64) {
    segment.p_filesz.set(LE, size);
    segment.p_memsz.set(LE, size);
}

fn advance(segment: &mut ProgramHeader, distance: u64) {
    for field in [&mut segment.p_offset, &mut segment.p_vaddr, &mut segment.p_paddr] {
        field.set(LE, field.get(LE).wrapping_add(distance));
    }
}
