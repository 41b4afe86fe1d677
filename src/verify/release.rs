//! What an older ROCm cannot load. The releases are those in whose ROCr each feature first shows.

use object::elf;

use super::Findings;
use crate::abi::{R_AMDGPU_ABS32, Release};
use crate::code_object::CodeObject;
use crate::code_object::relocation::Relocation;
use crate::loader::Loaded;
use crate::rules::{Rule, fault};

pub(super) fn check(loaded: &Loaded, rocm: Option<Release>, findings: &mut Findings) {
    let Some(rocm) = rocm else { return };
    let object: &CodeObject = &loaded.object;
    let mut need = |first: Release, feature: &str| {
        if rocm < first {
            findings.add(fault!(
                RocmRelease,
                "ROCm {rocm} cannot load {feature}, and nor can any release before {first}"
            ));
        }
    };
    match object.version {
        4 => need(Release(4, 1), "code object version 4"),
        5 => need(Release(5, 2), "code object version 5"),
        // ROCr 6.2 knows the header already, but LLVM gives 6.3 as the first whole runtime.
        6 => need(Release(6, 3), "code object version 6"),
        _ => {}
    }
    if let Some(gpu) = object.target.gpu() {
        need(gpu.not_before, &format!("code for {}", gpu.name));
    }
    // A lower bound: the comgr of 5.2 is known to drop such a note.
    if loaded.has(Rule::PrintfRepeated) {
        need(Release(5, 3), "the kernels of a note that repeats a printf list");
    }
    let tables = || object.elf.sections.iter().filter(|section| section.kind == elf::SHT_RELA);
    if tables().any(|table| !table.is_applied()) {
        need(Release(6, 2), "the relocations of --emit-relocs");
    }
    if tables()
        .filter(|table| table.is_applied())
        .flat_map(Relocation::all)
        .any(|r| r.kind == R_AMDGPU_ABS32)
    {
        need(Release(6, 2), "an R_AMDGPU_ABS32 relocation");
    }
}
