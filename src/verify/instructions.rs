//! Whether a kernel's instructions use more than it declares.

use hashbrown::HashMap;

use super::findings::Findings;
use crate::abi::{Agprs, Descriptor, Gpu};
use crate::analysis::usage::{Code, Load, Peak};
use crate::code_object::metadata::Key;
use crate::code_object::symbols::SymbolId;
use crate::code_object::{Address, CodeObject};
use crate::diagnostic::{Fault, Rule};
use crate::isa;
use crate::text::name::Quoted;

/// What the reading of a kernel's code depends on. Kernels that agree in this are read once.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Start {
    entry: Address,
    lanes: u32,
    /// The kernarg pointer arrives in this SGPR, if the kernel asks for it.
    kernarg_pointer: Option<u32>,
}

struct KernelCode<'a> {
    start: Start,
    id: SymbolId,
    descriptor: Descriptor<'a>,
}

/// An instruction that uses more than its kernel declares.
struct Overrun {
    rule: Rule,
    /// The instruction is this far from the entry point.
    offset: usize,
    /// This says what the instruction does, as the end of a sentence.
    what: String,
}

pub(super) fn check(object: &CodeObject, findings: &mut Findings) {
    let wants_loads = findings.wants(Rule::KernargOverrun);
    if !wants_loads && !findings.wants(Rule::RegisterOverrun) {
        return;
    }
    let Some(gpu) = object.target.gpu().filter(|gpu| isa::is_known(gpu.isa)) else { return };
    let code_starts = object.code_starts();
    let code_sizes = object.code_sizes();
    let listed_sizes = listed_kernarg_sizes(object);
    let kernels = kernels_with_code(object, &code_sizes);

    // Many descriptors may have the same code, which is then read once.
    for alike in kernels.chunk_by(|one, other| one.start == other.start) {
        let first = &alike[0];
        let Some(mut bytes) = object.code_from(first.start.entry, &code_starts) else { continue };
        if let Some(&size) = code_sizes.get(&first.id) {
            bytes = &bytes[..bytes.len().min(size as usize)];
        }
        let code = Code::read(gpu, first.start.lanes, bytes);
        let furthest_load = match first.start.kernarg_pointer {
            Some(register) if wants_loads => code.furthest_load(register),
            _ => None,
        };
        for kernel in alike {
            for overrun in register_overruns(&code, kernel.descriptor, gpu).into_iter().flatten() {
                findings.add(to_fault(object, kernel, overrun));
            }
            if let Some(load) = furthest_load
                && let Some(segment) = kernarg_size(kernel, &listed_sizes)
                && let Some(overrun) = kernarg_overrun(object, load, segment)
            {
                findings.add(to_fault(object, kernel, overrun));
            }
        }
    }
}

/// Lists the kernels whose code is not known to be empty, sorted by their `Start`.
fn kernels_with_code<'a>(
    object: &CodeObject<'a>,
    code_sizes: &HashMap<SymbolId, u32>,
) -> Vec<KernelCode<'a>> {
    let mut kernels = Vec::new();
    for &(_, id) in &object.descriptors {
        let symbol = &object.symbols[id];
        let Some(descriptor) = object.descriptor(symbol) else { continue };
        let Some(entry) = object.entry_point(symbol) else { continue };
        if code_sizes.get(&id) == Some(&0) {
            continue;
        }
        let start = Start {
            entry,
            lanes: descriptor.wave_size(),
            kernarg_pointer: descriptor.kernarg_pointer(),
        };
        kernels.push(KernelCode { start, id, descriptor });
    }
    kernels.sort_by_key(|kernel| kernel.start);
    kernels
}

/// Maps each descriptor to the size of the kernarg segment that the metadata gives its kernel.
fn listed_kernarg_sizes(object: &CodeObject) -> HashMap<SymbolId, u32> {
    let mut sizes = HashMap::new();
    for kernel in &object.kernels {
        if let Some(descriptor) = kernel.descriptor
            && let Some(size) = kernel.entry.number(Key::KernargSize)
        {
            sizes.insert(descriptor, size);
        }
    }
    sizes
}

fn kernarg_size(kernel: &KernelCode, listed_sizes: &HashMap<SymbolId, u32>) -> Option<u32> {
    if let Some(&size) = listed_sizes.get(&kernel.id) {
        return Some(size);
    }
    // Assembly often leaves the descriptor's size 0, so that value says nothing.
    let size = kernel.descriptor.kernarg_size();
    (size != 0).then_some(size)
}

fn to_fault(object: &CodeObject, kernel: &KernelCode, overrun: Overrun) -> Fault {
    let Overrun { rule, offset, what } = overrun;
    let name = Quoted(object.kernel_name(kernel.id));
    let Address(at) = kernel.start.entry.plus(offset as u64);
    let fault = Fault::new(rule, format!("kernel {name}, at {at:#x}, {what}"));
    Fault { instruction: Some(at), ..fault.about(object.subject_of(kernel.id)) }
}

/// The registers of one kind that a descriptor allocates.
struct Allocation {
    kind: &'static str,
    /// Their names start with this letter in assembly.
    letter: char,
    count: u32,
}

fn register_overruns(code: &Code, descriptor: Descriptor, gpu: &Gpu) -> [Option<Overrun>; 2] {
    // Where VGPRs and AGPRs share one allocation, the AGPRs start at `accum_offset`.
    let all = descriptor.vgprs(gpu);
    let accum_offset = descriptor.accum_offset(gpu);
    let vgpr_count = accum_offset.map_or(all, |offset| offset.min(all));
    let agpr_count = if gpu.simd.agprs == Agprs::None {
        0
    } else {
        all.saturating_sub(accum_offset.unwrap_or(0))
    };
    let vgprs = Allocation { kind: "VGPRs", letter: 'v', count: vgpr_count };
    let agprs = Allocation { kind: "AGPRs", letter: 'a', count: agpr_count };
    [
        register_overrun(code.vgprs, vgprs, descriptor, gpu),
        register_overrun(code.agprs, agprs, descriptor, gpu),
    ]
}

fn register_overrun(
    used: Peak,
    allocation: Allocation,
    descriptor: Descriptor,
    gpu: &Gpu,
) -> Option<Overrun> {
    let Allocation { kind, letter, count } = allocation;
    if used.count <= count || descriptor.has_further_vgprs(gpu) {
        return None;
    }
    let split = match descriptor.accum_offset(gpu) {
        Some(offset) => format!(" ({} in all, accum_offset {offset})", descriptor.vgprs(gpu)),
        None => String::new(),
    };
    let highest = used.count - 1;
    let what =
        format!("uses {letter}{highest}, but its descriptor allocates {count} {kind}{split}");
    Some(Overrun { rule: Rule::RegisterOverrun, offset: used.at, what })
}

fn kernarg_overrun(object: &CodeObject, load: Load, segment: u32) -> Option<Overrun> {
    // In assembly, a first load of twice the segment's size means that arguments were left out.
    let lacks_arguments = load.doubles(segment) && !is_compiled(object);
    if load.needs() <= u64::from(segment) && !lacks_arguments {
        return None;
    }
    let Load { at, start, size } = load;
    let what = format!("loads {size} bytes at offset {start} of a kernarg segment of {segment}");
    Some(Overrun { rule: Rule::KernargOverrun, offset: at, what })
}

/// Whether a compiler has signed the object. An assembler leaves only the linker's mark.
fn is_compiled(object: &CodeObject) -> bool {
    let comment = object.elf.section_named(b".comment");
    comment.is_some_and(|section| memchr::memmem::find(section.bytes, b"clang version").is_some())
}
