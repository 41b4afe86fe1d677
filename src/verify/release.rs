//! What the ROCm release of `--rocm` cannot run.

use std::collections::BTreeSet;

use object::elf;

use super::choices::Choices;
use super::launches::wave_scratch;
use crate::abi::{Feature, MAX_WAVE_SCRATCH, R_AMDGPU_ABS32, Release};
use crate::code_object::metadata::Key;
use crate::code_object::relocation::Relocation;
use crate::container::{Compression, Place};
use crate::diagnostic::{Fault, Rule, Subject};
use crate::loader::Loaded;

fn refusal(rocm: Release, feature: Feature) -> Option<Fault> {
    Some(
        Fault::new(Rule::RocmRelease, rocm.refusal(feature)?)
            .about(Subject::Feature(feature.to_string())),
    )
}

pub(super) fn of_object(loaded: &Loaded, rocm: Release) -> Vec<Fault> {
    let object = &loaded.object;
    let tables = || object.elf.sections.iter().filter(|section| section.kind == elf::SHT_RELA);
    let mut relocations = tables().filter(|table| table.is_applied()).flat_map(Relocation::all);
    let descriptors =
        object.descriptors.iter().filter_map(|&(_, id)| object.descriptor(&object.symbols[id]));
    let allowed =
        MAX_WAVE_SCRATCH + 1..=object.target.gpu().map_or(0, |gpu| gpu.most_wave_scratch());
    let features = [
        Some(Feature::Version(object.version)),
        object.target.gpu().map(|gpu| Feature::Gpu(gpu.name)),
        (object.kernels.iter().any(|kernel| kernel.entry.arguments.has_dynamic_lds_size))
            .then_some(Feature::DynamicLdsSize),
        (object.kernels.iter().any(|kernel| kernel.entry.number(Key::WaveSize).is_none()))
            .then_some(Feature::NoWaveSize),
        descriptors
            .map(wave_scratch)
            .any(|bytes| allowed.contains(&bytes))
            .then_some(Feature::LargeScratch),
        loaded.has(Rule::PrintfRepeated).then_some(Feature::RepeatedPrintf),
        loaded.has(Rule::VersionNoteHidden).then_some(Feature::HiddenVersionNote),
        tables().any(|table| !table.is_applied()).then_some(Feature::EmitRelocs),
        relocations.any(|relocation| relocation.kind == R_AMDGPU_ABS32).then_some(Feature::Abs32),
    ];
    features.into_iter().flatten().filter_map(|feature| refusal(rocm, feature)).collect()
}

/// Each once for a file. `picks` is what the expected GPUs need to get their entries.
pub(super) fn of_bundles(
    choices: &Choices,
    picks: Vec<(Place, Feature)>,
    rocm: Release,
) -> Vec<(Place, Fault)> {
    let compressions = choices.all.iter().filter_map(|choice| {
        let feature = match choice.compression? {
            Compression { version: 1, is_zstd: true } => Feature::ZstdInVersion1,
            Compression { version, .. } => Feature::CompressedBundle(version),
        };
        Some((choice.place.file(), feature))
    });
    let mut seen = BTreeSet::new();
    (compressions.chain(picks))
        .filter(|(place, feature)| seen.insert((place.to_string(), *feature)))
        .filter_map(|(place, feature)| Some((place, refusal(rocm, feature)?)))
        .collect()
}
