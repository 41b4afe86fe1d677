//! What the ROCm release of `--rocm` cannot run.

use hashbrown::HashSet;

use super::choices::Choices;
use crate::abi::{Feature, Release};
use crate::analysis::requirements;
use crate::diagnostic::{Fault, Rule, Subject};
use crate::loader::Loaded;

fn refusal(rocm: Release, feature: Feature<'static>) -> Option<Fault> {
    let fault = Fault::new(Rule::RocmRelease, rocm.refusal(feature)?);
    Some(fault.about(Subject::Feature(feature)))
}

pub(super) fn of_object(loaded: &Loaded, rocm: Release) -> Vec<Fault> {
    requirements::features(loaded).filter_map(|feature| refusal(rocm, feature)).collect()
}

/// Gives each fault of a member once. `of_picks` is what the expected GPUs need to get their entries.
pub(super) fn of_bundles(
    choices: &Choices,
    of_picks: &[Feature<'static>],
    rocm: Release,
) -> Vec<Fault> {
    let mut needs = Vec::new();
    for choice in &choices.all {
        needs.extend(choice.compression.map(|compression| compression.feature()));
        needs.extend(choice.is_split.then_some(Feature::Kpack));
    }
    needs.extend(of_picks);

    let mut seen = HashSet::new();
    needs.retain(|&feature| seen.insert(feature));
    needs.into_iter().filter_map(|feature| refusal(rocm, feature)).collect()
}
