//! What a patch reports of one code object: its handles as they are afterwards, and what remains wrong.

use super::bindings::{Binding, Bindings};
use super::layout::Layout;
use super::options::{Hide, PatchOptions};
use crate::analysis::handle_list;
use crate::diagnostic::{Fault, Rule, fault};
use crate::loader::{self, Loaded};
use crate::report::{Description, HandleState};
use crate::tree::ObjectFacts;

pub(super) fn changed(
    original: &Loaded,
    bindings: &Bindings,
    layout: &Layout,
    options: &PatchOptions,
) -> ObjectFacts<Description> {
    let mut facts = unchanged(original, bindings, options);
    let dropped = original.faults.iter().filter(|fault| fault.rule == Rule::NoteDropped);
    facts.faults.splice(..0, dropped.cloned());
    facts.result.changed = true;
    if layout.has_lost_comment {
        facts.result.removed_sections.push(".comment".to_owned());
    }
    facts
}

pub(super) fn unchanged(
    original: &Loaded,
    bindings: &Bindings,
    options: &PatchOptions,
) -> ObjectFacts<Description> {
    let object = &original.object;
    let mut handles = Vec::with_capacity(bindings.all.len());
    let mut faults = Vec::new();
    for Binding { handle, descriptor, sizes, .. } in &bindings.all {
        let kernel = object.kernel_name(*descriptor);
        handles.push(handle_list::describe_as(
            handle,
            Some(kernel),
            HandleState::Bound,
            Some(*sizes),
        ));
        // A kernel that leaves the metadata is no longer looked up.
        if options.hide != Some(Hide::Kernels)
            && let Some(key) = handle.key
            && let Some(fault) = loader::kernel_not_found(object, object.kernel(key))
        {
            faults.push(fault);
        }
    }
    for handle in original.handles.iter().filter(|handle| !bindings.has(handle.address())) {
        let described = handle_list::describe(original, handle);
        if described.state == HandleState::Orphan {
            faults.push(orphan(handle));
        }
        handles.push(described);
    }
    let description = Description { handles, ..Description::default() };
    ObjectFacts { faults, ..ObjectFacts::new(object, description) }
}

pub(super) fn orphan(handle: &loader::Handle) -> Fault {
    let name = handle.symbol.quoted();
    fault!(HandleOrphan, "no kernel names handle {name}, so it stays unbound").about(handle)
}
