//! Rules about which GPUs an object has code for.

use super::findings::Findings;
use crate::abi::{EF_AMDGPU_MACH_AMDGCN_FIRST, Setting, Target};
use crate::code_object::CodeObject;
use crate::diagnostic::fault;

/// `claim` is the target in the id of the object's entry.
pub(super) fn check(object: &CodeObject, claim: Option<Target>, findings: &mut Findings) {
    let own = object.target;
    if own.mach < EF_AMDGPU_MACH_AMDGCN_FIRST {
        findings.add(fault!(GpuMissing, "the GPU number is {:#04x}", own.mach));
    } else if own.gpu().is_none() {
        findings.add(fault!(GpuUnknown, "the GPU number {:#04x} is unknown", own.mach));
    }
    let Some(claim) = claim else { return };
    let is_loose =
        |claimed: Setting, needed: Setting| claimed == Setting::Any && needed != Setting::Any;
    if !own.runs_on(claim) {
        findings.add(fault!(
            EntryTarget,
            "the entry's id says {claim}, but its code object is for {own}"
        ));
    } else if object.version >= 4
        && (is_loose(claim.xnack, own.xnack) || is_loose(claim.sramecc, own.sramecc))
    {
        // Before version 4, ids had no features.
        findings.add(fault!(
            EntryTargetLoose,
            "the entry's id says {claim}, but its code object needs {own}"
        ));
    }
}
