//! What the dynamic loader makes of a linked host file.

use object::elf;
use object::read::elf::{Dyn as _, FileHeader as _, ProgramHeader as _};

use super::image::Image;
use crate::bytes::fields::{LE, short_c_string};
use crate::code_object::elf::{FileHeader, ProgramHeader};
use crate::container::surroundings::{Host, Registered};
use crate::diagnostic::{Fault, fault};
use crate::text::name::printable;

/// No Linux machine has smaller pages, so what is wrong for this size is wrong everywhere.
const PAGE_SIZE: u64 = 4096;

/// It is `None` for a file that is not linked.
pub(super) fn describe(bytes: &[u8], openmp_kernels: Vec<Registered>) -> Option<Host> {
    let header = FileHeader::parse(bytes).ok()?;
    if !matches!(header.e_type(LE), elf::ET_DYN | elf::ET_EXEC) {
        return None;
    }
    let mut host = Host { openmp_kernels, ..Host::default() };
    let Ok(segments) = header.program_headers(LE, bytes) else {
        host.faults
            .push(fault!(HostUnloadable, "its program headers are damaged or lie past its end"));
        return Some(host);
    };
    read_names(bytes, segments, &mut host);

    let has_interpreter = segments.iter().any(|it| it.p_type(LE) == elf::PT_INTERP);
    let is_dynamic = segments.iter().any(|it| it.p_type(LE) == elf::PT_DYNAMIC);
    let is_library = header.e_type(LE) == elf::ET_DYN && is_dynamic && !has_interpreter;
    let loads = segments.iter().filter(|it| it.p_type(LE) == elf::PT_LOAD);
    // The kernel loads a program, and unlike glibc maps nothing for a segment without contents.
    let mapped = loads.filter(|it| is_library || it.p_filesz(LE) != 0);
    let first_faults = mapped.filter_map(|segment| segment_fault(segment, bytes.len()));
    host.faults.extend(first_faults.min_by_key(|fault| fault.is_unproven));
    if is_library {
        host.faults.extend(stack_fault(header, segments));
    }
    Some(host)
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

/// Reads the file's own name and the libraries that it needs from its dynamic table.
fn read_names(bytes: &[u8], segments: &[ProgramHeader], host: &mut Host) -> Option<()> {
    let table = segments.iter().find_map(|segment| segment.dynamic(LE, bytes).ok()?)?;
    let end = table.iter().position(|entry| entry.tag(LE) == elf::DT_NULL).unwrap_or(table.len());
    let table = &table[..end];
    let address_of_names = table.iter().find(|entry| entry.tag(LE) == elf::DT_STRTAB)?.val(LE);
    let names = Image::new(bytes)?.at(address_of_names)?;
    for entry in table {
        let name = || short_c_string(names, entry.val(LE) as usize);
        match entry.tag(LE) {
            elf::DT_SONAME => host.soname = name().map(printable),
            elf::DT_NEEDED => host.note_library(name().unwrap_or_default()),
            _ => {}
        }
    }
    Some(())
}
