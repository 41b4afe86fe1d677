//! The checks of one code object.

use hashbrown::HashSet;

use super::checks::Checks;
use super::choices::Names;
use super::findings::Findings;
use super::{
    against, enqueues, handles, host, instructions, kernels, metadata, records, release, targets,
};
use crate::abi::Target;
use crate::analysis::pairing::Twins;
use crate::bytes::budget::Allowance;
use crate::container::{ObjectNames, Surroundings};
use crate::diagnostic::{Fault, Rule};
use crate::loader;
use crate::report::{Object, ObjectFacts};

/// An object's facts, and what can be judged only beside the other objects of its file.
#[derive(Default)]
pub(super) struct Checked {
    pub facts: ObjectFacts,
    /// It is `None` if the object cannot be read.
    pub target: Option<Target>,
    /// What the release cannot run. That counts only if an expected GPU would load the object.
    pub release_faults: Vec<Fault>,
    pub names: Option<Names>,
    pub names_for_others: Option<ObjectNames>,
}

pub(super) fn check(
    bytes: &[u8],
    surroundings: &Surroundings,
    originals: Option<&Twins>,
    checks: &Checks,
    allowance: &mut Allowance,
) -> Checked {
    let place = &surroundings.place;
    let loaded = match loader::load(bytes) {
        Ok(loaded) => loaded,
        Err(fault) => {
            let facts = ObjectFacts { object: Object::at(place), remarks: vec![fault.into()] };
            return Checked { facts, ..Checked::default() };
        }
    };
    let object = &loaded.object;
    let kernel_names = HashSet::from_iter(object.kernels.iter().map(|kernel| &*kernel.entry.name));

    let mut findings = Findings::new(checks);
    findings.extend(loaded.faults.iter().cloned());
    targets::check(object, surroundings.claim, &mut findings);
    metadata::check(object, &mut findings);
    if !loaded.has(Rule::SectionHeadersMissing) {
        kernels::check(&loaded, &kernel_names, &mut findings);
        handles::check(&loaded, &mut findings);
        // An original tells better than the names which kernel each handle has.
        if originals.is_none() {
            handles::check_names(&loaded, &mut findings);
        }
        enqueues::check(&loaded, &mut findings);
        instructions::check(object, &mut findings);
    }
    if let Some(originals) = originals {
        findings.extend(against::check(originals, &loaded, place, allowance));
    }

    let is_launched_by_name = surroundings.claim.is_some() && loaded.lists_its_kernels();
    let names = (is_launched_by_name && checks.wants(Rule::HostSymbolMissing))
        .then(|| host::names(object, &kernel_names, surroundings.registered.as_deref()));
    Checked {
        facts: ObjectFacts {
            object: Object::new(place, object),
            remarks: findings.finish(&loaded, allowance),
        },
        target: Some(object.target),
        release_faults: checks.rocm.map_or_else(Vec::new, |rocm| release::of_object(&loaded, rocm)),
        names,
        names_for_others: records::names_for_others(object, surroundings, checks),
    }
}
