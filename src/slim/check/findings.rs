//! `verify` must find nothing new for the GPUs that are kept.

use hashbrown::HashMap;

use super::refusal::differs;
use crate::abi::Target;
use crate::diagnostic::{Result, Rule, Subject};
use crate::slim::paths::path_of;
use crate::text::slash_path::last_name;
use crate::tree::gpu_names::gpu_in;
use crate::tree::{Location, PlacedFault, RunFacts};
use crate::verify::Demands;

/// How often each rule has found something. Messages name GPUs and places, and so may change.
pub(in crate::slim) struct Counts(HashMap<Rule, usize>);

impl Counts {
    /// It leaves out the files that an index names for GPUs that are not `kept`, unless the index itself is
    /// named for a kept one.
    pub fn of(facts: &RunFacts<Demands>, kept: &[Target]) -> Self {
        let is_kept = |mach| kept.iter().any(|it| it.mach == mach);
        let is_for_a_kept_gpu = |location: &Location| {
            let Location::Member(member) = location else { return false };
            let path = path_of(&facts.tree, &facts.tree[*member]);
            gpu_in(last_name(&path)).is_some_and(|gpu| is_kept(gpu.mach))
        };
        let mut counts = HashMap::new();
        for PlacedFault { fault, location } in &facts.faults {
            let is_of_other_gpu = matches!(fault.subject, Subject::IndexedFile { gpu: Some(mach), .. }
                if !is_kept(mach) && !is_for_a_kept_gpu(location));
            if !is_of_other_gpu {
                *counts.entry(fault.rule).or_default() += 1;
            }
        }
        Self(counts)
    }
}

/// The original is verified only if the result has any finding.
pub(in crate::slim) fn same_findings(
    new: &Counts,
    old: impl FnOnce() -> Result<Counts>,
) -> Result<()> {
    if new.0.is_empty() {
        return Ok(());
    }
    let old = old()?;
    match Rule::ALL.iter().find(|&rule| new.0.get(rule) > old.0.get(rule)) {
        Some(rule) => {
            Err(differs(format!("verify finds {} in it, and not in the original", rule.name())))
        }
        None => Ok(()),
    }
}
