//! Rules about kernels that load, but whose launch cannot work, or that a team may forbid.

use super::findings::Findings;
use crate::abi::{Descriptor, Gpu};
use crate::analysis::occupancy::LARGEST_GROUP;
use crate::code_object::metadata::Key;
use crate::code_object::{CodeObject, Kernel};
use crate::diagnostic::{Fault, Rule, fault};
use crate::text::name::Quoted;
use crate::text::wording::counted;

/// Reports what the descriptor alone shows.
pub(super) fn of_descriptor(
    name: Quoted,
    descriptor: Descriptor,
    gpu: &Gpu,
    mut add: impl FnMut(Fault),
) {
    let gpu_name = gpu.name;
    let lds = descriptor.sizes().group;
    let most = gpu.lds_kib * 1024;
    if lds > most {
        add(fault!(
            LdsTooLarge,
            "kernel {name} needs {lds} bytes of LDS, and {gpu_name} has {most}"
        ));
    }
    let scratch = descriptor.wave_scratch();
    let most = gpu.most_wave_scratch();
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

/// Says why the kernel cannot get the user SGPRs that it asks for. The system SGPRs after them do not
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
        if counted <= requested || do_all_fit {
            return None;
        }
        Some(format!("has {counted} user SGPRs, but allocates {requested}"))
    }
}

/// Describes a field that LLVM's assembler would refuse, but with which no launch is known to fail.
fn field_out_of_range(descriptor: Descriptor, gpu: &Gpu) -> Option<String> {
    // The preloaded range counts dwords, so it may end up to 3 bytes past the segment.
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

/// Reports what the metadata shows together with the descriptor.
pub(super) fn check(
    kernel: &Kernel,
    descriptor: Descriptor,
    gpu: Option<&Gpu>,
    findings: &mut Findings,
) {
    let name = kernel.quoted();
    let entry = &kernel.entry;
    let vgpr_spills = entry.number(Key::VgprSpills).unwrap_or(0);
    let sgpr_spills = entry.number(Key::SgprSpills).unwrap_or(0);
    if findings.wants(Rule::RegisterSpills) && (vgpr_spills != 0 || sgpr_spills != 0) {
        let vgprs = counted(vgpr_spills as usize, "VGPR");
        let sgprs = counted(sgpr_spills as usize, "SGPR");
        let fault = fault!(RegisterSpills, "kernel {name} spills {vgprs} and {sgprs}");
        findings.add(fault.about(kernel));
    }
    if findings.wants(Rule::UnboundedStack) && descriptor.has_dynamic_stack() {
        findings.add(fault!(UnboundedStack, "kernel {name} has a dynamic stack").about(kernel));
    }
    if findings.wants(Rule::NeedsHostcall) && entry.arguments.has_hostcall {
        let fault = fault!(NeedsHostcall, "kernel {name} has the argument hidden_hostcall_buffer");
        findings.add(fault.about(kernel));
    }
    let Some(gpu) = gpu else { return };
    if let Some(fault) = unallocated_registers(kernel, descriptor, gpu) {
        findings.add(fault.about(kernel));
    }
    if let Some(fault) = oversized_group(kernel, descriptor, gpu) {
        findings.add(fault.about(kernel));
    }
}

/// Returns a fault if the metadata counts more registers than the descriptor allocates.
fn unallocated_registers(kernel: &Kernel, descriptor: Descriptor, gpu: &Gpu) -> Option<Fault> {
    if let Some(fault) = more_than_allocated(kernel, "VGPRs", Key::Vgprs, descriptor.vgprs(gpu)) {
        return Some(fault);
    }
    more_than_allocated(kernel, "SGPRs", Key::Sgprs, descriptor.sgprs(gpu)?)
}

fn more_than_allocated(kernel: &Kernel, kind: &str, key: Key, allocated: u32) -> Option<Fault> {
    let listed = kernel.entry.number(key)?;
    if listed <= allocated {
        return None;
    }
    let name = kernel.quoted();
    Some(fault!(
        RegisterMetadata,
        "kernel {name} has {listed} {kind} in its metadata, but its descriptor allocates {allocated}"
    ))
}

/// Whether any kernel that fits the object's own GPU has too many registers or too much LDS for another.
pub(super) fn outgrows(object: &CodeObject, own: &Gpu, other: &Gpu) -> bool {
    object.kernels.iter().any(|kernel| {
        let Some(descriptor) =
            object.symbol_of(kernel).and_then(|symbol| object.descriptor(symbol))
        else {
            return false;
        };
        let fits = |gpu: &Gpu| {
            descriptor.sizes().group <= gpu.lds_kib * 1024
                && oversized_group(kernel, descriptor, gpu).is_none()
        };
        fits(own) && !fits(other)
    })
}

/// All waves of a work-group must be resident at once, so their registers limit its size.
fn oversized_group(kernel: &Kernel, descriptor: Descriptor, gpu: &Gpu) -> Option<Fault> {
    let size = kernel.entry.number(Key::MaxWorkGroupSize)?.min(LARGEST_GROUP);
    let vgprs = descriptor.vgprs(gpu);
    let lanes = descriptor.wave_size();
    let most = gpu.simd.waves(vgprs, lanes) * descriptor.simds(gpu) * lanes;
    if size <= most {
        return None;
    }
    let name = kernel.quoted();
    Some(fault!(
        WorkgroupTooLarge,
        "kernel {name} allows work-groups of {size}, but with {vgprs} VGPRs only {most} work-items fit"
    ))
}
