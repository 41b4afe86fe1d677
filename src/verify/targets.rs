//! Rules about which GPUs an object has code for.

use super::choices::Choice;
use super::findings::Findings;
use crate::abi::{EF_AMDGPU_MACH_AMDGCN_FIRST, Release, Setting, Target};
use crate::bytes::name::Quoted;
use crate::code_object::CodeObject;
use crate::container::Label;
use crate::diagnostic::{Fault, fault};
use crate::loader::hip::Offer;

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

/// Each fault with the position of its object.
pub(super) fn unmatchable(bundle: &Choice, rocm: Option<Release>) -> Vec<(usize, Fault)> {
    let by_record = bundle.by_record();
    let fault = |&(label, offer): &(&Label, Offer)| {
        let Offer::Nothing(why) = offer else { return None };
        // A GPU that kdbind does not know has a name that it does not know.
        let member = by_record.get(&label.record).filter(|member| member.target.gpu().is_some())?;
        Some((
            member.position,
            fault!(EntryId, "HIP cannot match the id {}: {why}", Quoted(&label.id)),
        ))
    };
    bundle.menu(rocm).entries.iter().filter_map(fault).collect()
}
