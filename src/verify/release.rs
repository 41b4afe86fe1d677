//! What the ROCm release of `--rocm` cannot run.

use hashbrown::HashSet;

use super::choices::Choices;
use crate::abi::{Feature, Release};
use crate::analysis::requirements;
use crate::diagnostic::{Fault, Rule, Subject};
use crate::loader::Loaded;

fn refusal(rocm: Release, feature: Feature<'static>) -> Option<Fault> {
    let fault = Fault::new(Rule::RocmRelease, rocm.refusal(feature)?);
    Some(fault.about(Subject::Feature(feature)).with_cure(cure(feature)))
}

fn cure(feature: Feature) -> &'static str {
    match feature {
        Feature::Gpu(_) => {
            "Take that GPU out of `--offload-arch`, or require another release. If it is there for \
             other releases, name this one's GPUs with `--expect-target`."
        }
        Feature::GenericOnGfx906 | Feature::SpirV => {
            "Add the GPU itself to `--offload-arch`, or require another release."
        }
        Feature::Version(_) | Feature::DynamicLdsSize | Feature::NoWaveSize => {
            "Build with that release's compiler or another `-mcode-object-version`, or require another release."
        }
        Feature::CompressedBundle(_) | Feature::ZstdInVersion1 => {
            "Build with that release's compiler or without `--offload-compress`, or require another release."
        }
        Feature::LargeScratch => {
            "Move the large array to global memory, or require another release."
        }
        Feature::RepeatedPrintf => "Link with `--lto-partitions=1`, or require another release.",
        Feature::HiddenVersionNote => {
            "Link with `--build-id=none`, or use a later code object version."
        }
        Feature::EmitRelocs => "Link without `--emit-relocs`, or require another release.",
        Feature::Abs32 => "Store the address in 64 bits, or require another release.",
        Feature::Kpack => {
            "Ship the library as it was before kpack split it, or require another release."
        }
        Feature::XnackOnOldApu => {
            "Build for the GPU without `:xnack+`, or require another release."
        }
        Feature::XnackOnGfx125 => Rule::RocmRelease.text().cure,
    }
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
