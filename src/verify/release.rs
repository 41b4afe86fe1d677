//! What the ROCm release of `--rocm` cannot run.

use hashbrown::HashSet;

use super::choices::Choices;
use crate::abi::{Feature, Release};
use crate::analysis::requirements;
use crate::container::Place;
use crate::diagnostic::{Fault, Rule, Subject};
use crate::loader::Loaded;
use crate::report::FileFacts;

/// Something that the bundles of a file ask of a release.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Need {
    pub file: Place,
    pub feature: Feature<'static>,
}

fn refusal(rocm: Release, feature: Feature) -> Option<Fault> {
    let fault = Fault::new(Rule::RocmRelease, rocm.refusal(feature)?);
    Some(fault.about(Subject::Feature(feature.to_string())))
}

pub(super) fn of_object(loaded: &Loaded, rocm: Release) -> Vec<Fault> {
    requirements::features(loaded).filter_map(|feature| refusal(rocm, feature)).collect()
}

/// Adds each fault once for a file. `of_picks` is what the expected GPUs need to get their entries.
pub(super) fn check_bundles(
    choices: &Choices,
    of_picks: Vec<Need>,
    rocm: Release,
    facts: &mut FileFacts,
) {
    let mut needs = Vec::new();
    for choice in &choices.all {
        if let Some(compression) = choice.compression {
            needs.push(Need { file: choice.place.file(), feature: compression.feature() });
        }
        if choice.is_split {
            needs.push(Need { file: choice.place.file(), feature: Feature::Kpack });
        }
    }
    needs.extend(of_picks);

    let mut seen = HashSet::new();
    for need in needs {
        if let Some(fault) = refusal(rocm, need.feature)
            && seen.insert(need.clone())
        {
            facts.add_fault(need.file, fault);
        }
    }
}
