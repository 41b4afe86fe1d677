//! What an older ROCm cannot load.

use object::elf;

use super::findings::Findings;
use crate::abi::{Feature, R_AMDGPU_ABS32, Release};
use crate::code_object::relocation::Relocation;
use crate::diagnostic::{Rule, fault};
use crate::loader::Loaded;

pub(super) fn check(loaded: &Loaded, rocm: Option<Release>, findings: &mut Findings) {
    let Some(rocm) = rocm else { return };
    let object = &loaded.object;
    let tables = || object.elf.sections.iter().filter(|section| section.kind == elf::SHT_RELA);
    let mut relocations = tables().filter(|table| table.is_applied()).flat_map(Relocation::all);
    let features = [
        Some(Feature::Version(object.version)),
        object.target.gpu().map(|gpu| Feature::Gpu(gpu.name, gpu.not_before)),
        loaded.has(Rule::PrintfRepeated).then_some(Feature::RepeatedPrintf),
        tables().any(|table| !table.is_applied()).then_some(Feature::EmitRelocs),
        relocations.any(|relocation| relocation.kind == R_AMDGPU_ABS32).then_some(Feature::Abs32),
    ];
    for feature in features.into_iter().flatten().filter(|feature| rocm < feature.since()) {
        let first = feature.since();
        findings.add(fault!(
            RocmRelease,
            "ROCm {rocm} cannot load {feature}, and nor can any release before {first}"
        ));
    }
}
