//! What a code object asks of a ROCm release.

use object::elf;

use crate::abi::{Feature, Isa, MAX_WAVE_SCRATCH, R_AMDGPU_ABS32, Setting, Target};
use crate::code_object::CodeObject;
use crate::code_object::elf::{Elf, Section};
use crate::code_object::metadata::Key;
use crate::code_object::relocation::Relocation;
use crate::diagnostic::Rule;
use crate::loader::Loaded;

pub(crate) fn features(loaded: &Loaded) -> impl Iterator<Item = Feature<'static>> + use<> {
    let object = &loaded.object;
    let kernels = &object.kernels;
    let has_dynamic_lds = kernels.iter().any(|kernel| kernel.entry.arguments.has_dynamic_lds_size);
    let lacks_wave_size = kernels.iter().any(|kernel| kernel.entry.number(Key::WaveSize).is_none());
    let has_static_relocations = rela_sections(&object.elf).any(|table| !table.is_applied());
    let features = [
        Some(Feature::Version(object.version)),
        object.target.gpu().map(|gpu| Feature::Gpu(gpu.name)),
        xnack_feature(object.target),
        has_dynamic_lds.then_some(Feature::DynamicLdsSize),
        lacks_wave_size.then_some(Feature::NoWaveSize),
        has_large_scratch(object).then_some(Feature::LargeScratch),
        loaded.has(Rule::PrintfRepeated).then_some(Feature::RepeatedPrintf),
        loaded.has(Rule::VersionNoteHidden).then_some(Feature::HiddenVersionNote),
        has_static_relocations.then_some(Feature::EmitRelocs),
        applies_abs32(&object.elf).then_some(Feature::Abs32),
    ];
    features.into_iter().flatten()
}

/// On some GPUs, not every release takes code that names a setting of XNACK.
fn xnack_feature(target: Target) -> Option<Feature<'static>> {
    let gpu = target.gpu()?;
    if gpu.isa == Isa::Gfx12_5 && target.xnack == Setting::On {
        return Some(Feature::XnackOnGfx125);
    }
    let is_old_apu = matches!(gpu.name, "gfx902" | "gfx909" | "gfx90c");
    (is_old_apu && target.xnack == Setting::On).then_some(Feature::XnackOnOldApu)
}

/// Whether a kernel needs more scratch than `MAX_WAVE_SCRATCH`, but no more than its GPU can have.
fn has_large_scratch(object: &CodeObject) -> bool {
    let Some(gpu) = object.target.gpu() else { return false };
    let large = MAX_WAVE_SCRATCH + 1..=gpu.most_wave_scratch();
    for &(_, id) in &object.descriptors {
        if let Some(descriptor) = object.descriptor(&object.symbols[id])
            && large.contains(&descriptor.wave_scratch())
        {
            return true;
        }
    }
    false
}

fn applies_abs32(elf: &Elf) -> bool {
    let applied = rela_sections(elf).filter(|table| table.is_applied());
    applied.flat_map(Relocation::all).any(|relocation| relocation.kind == R_AMDGPU_ABS32)
}

fn rela_sections<'e, 'a>(elf: &'e Elf<'a>) -> impl Iterator<Item = &'e Section<'a>> {
    elf.sections.iter().filter(|section| section.kind == elf::SHT_RELA)
}
