//! What the dynamic loader makes of one ELF host file, before it looks for any other.

use object::elf;
use object::read::elf::{FileHeader as _, ProgramHeader as _, SectionHeader as _};

use super::dynamic::DynamicTable;
use super::image::{PAGE_SIZE, Segments};
use crate::bytes::fields::{LE, short_c_string};
use crate::code_object::elf::{FileHeader, ProgramHeader, SectionHeader};
use crate::container::linkage::{Linkage, Platform};
use crate::diagnostic::{Fault, fault};
use crate::text::name::Quoted;

/// It is `None` for a file that is not linked, or has only the debug information of one.
pub(crate) fn linkage(bytes: &[u8]) -> Option<Linkage> {
    let header = FileHeader::parse(bytes).ok().filter(|header| header.is_little_endian())?;
    if !matches!(header.e_type(LE), elf::ET_DYN | elf::ET_EXEC) {
        return None;
    }
    let mut linkage = Linkage::new(Platform::Linux { machine: header.e_machine(LE).0 });
    let Ok(headers) = header.program_headers(LE, bytes) else {
        let fault = fault!(HostUnloadable, "its program headers are damaged or lie past its end");
        linkage.faults.push(fault);
        return Some(linkage);
    };
    let dynamic = headers.iter().rfind(|it| it.p_type(LE) == elf::PT_DYNAMIC);
    let sections = header.section_headers(LE, bytes).unwrap_or_default();
    if dynamic.is_some_and(|dynamic| is_left_out(dynamic, sections)) {
        return None;
    }
    let segments = Segments::new(bytes, headers);
    linkage.is_program = header.e_type(LE) == elf::ET_EXEC || dynamic.is_none();
    let table_fault = dynamic.and_then(|dynamic| {
        let table = DynamicTable::new(&segments, dynamic);
        table.and_then(|table| table.read(sections, &mut linkage)).err()
    });

    let has_interpreter = headers.iter().any(|it| it.p_type(LE) == elf::PT_INTERP);
    let is_library = !linkage.is_program && !has_interpreter;
    let loads = headers.iter().filter(|it| it.p_type(LE) == elf::PT_LOAD);
    // The kernel loads a program, and unlike glibc maps nothing for a segment without contents.
    let mapped = loads.filter(|it| is_library || it.p_filesz(LE) != 0);
    let mut faults = Vec::from_iter(mapped.filter_map(|it| segment_fault(it, bytes.len())));
    faults.extend(section_fault(header, sections, &segments));
    faults.extend(header_table_fault(header, headers, &segments));
    faults.extend(table_fault);
    // The later ones mostly follow from the first.
    linkage.faults.extend(faults.into_iter().min_by_key(|fault| fault.is_unproven));
    if is_library {
        linkage.faults.extend(stack_fault(header, headers));
    }
    Some(linkage)
}

/// A file of debug information has the headers of its library, but none of the loaded contents.
fn is_left_out(dynamic: &ProgramHeader, sections: &[SectionHeader]) -> bool {
    let has_no_contents = |section: &SectionHeader| {
        section.sh_type(LE) == elf::SHT_NOBITS
            && section.sh_addr(LE) == dynamic.p_vaddr(LE)
            && section.sh_size(LE) == dynamic.p_memsz(LE)
            && !section.sh_flags(LE).contains(elf::SHF_TLS)
    };
    sections.iter().any(has_no_contents)
}

fn segment_fault(segment: &ProgramHeader, file_size: usize) -> Option<Fault> {
    let address = segment.p_vaddr(LE);
    let (offset, size) = segment.file_range(LE);
    if address.wrapping_sub(offset) % PAGE_SIZE != 0 {
        return Some(fault!(
            HostUnloadable,
            "the segment at {address:#x} has the file offset {offset:#x}, so the loader says that it is not page-aligned"
        ));
    }
    if size != 0 && offset.saturating_add(size) > file_size as u64 {
        return Some(fault!(
            HostUnloadable,
            "the segment at {address:#x} ends past the end of the file"
        ));
    }
    if size > segment.p_memsz(LE) {
        let fault = fault!(
            HostUnloadable,
            "the segment at {address:#x} is larger in the file than in memory"
        );
        return Some(fault.unproven());
    }
    None
}

/// The sections say where the tool that last wrote the file has put each part.
fn section_fault(
    header: &FileHeader,
    sections: &[SectionHeader],
    segments: &Segments,
) -> Option<Fault> {
    let is_misplaced = |section: &&SectionHeader| {
        let Some((offset, size @ 1..)) = section.file_range(LE) else { return false };
        section.sh_flags(LE).contains(elf::SHF_ALLOC)
            && !segments.maps(section.sh_addr(LE), offset, size)
    };
    let section = sections.iter().find(is_misplaced)?;
    let names = sections.get(header.shstrndx(LE, segments.bytes).ok()? as usize)?;
    let name = short_c_string(names.data(LE, segments.bytes).ok()?, section.sh_name(LE) as usize);
    Some(fault!(
        HostUnloadable,
        "section {} lies at the file offset {:#x}, but no segment maps that to its address {:#x}",
        Quoted(name.unwrap_or_default()),
        section.sh_offset(LE),
        section.sh_addr(LE)
    ))
}

/// The unwinder finds a library's tables through `PT_PHDR`.
fn header_table_fault(
    header: &FileHeader,
    headers: &[ProgramHeader],
    segments: &Segments,
) -> Option<Fault> {
    let address = headers.iter().rfind(|it| it.p_type(LE) == elf::PT_PHDR)?.p_vaddr(LE);
    // The loader takes the address 0 for no entry at all.
    if address == 0 || segments.maps(address, header.e_phoff(LE), size_of_val(headers) as u64) {
        return None;
    }
    Some(fault!(
        HostUnloadable,
        "PT_PHDR gives the address {address:#x}, but no segment maps the program headers there, so the first C++ exception aborts"
    ))
}

fn stack_fault(header: &FileHeader, segments: &[ProgramHeader]) -> Option<Fault> {
    match segments.iter().rfind(|it| it.p_type(LE) == elf::PT_GNU_STACK) {
        Some(stack) if stack.p_flags(LE).contains(elf::PF_X) => {
            Some(fault!(HostExecutableStack, "the library asks for an executable stack"))
        }
        // Other machines do not take the lack of the header for such a request.
        None if header.e_machine(LE) == elf::EM_X86_64 => Some(fault!(
            HostExecutableStack,
            "the library has no PT_GNU_STACK, and so asks for an executable stack"
        )),
        _ => None,
    }
}
