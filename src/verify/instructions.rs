//! Whether a kernel's instructions use more than it declares.

use hashbrown::HashMap;

use super::findings::Findings;
use crate::abi::{Agprs, Descriptor, Gpu};
use crate::analysis::usage::{Code, Load};
use crate::bytes::name::Quoted;
use crate::code_object::metadata::Key;
use crate::code_object::{Address, CodeObject};
use crate::diagnostic::{Fault, Rule};
use crate::isa;

pub(super) fn check(object: &CodeObject, findings: &mut Findings) {
    let wants_loads = findings.wants(Rule::KernargOverrun);
    if !wants_loads && !findings.wants(Rule::RegisterOverrun) {
        return;
    }
    let Some(gpu) = object.target.gpu().filter(|gpu| isa::is_known(gpu.isa)) else { return };
    let (starts, sizes) = (object.code_starts(), object.code_sizes());
    let listed: HashMap<_, _> = object
        .kernels
        .iter()
        .filter_map(|it| Some((it.descriptor?, it.entry.number(Key::KernargSize)?)))
        .collect();
    let mut kernels = Vec::from_iter(object.descriptors.iter().filter_map(|&(_, id)| {
        let (symbol, descriptor) = (&object.symbols[id], object.descriptor(&object.symbols[id])?);
        Some((
            (object.entry_point(symbol)?, descriptor.wave_size(), descriptor.kernarg_pointer()),
            id,
            descriptor,
        ))
    }));
    kernels.retain(|(_, id, _)| sizes.get(id) != Some(&0));
    kernels.sort_by_key(|&(key, ..)| key);

    // Many descriptors may have the same code, which is then read once.
    for alike in kernels.chunk_by(|a, b| a.0 == b.0) {
        let (entry, lanes, pointer) = alike[0].0;
        let Some(code) = object.code_from(entry, &starts) else { continue };
        let sized = sizes.get(&alike[0].1).and_then(|&size| code.get(..size as usize));
        let code = Code::read(gpu, lanes, sized.unwrap_or(code));
        let load =
            pointer.filter(|_| wants_loads).and_then(|register| code.furthest_load(register));
        for &(_, id, descriptor) in alike {
            // Assembly often leaves the descriptor's size 0.
            let segment = listed
                .get(&id)
                .copied()
                .or(Some(descriptor.kernarg_size()).filter(|&size| size != 0));
            let overruns = registers(&code, descriptor, gpu)
                .into_iter()
                .chain([load.zip(segment).and_then(|(load, size)| arguments(object, load, size))]);
            for (rule, offset, what) in overruns.flatten() {
                let (name, Address(at)) =
                    (Quoted(object.kernel_name(id)), entry.plus(offset as u64));
                let fault = Fault::new(rule, format!("kernel {name}, at {at:#x}, {what}"));
                findings.add(Fault { instruction: Some(at), ..fault.about(object.subject_of(id)) });
            }
        }
    }
}

/// With the offset of the instruction, and what it does.
type Overrun = (Rule, usize, String);

fn registers(code: &Code, descriptor: Descriptor, gpu: &Gpu) -> [Option<Overrun>; 2] {
    let (all, accum_offset) = (descriptor.vgprs(gpu), descriptor.accum_offset(gpu));
    let agprs = if gpu.simd.agprs == Agprs::None {
        0
    } else {
        all.saturating_sub(accum_offset.unwrap_or(0))
    };
    let vgprs = accum_offset.map_or(all, |offset| offset.min(all));
    [(code.vgprs, 'v', vgprs, "VGPRs"), (code.agprs, 'a', agprs, "AGPRs")].map(
        |(peak, letter, allowed, kind)| {
            (peak.count > allowed && !descriptor.has_further_vgprs(gpu)).then(|| {
                let split = accum_offset.map_or_else(String::new, |offset| {
                    format!(" ({all} in all, accum_offset {offset})")
                });
                let what = format!(
                    "uses {letter}{}, but its descriptor allocates {allowed} {kind}{split}",
                    peak.count - 1
                );
                (Rule::RegisterOverrun, peak.at, what)
            })
        },
    )
}

/// Whether a compiler has signed the object. An assembler leaves only the linker's mark.
fn is_compiled(object: &CodeObject) -> bool {
    let comment = object.elf.section_named(b".comment");
    comment.is_some_and(|section| memchr::memmem::find(section.bytes, b"clang version").is_some())
}

fn arguments(object: &CodeObject, load: Load, segment: u32) -> Option<Overrun> {
    let Load { at, start, size } = load;
    // In assembly, a first load of twice the segment's size means that arguments were left out.
    let lacks_arguments = load.doubles(segment) && !is_compiled(object);
    (load.needs() > u64::from(segment) || lacks_arguments).then(|| {
        (
            Rule::KernargOverrun,
            at,
            format!("loads {size} bytes at offset {start} of a kernarg segment of {segment}"),
        )
    })
}
