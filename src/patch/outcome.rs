//! What a patch reports of one code object: its handles as they are afterwards, and warnings.

use super::bindings::{Binding, Bindings};
use super::options::{Hide, PatchOptions};
use crate::container::Place;
use crate::diagnostic::{Fault, Rule, Severity, fault};
use crate::loader::{self, Loaded};
use crate::report::{self, Finding, HandleState, Object};

pub(super) fn changed(
    original: &Loaded,
    bindings: &Bindings,
    place: &Place,
    options: &PatchOptions,
) -> Object {
    let mut outcome = unchanged(original, bindings, place, options);
    let dropped = original.faults.iter().filter(|fault| fault.rule == Rule::NoteDropped);
    outcome.findings.splice(..0, dropped.cloned().map(warning));
    Object { changed: true, ..outcome }
}

pub(super) fn unchanged(
    original: &Loaded,
    bindings: &Bindings,
    place: &Place,
    options: &PatchOptions,
) -> Object {
    let object = &original.object;
    let (mut handles, mut findings) = (Vec::with_capacity(bindings.all.len()), Vec::new());
    for Binding { handle, descriptor, sizes, .. } in &bindings.all {
        let kernel = object.kernel_name(*descriptor);
        handles.push(report::Handle::with(handle, Some(kernel), HandleState::Bound, Some(*sizes)));
        let listed = handle.key.filter(|_| options.hide != Some(Hide::Kernels));
        let lost = listed.and_then(|key| loader::kernel_not_found(object, object.kernel(key)));
        findings.extend(lost.map(warning));
    }
    for handle in original.handles.iter().filter(|handle| !bindings.has(handle.address())) {
        let described = report::Handle::new(original, handle);
        if described.state == HandleState::Orphan {
            let name = handle.symbol.quoted();
            let fault = fault!(HandleOrphan, "no kernel names handle {name}, so it stays unbound");
            findings.push(warning(fault.about(handle)));
        }
        handles.push(described);
    }
    Object { handles, findings, ..Object::new(place, object) }
}

pub(super) fn warning(fault: Fault) -> Finding {
    Finding::new(fault, Severity::Warning)
}
