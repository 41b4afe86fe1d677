//! Rules about which GPUs an object or a container has code for.

use super::Findings;
use crate::abi::{EF_AMDGPU_MACH_AMDGCN_FIRST, Setting, Target};
use crate::code_object::CodeObject;
use crate::rules::{Fault, fault};

/// `claim` is the target in the id of the object's entry.
pub(super) fn check(object: &CodeObject, claim: Option<Target>, findings: &mut Findings) {
    let own: Target = object.target;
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
    choices: Vec<(String, Vec<Target>)>,
    index: hashbrown::HashMap<String, usize>,
}

impl Coverage {
    pub fn add(&mut self, choice: String, target: Option<Target>) {
        let index: usize = *self.index.entry(choice).or_insert_with_key(|choice| {
            self.choices.push((choice.clone(), Vec::new()));
            self.choices.len() - 1
        });
        let targets: &mut Vec<Target> = &mut self.choices[index].1;
        if let Some(target) = target.filter(|target| !targets.contains(target)) {
            targets.push(target);
        }
    }

    pub fn gaps(self, expected: &[Target]) -> Vec<(String, Fault)> {
        let mut gaps: Vec<(String, Fault)> = Vec::new();
        for (path, targets) in self.choices {
            for &device in expected
                .iter()
                .filter(|&&device| !targets.iter().any(|target| target.runs_on(device)))
            {
                let present: Vec<String> = targets.iter().map(Target::to_string).collect();
                let present: String =
                    if present.is_empty() { "nothing".to_owned() } else { present.join(", ") };
                gaps.push((
                    path.clone(),
                    fault!(
                        TargetMissing,
                        "there is no code that runs on {device}, only for {present}"
                    ),
                ));
            }
        }
        gaps
    }
}
