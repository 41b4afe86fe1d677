//! Rules about runtime handles.

use hashbrown::{HashMap, HashSet};

use super::findings::Findings;
use super::kernels;
use crate::abi::POINTER_SIZE;
use crate::analysis::handle_claims::{self, Claim};
use crate::analysis::handle_state::State;
use crate::code_object::CodeObject;
use crate::diagnostic::{Fault, fault};
use crate::loader::{Handle, Loaded, handle_stem, without_number};
use crate::text::name::Quoted;

pub(super) fn check(loaded: &Loaded, findings: &mut Findings) {
    let object = &loaded.object;
    let keyless = loaded.handles.iter().filter(|handle| handle.key.is_none());
    let claims = keyless.map(|&handle| Claim { handle, is_filled: false });
    findings.extend(handle_claims::faults(loaded, claims));
    if loaded.handles.is_empty() {
        return;
    }
    let listed: HashSet<_> = object.kernels.iter().filter_map(|kernel| kernel.descriptor).collect();
    for handle in &loaded.handles {
        let faults = [
            handle.flaw(object),
            contents_fault(loaded, handle),
            misalignment(handle),
            dynamic_stack(object, handle),
        ];
        for fault in faults.into_iter().flatten() {
            findings.add(fault.about(handle));
        }
        // The rules about kernels pass over a hidden kernel, since only its handle leads to it.
        if let Some(id) = handle.target
            && !listed.contains(&id)
            && !object.symbols[id].is_registered()
        {
            kernels::check_descriptor(object, id, findings);
        }
        if handle.key.is_some() && !handle.symbol.is_registered() {
            let name = handle.symbol.quoted();
            let fault =
                fault!(HandleLocal, "handle {name} is local, but the runtime must still find it");
            findings.add(fault.about(handle));
        }
    }
}

fn contents_fault(loaded: &Loaded, handle: &Handle) -> Option<Fault> {
    let object = &loaded.object;
    let name = handle.symbol.quoted();
    let kernel_of = |descriptor| Quoted(object.kernel_name(descriptor));
    Some(match State::of(loaded, handle) {
        State::Bound { descriptor, held: Some(held), needed: Some(needed) } if held != needed => {
            let kernel = kernel_of(descriptor);
            fault!(HandleSizes, "handle {name} holds {held}, but kernel {kernel} needs {needed}")
        }
        State::Bound { .. } => return None,
        State::Misbound { descriptor, key } => fault!(
            HandleWrongKernel,
            "handle {name} points at kernel {}, but the metadata gives it to {}",
            kernel_of(descriptor),
            object.kernel(key).quoted()
        ),
        State::Keyed(key) => {
            let kernel = object.kernel(key).quoted();
            fault!(HandleUnbound, "handle {name} of kernel {kernel} is left to the runtime")
        }
        State::Null => fault!(HandleOrphan, "no kernel names handle {name}, so it stays null"),
        State::Dangling(Some(to)) => fault!(
            HandleDangling,
            "handle {name} points at {to}, where there is no kernel descriptor"
        ),
        State::Dangling(None) => fault!(
            HandleDangling,
            "the relocation of handle {name} does not make it point into the object"
        ),
        State::Unrelocated(value) => {
            fault!(HandleUnrelocated, "handle {name} holds {value:#x}, and has no relocation")
        }
    })
}

fn misalignment(handle: &Handle) -> Option<Fault> {
    let address = handle.address();
    if address.is_aligned(POINTER_SIZE) {
        return None;
    }
    let name = handle.symbol.quoted();
    Some(fault!(HandleMisaligned, "handle {name} at {address} is not aligned to 8 bytes"))
}

fn dynamic_stack(object: &CodeObject, handle: &Handle) -> Option<Fault> {
    let id = handle.kernel(object)?;
    if !object.descriptor(&object.symbols[id])?.has_dynamic_stack() {
        return None;
    }
    let kernel = Quoted(object.kernel_name(id));
    let name = handle.symbol.quoted();
    Some(fault!(DynamicStack, "kernel {kernel}, which handle {name} enqueues, has a dynamic stack"))
}

/// A compiler names a handle after its kernel. LTO may then add a different `.N` to each of the two,
/// so only what comes before that proves anything.
pub(super) fn check_names(loaded: &Loaded, findings: &mut Findings) {
    if loaded.handles.is_empty() {
        return;
    }
    let object = &loaded.object;
    let kernels: HashSet<_> =
        object.descriptors.iter().map(|&(_, id)| without_number(object.kernel_name(id))).collect();
    // For each descriptor, this has the last handle that points at it and is named after it.
    let mut named_after = HashMap::new();
    for handle in loaded.handles.iter().filter(|handle| handle.key.is_none()) {
        let Some(target) = handle.target else { continue };
        let Some(stem) = handle_stem(handle.symbol.name).map(without_number) else { continue };
        let name = handle.symbol.quoted();
        let kernel = object.kernel_name(target);
        if without_number(kernel) == stem {
            if let Some(other) = named_after.insert(target, handle)
                && other.address() != handle.address()
            {
                let fault = fault!(
                    HandleWrongKernel,
                    "handles {} and {name} of two blocks both point at kernel {}",
                    other.symbol.quoted(),
                    Quoted(kernel)
                );
                findings.add(fault.about(handle));
            }
        } else if kernels.contains(stem) {
            let fault = fault!(
                HandleWrongKernel,
                "handle {name} points at kernel {}, not at {}",
                Quoted(kernel),
                Quoted(stem)
            );
            findings.add(fault.about(handle));
        }
    }
}
