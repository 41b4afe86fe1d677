//! Rules about which GPUs an object has code for.

use std::cell::LazyCell;

use super::choices::Choice;
use super::findings::Findings;
use crate::abi::{EF_AMDGPU_MACH_AMDGCN_FIRST, Release, Setting, Target};
use crate::code_object::CodeObject;
use crate::diagnostic::fault;
use crate::loader::hip::Offer;
use crate::text::name::Quoted;
use crate::tree::{Location, PlacedFault};

/// `claim` is the target in the id of the object's entry.
pub(super) fn check(object: &CodeObject, claim: Option<Target>, findings: &mut Findings) {
    let own = object.target;
    if own.mach < EF_AMDGPU_MACH_AMDGCN_FIRST {
        findings.add(fault!(GpuMissing, "the GPU number is {:#04x}", own.mach));
    } else if own.gpu().is_none() {
        findings.add(fault!(GpuUnknown, "the GPU number {:#04x} is unknown", own.mach));
    }
    let Some(claim) = claim else { return };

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

/// Whether an id allows any setting of a feature although the code needs a particular one.
fn is_loose(claimed: Setting, needed: Setting) -> bool {
    claimed == Setting::Any && needed != Setting::Any
}

/// Returns the faults of the entries whose ids HIP can never match.
pub(super) fn unmatchable(bundle: &Choice, rocm: Option<Release>) -> Vec<PlacedFault> {
    let by_record = bundle.by_record();
    let mut faults = Vec::new();
    let is_of_use = LazyCell::new(|| may_match_any(bundle, rocm));
    for entry in bundle.table(rocm).entries {
        // If kdbind does not know the GPU, it cannot tell whether the id names it correctly.
        if let Offer::Nothing(why) = entry.offer
            && let Some(candidate) = by_record.get(&entry.label.record)
            && candidate.target.gpu().is_some()
        {
            let fault =
                fault!(EntryId, "HIP cannot match the id {}: {why}", Quoted(&entry.label.id));
            let fault = if *is_of_use { fault.unproven() } else { fault };
            faults.push(Location::Object(candidate.id).with(fault));
        }
    }
    faults
}

/// Whether HIP may match some entry. Unless a release is named, that of any release will do.
fn may_match_any(bundle: &Choice, rocm: Option<Release>) -> bool {
    // These read ids and tables that later ones do not.
    const OLDER: [Release; 2] = [Release(5, 7), Release(6, 3)];
    let older = OLDER.into_iter().filter(|_| rocm.is_none()).map(Some);
    let mut entries = older.chain([rocm]).flat_map(|release| bundle.table(release).entries);
    entries.any(|entry| matches!(entry.offer, Offer::Gpu(_) | Offer::SpirV))
        || bundle.candidates.iter().any(|candidate| candidate.target.gpu().is_none())
}
