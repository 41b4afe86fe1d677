//! Rules about runtime handles.

use hashbrown::{HashMap, HashSet};

use super::findings::Findings;
use super::kernels;
use crate::abi::{Descriptor, POINTER_SIZE};
use crate::analysis::handle_claims::{self, Claim};
use crate::analysis::handle_state::State;
use crate::bytes::name::Quoted;
use crate::code_object::CodeObject;
use crate::code_object::symbols::SymbolId;
use crate::diagnostic::{Fault, fault};
use crate::loader::{Handle, Loaded, handle_stem, without_number};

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
        let faults = [handle.flaw(object), contents_fault(loaded, handle)];
        let faults = faults.into_iter().chain(warnings(object, handle)).flatten();
        findings.extend(faults.map(|fault| fault.about(handle)));
        let is_hidden =
            |id: &SymbolId| !listed.contains(id) && !object.symbols[*id].is_registered();
        if let Some(id) = handle.target.filter(is_hidden) {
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
    let (object, name) = (&loaded.object, handle.symbol.quoted());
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

fn warnings(object: &CodeObject, handle: &Handle) -> [Option<Fault>; 2] {
    let (name, address) = (handle.symbol.quoted(), handle.address());
    let has_dynamic_stack = |&id: &SymbolId| {
        object.descriptor(&object.symbols[id]).is_some_and(Descriptor::has_dynamic_stack)
    };
    [
        (!address.is_aligned(POINTER_SIZE)).then(|| {
            fault!(HandleMisaligned, "handle {name} at {address} is not aligned to 8 bytes")
        }),
        handle.kernel(object).filter(has_dynamic_stack).map(|id| {
            fault!(
                DynamicStack,
                "kernel {}, which handle {name} enqueues, has a dynamic stack",
                Quoted(object.kernel_name(id))
            )
        }),
    ]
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
    let mut taken = HashMap::new();
    for handle in loaded.handles.iter().filter(|handle| handle.key.is_none()) {
        let (Some(target), Some(stem)) =
            (handle.target, handle_stem(handle.symbol.name).map(without_number))
        else {
            continue;
        };
        let (name, kernel) = (handle.symbol.quoted(), object.kernel_name(target));
        let fault = if without_number(kernel) != stem && kernels.contains(stem) {
            fault!(
                HandleWrongKernel,
                "handle {name} points at kernel {}, not at {}",
                Quoted(kernel),
                Quoted(stem)
            )
        } else if without_number(kernel) == stem
            && let Some((address, other)) =
                taken.insert(target, (handle.address(), handle.symbol.name))
            && address != handle.address()
        {
            fault!(
                HandleWrongKernel,
                "handles {} and {name} of two blocks both point at kernel {}",
                Quoted(other),
                Quoted(kernel)
            )
        } else {
            continue;
        };
        findings.add(fault.about(handle));
    }
}
