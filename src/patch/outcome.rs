//! What a patch reports of one code object: its handles as they are afterwards, and what remains wrong.

use super::bindings::{Binding, Bindings};
use super::layout::Layout;
use super::options::{Hide, PatchOptions};
use crate::container::Place;
use crate::diagnostic::{Rule, fault};
use crate::loader::{self, Loaded};
use crate::report::{self, HandleState, Object, ObjectFacts, Remark};

pub(super) fn changed(
    original: &Loaded,
    bindings: &Bindings,
    layout: &Layout,
    place: &Place,
    options: &PatchOptions,
) -> ObjectFacts {
    let mut facts = unchanged(original, bindings, place, options);
    let dropped = original.faults.iter().filter(|fault| fault.rule == Rule::NoteDropped);
    facts.remarks.splice(..0, dropped.cloned().map(Remark::from));
    facts.object.changed = true;
    if layout.has_lost_comment {
        facts.object.removed_sections.push(".comment".to_owned());
    }
    facts
}

pub(super) fn unchanged(
    original: &Loaded,
    bindings: &Bindings,
    place: &Place,
    options: &PatchOptions,
) -> ObjectFacts {
    let object = &original.object;
    let mut handles = Vec::with_capacity(bindings.all.len());
    let mut remarks = Vec::new();
    for Binding { handle, descriptor, sizes, .. } in &bindings.all {
        let kernel = object.kernel_name(*descriptor);
        handles.push(report::Handle::with(handle, Some(kernel), HandleState::Bound, Some(*sizes)));
        // A kernel that leaves the metadata is no longer looked up.
        if options.hide != Some(Hide::Kernels)
            && let Some(key) = handle.key
            && let Some(fault) = loader::kernel_not_found(object, object.kernel(key))
        {
            remarks.push(fault.into());
        }
    }
    for handle in original.handles.iter().filter(|handle| !bindings.has(handle.address())) {
        let described = report::Handle::new(original, handle);
        if described.state == HandleState::Orphan {
            remarks.push(orphan(handle));
        }
        handles.push(described);
    }
    ObjectFacts {
        too_large_for: Vec::new(),
        object: Object { handles, ..Object::new(place, object) },
        remarks,
    }
}

pub(super) fn orphan(handle: &loader::Handle) -> Remark {
    let name = handle.symbol.quoted();
    fault!(HandleOrphan, "no kernel names handle {name}, so it stays unbound").about(handle).into()
}
