//! The checks of one code object.

use hashbrown::HashSet;

use super::checks::Checks;
use super::findings::Findings;
use super::object_result::{Checked, Demands};
use super::{
    against, enqueues, handles, host, instructions, kernels, launches, metadata, names_for_others,
    release, targets,
};
use crate::abi::Target;
use crate::analysis::pairing::Twins;
use crate::code_object::CodeObject;
use crate::container::Surroundings;
use crate::diagnostic::Rule;
use crate::loader;
use crate::resources::allowance::Allowance;
use crate::resources::threads::Threads;
use crate::text::name_set::NameHash;
use crate::tree::ObjectFacts;

/// The target in an object's header, if no expected GPU can run the object.
fn target_of_no_interest(bytes: &[u8], checks: &Checks) -> Option<Target> {
    const ABI_VERSION: usize = 8;
    const FLAGS: usize = 48;
    if !checks.skips_other_gpus {
        return None;
    }
    // Version 2 has its target in a note.
    let version = bytes.get(ABI_VERSION).filter(|&&abi| abi != 0)?.checked_add(2)?;
    let target =
        Target::from_flags(u32::from_le_bytes(*bytes.get(FLAGS..)?.first_chunk()?), version);
    let is_of_interest = checks.expected.iter().any(|&device| target.serves(device));
    (target.gpu().is_some() && !is_of_interest).then_some(target)
}

/// The machine's GPUs that lack the registers or LDS which the object's own GPU has for it.
fn too_large_for(object: &CodeObject, checks: &Checks) -> Vec<u8> {
    let Some(own) = object.target.gpu() else { return Vec::new() };
    let others =
        checks.real_gpus.iter().filter(|real| real.mach != own.mach && real.isa == own.isa);
    others.filter(|real| launches::outgrows(object, own, real)).map(|real| real.mach).collect()
}

pub(super) fn check(
    bytes: &[u8],
    surroundings: &Surroundings,
    originals: Option<&Twins>,
    checks: &Checks,
    threads: &Threads,
    allowance: &mut Allowance,
) -> ObjectFacts<Checked> {
    let place = &surroundings.place;
    let unchecked = Checked {
        record: surroundings.record,
        host_file: surroundings.host_file.clone(),
        ..Checked::default()
    };
    if let Some(target) = target_of_no_interest(bytes, checks) {
        let target = Some(target);
        return ObjectFacts { target, version: None, faults: Vec::new(), result: unchecked };
    }
    let loaded = match loader::load(bytes) {
        Ok(loaded) => loaded,
        Err(fault) => {
            return ObjectFacts {
                target: None,
                version: None,
                faults: vec![fault],
                result: unchecked,
            };
        }
    };
    let object = &loaded.object;
    let kernel_names = HashSet::from_iter(object.kernels.iter().map(|kernel| &*kernel.entry.name));

    let mut findings = Findings::new(checks);
    findings.extend(loaded.faults.iter().cloned());
    targets::check(object, surroundings.claim, &mut findings);
    metadata::check(object, &mut findings);
    let mut undecoded_kernels = 0;
    if !loaded.has(Rule::SectionHeadersMissing) {
        kernels::check(&loaded, &kernel_names, &mut findings);
        handles::check(&loaded, &mut findings);
        // An original tells better than the names which kernel each handle has.
        if originals.is_none() {
            handles::check_names(&loaded, &mut findings);
        }
        enqueues::check(&loaded, &mut findings);
        undecoded_kernels = instructions::check(&loaded, threads, &mut findings);
    }
    if let Some(originals) = originals {
        findings.extend(against::check(originals, &loaded, place, allowance));
    }

    let is_launched_by_name = surroundings.claim.is_some() && loaded.lists_its_kernels();
    let names = (is_launched_by_name && checks.wants(Rule::HostSymbolMissing))
        .then(|| host::names(object, &kernel_names, surroundings.registered.as_deref()));
    let table = surroundings.hip_table.as_ref().filter(|_| loaded.lists_its_kernels());
    let checked = Checked {
        has_kernel_of_table: table
            .map(|it| kernel_names.iter().any(|name| it.has(NameHash::of(name)))),
        release_faults: checks.rocm.map_or_else(Vec::new, |rocm| release::of_object(&loaded, rocm)),
        names,
        names_for_others: names_for_others::of_object(object, surroundings, checks),
        demands: Demands { too_large_for: too_large_for(object, checks), undecoded_kernels },
        ..unchecked
    };
    ObjectFacts { faults: findings.finish(&loaded, allowance), ..ObjectFacts::new(object, checked) }
}
