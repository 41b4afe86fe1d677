//! What a code object asks of a ROCm release.

use object::elf;

use crate::abi::{Descriptor, Feature, MAX_WAVE_SCRATCH, R_AMDGPU_ABS32};
use crate::code_object::metadata::Key;
use crate::code_object::relocation::Relocation;
use crate::diagnostic::Rule;
use crate::loader::Loaded;

pub(crate) fn features(loaded: &Loaded) -> impl Iterator<Item = Feature<'static>> + use<> {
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
            .map(Descriptor::wave_scratch)
            .any(|bytes| allowed.contains(&bytes))
            .then_some(Feature::LargeScratch),
        loaded.has(Rule::PrintfRepeated).then_some(Feature::RepeatedPrintf),
        loaded.has(Rule::VersionNoteHidden).then_some(Feature::HiddenVersionNote),
        tables().any(|table| !table.is_applied()).then_some(Feature::EmitRelocs),
        relocations.any(|relocation| relocation.kind == R_AMDGPU_ABS32).then_some(Feature::Abs32),
    ];
    features.into_iter().flatten()
}
