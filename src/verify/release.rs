//! What the ROCm release of `--rocm` cannot run.

use hashbrown::HashSet;

use super::choices::Choices;
use crate::abi::{Feature, Release};
use crate::analysis::requirements;
use crate::container::Place;
use crate::diagnostic::{Fault, Rule, Subject};
use crate::loader::Loaded;

fn refusal(rocm: Release, feature: Feature) -> Option<Fault> {
    Some(
        Fault::new(Rule::RocmRelease, rocm.refusal(feature)?)
            .about(Subject::Feature(feature.to_string())),
    )
}

pub(super) fn of_object(loaded: &Loaded, rocm: Release) -> Vec<Fault> {
    requirements::features(loaded).filter_map(|feature| refusal(rocm, feature)).collect()
}

/// Each once for a file. `picks` is what the expected GPUs need to get their entries.
pub(super) fn of_bundles(
    choices: &Choices,
    picks: Vec<(Place, Feature)>,
    rocm: Release,
) -> Vec<(Place, Fault)> {
    let compressions = choices
        .all
        .iter()
        .filter_map(|choice| Some((choice.place.file(), choice.compression?.feature())));
    let mut seen = HashSet::new();
    (compressions.chain(picks))
        .filter(|need| seen.insert(need.clone()))
        .filter_map(|(place, feature)| Some((place, refusal(rocm, feature)?)))
        .collect()
}
