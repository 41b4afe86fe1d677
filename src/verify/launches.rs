//! Rules about kernels that load, but whose launch cannot work, or that a team may forbid.

use super::findings::Findings;
use crate::abi::{Descriptor, Gpu};
use crate::bytes::name::Quoted;
use crate::bytes::wording::counted;
use crate::code_object::Kernel;
use crate::code_object::metadata::Key;
use crate::diagnostic::{Fault, Rule, fault};

/// What the descriptor alone shows.
pub(super) fn of_descriptor(
    name: Quoted,
    descriptor: Descriptor,
    gpu: &Gpu,
    mut add: impl FnMut(Fault),
) {
    let (gpu_name, lds, most) = (gpu.name, descriptor.sizes().group, gpu.lds_kib * 1024);
    if lds > most {
        add(fault!(
            LdsTooLarge,
            "kernel {name} needs {lds} bytes of LDS, and {gpu_name} has {most}"
        ));
    }
    let (scratch, most) = (descriptor.wave_scratch(), gpu.most_wave_scratch());
    if scratch > most {
        add(fault!(
            ScratchTooLarge,
            "a wave of kernel {name} needs {scratch} bytes of scratch, and the runtime gives {most}"
        ));
    }
    let lanes = descriptor.wave_size();
    if !gpu.has_wave_size(lanes) {
        add(fault!(WaveSize, "kernel {name} has wave size {lanes}, which {gpu_name} lacks"));
    }
    if let Some(what) = lost_inputs(descriptor, gpu) {
        add(fault!(RegisterCount, "kernel {name} {what}"));
    } else if let Some(what) = field_out_of_range(descriptor, gpu) {
        add(fault!(RegisterCount, "kernel {name} {what}").unproven());
    }
}

/// Why the kernel cannot get the user SGPRs that it asks for. The system SGPRs after them do not
/// count: LLVM leaves those past the allocation when the code does not use them.
fn lost_inputs(descriptor: Descriptor, gpu: &Gpu) -> Option<String> {
    let counted = descriptor.user_sgprs(gpu);
    let needed = descriptor.needed_user_sgprs();
    if !descriptor.preload().is_empty() && !gpu.has_preload() {
        Some(format!("preloads arguments, which {} cannot", gpu.name))
    } else if needed > counted {
        Some(format!("enables inputs for {needed} user SGPRs, but counts {counted}"))
    } else if counted > gpu.most_user_sgprs() {
        Some(format!("has {counted} user SGPRs, and {} has {}", gpu.name, gpu.most_user_sgprs()))
    } else {
        let requested = descriptor.requested_sgprs(gpu)?;
        // The hardware rounds the request up, which is enough if all inputs then fit.
        let do_all_fit = counted + descriptor.system_sgprs(gpu) <= descriptor.sgprs(gpu)?;
        (counted > requested && !do_all_fit)
            .then(|| format!("has {counted} user SGPRs, but allocates {requested}"))
    }
}

/// A field that LLVM's assembler would refuse, but with which no launch is known to fail.
fn field_out_of_range(descriptor: Descriptor, gpu: &Gpu) -> Option<String> {
    let preload = descriptor.preload();
    let kernarg = descriptor.kernarg_size();
    if !preload.is_empty() && kernarg != 0 && preload.end * 4 > kernarg.saturating_add(3) {
        let end = preload.end * 4;
        Some(format!("preloads arguments up to byte {end}, of a kernarg segment of {kernarg}"))
    } else if gpu.has_architected_scratch() && descriptor.sets_up_scratch() {
        Some(format!(
            "enables private_segment_buffer or flat_scratch_init, which {} lacks",
            gpu.name
        ))
    } else {
        let vgprs = descriptor.vgprs(gpu);
        let offset = descriptor.accum_offset(gpu).filter(|&offset| offset > vgprs)?;
        Some(format!("has the accum_offset {offset}, but allocates {vgprs} registers"))
    }
}

/// What the metadata shows beside the descriptor.
pub(super) fn check(
    kernel: &Kernel,
    descriptor: Descriptor,
    gpu: Option<&Gpu>,
    findings: &mut Findings,
) {
    let (name, entry) = (kernel.quoted(), &kernel.entry);
    let spills =
        [Key::VgprSpills, Key::SgprSpills].map(|key| entry.number(key).unwrap_or(0) as usize);
    if findings.wants(Rule::RegisterSpills) && spills != [0, 0] {
        let (vgprs, sgprs) = (counted(spills[0], "VGPR"), counted(spills[1], "SGPR"));
        findings
            .add(fault!(RegisterSpills, "kernel {name} spills {vgprs} and {sgprs}").about(kernel));
    }
    if findings.wants(Rule::UnboundedStack) && descriptor.has_dynamic_stack() {
        findings.add(fault!(UnboundedStack, "kernel {name} has a dynamic stack").about(kernel));
    }
    if findings.wants(Rule::NeedsHostcall) && entry.arguments.has_hostcall {
        let fault = fault!(NeedsHostcall, "kernel {name} has the argument hidden_hostcall_buffer");
        findings.add(fault.about(kernel));
    }
    for check in [overcount, crowded_group] {
        if let Some(fault) = gpu.and_then(|gpu| check(kernel, descriptor, gpu)) {
            findings.add(fault.about(kernel));
        }
    }
}

fn overcount(kernel: &Kernel, descriptor: Descriptor, gpu: &Gpu) -> Option<Fault> {
    let kinds = [
        ("VGPRs", Key::Vgprs, Some(descriptor.vgprs(gpu))),
        ("SGPRs", Key::Sgprs, descriptor.sgprs(gpu)),
    ];
    kinds.into_iter().find_map(|(kind, key, allocated)| {
        let (name, listed, allocated) = (kernel.quoted(), kernel.entry.number(key)?, allocated?);
        (listed > allocated).then(|| {
            fault!(RegisterMetadata, "kernel {name} has {listed} {kind} in its metadata, but its descriptor allocates {allocated}")
        })
    })
}

/// All waves of a work-group must be resident at once.
fn crowded_group(kernel: &Kernel, descriptor: Descriptor, gpu: &Gpu) -> Option<Fault> {
    // The runtime launches no larger one, whatever the metadata allows.
    const LARGEST_GROUP: u32 = 1024;
    let (name, size) =
        (kernel.quoted(), kernel.entry.number(Key::MaxWorkGroupSize)?.min(LARGEST_GROUP));
    let (vgprs, lanes) = (descriptor.vgprs(gpu), descriptor.wave_size());
    let most = gpu.simd.waves(vgprs, lanes) * descriptor.simds(gpu) * lanes;
    (size > most).then(|| {
        fault!(WorkgroupTooLarge, "kernel {name} allows work-groups of {size}, but with {vgprs} VGPRs only {most} work-items fit")
    })
}
