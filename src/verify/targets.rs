//! Rules about which GPUs an object or a container has code for.

use hashbrown::HashMap;

use super::findings::Findings;
use crate::abi::{EF_AMDGPU_MACH_AMDGCN_FIRST, Setting, Target};
use crate::code_object::CodeObject;
use crate::container::Place;
use crate::diagnostic::{Fault, Subject, fault};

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

/// The targets within each container from which a runtime picks, in file order.
#[derive(Default)]
pub(super) struct Coverage {
    choices: Vec<Choice>,
    by_place: HashMap<Place, usize>,
}

#[derive(Default)]
struct Choice {
    place: Place,
    targets: Vec<Target>,
    /// One that has only bitcode or other vendors' code is not judged.
    has_object: bool,
}

impl Coverage {
    pub fn open(&mut self, place: Place) {
        self.choice(place);
    }

    /// `target` is `None` for an object that cannot be read.
    pub fn add(&mut self, choice: Place, target: Option<Target>) {
        let choice = self.choice(choice);
        choice.has_object = true;
        choice.targets.extend(target.filter(|target| !choice.targets.contains(target)));
    }

    fn choice(&mut self, place: Place) -> &mut Choice {
        let index = *self.by_place.entry(place).or_insert_with_key(|place| {
            self.choices.push(Choice { place: place.clone(), ..Choice::default() });
            self.choices.len() - 1
        });
        &mut self.choices[index]
    }

    pub fn gaps(self, expected: &[Target]) -> Vec<(Place, Fault)> {
        let mut gaps = Vec::new();
        for Choice { place, targets, .. } in self.choices.iter().filter(|choice| choice.has_object)
        {
            let is_missing = |&&device: &&Target| !targets.iter().any(|own| own.runs_on(device));
            for device in expected.iter().filter(is_missing) {
                let present = Vec::from_iter(targets.iter().map(Target::to_string)).join(", ");
                let present = if present.is_empty() { "nothing" } else { &present };
                let fault = fault!(
                    TargetMissing,
                    "there is no code that runs on {device}, only for {present}"
                );
                gaps.push((place.clone(), fault.about(Subject::Bundle)));
            }
        }
        gaps
    }
}
