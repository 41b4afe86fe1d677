//! Whether the code for each GPU has all that the host will ask it for.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashSet;
use memchr::memmem;

use super::choices::{BundleFault, Candidate, Choice, Names};
use super::coverage::Coverage;
use crate::abi::Target;
use crate::bytes::name::Quoted;
use crate::code_object::CodeObject;
use crate::container::Registered;
use crate::diagnostic::{Subject, fault};

/// An object that lacks more gets one finding for all. This also keeps the work linear.
const MOST_NAMED: usize = 20;

pub(super) fn names(
    object: &CodeObject,
    kernels: &HashSet<&[u8]>,
    registered: Option<&[Registered]>,
) -> Names {
    let Some(registered) = registered else {
        // The runtime's own kernels, and blocks, are not the host's to launch.
        let is_block =
            |name: &[u8]| name.starts_with(b"__") && memmem::find(name, b"_block_invoke").is_some();
        let launchable = kernels
            .iter()
            .copied()
            .filter(|name| !name.starts_with(b"amdgcn.device.") && !is_block(name));
        return Names::Present(
            launchable.map(|name| Registered { is_variable: false, name: name.into() }).collect(),
        );
    };
    let has_variable = |name: &[u8]| {
        object.symbols.find(name).is_some_and(|id| object.symbols[id].is_registered())
    };
    Names::Missing(missing(registered.iter(), kernels, has_variable))
}

/// The wanted names that an object lacks. It stops at one more than `MOST_NAMED`.
fn missing<'r>(
    wanted: impl Iterator<Item = &'r Registered>,
    kernels: &HashSet<&[u8]>,
    has_variable: impl Fn(&[u8]) -> bool,
) -> Vec<Registered> {
    let mut missing = Vec::new();
    for registered in wanted {
        let name = &*registered.name;
        let is_kernel = !registered.is_variable && kernels.contains(name);
        // A table of names does not tell a kernel from a variable of no size.
        if is_kernel || has_variable(name) {
            continue;
        }
        if registered.is_variable || other_wave_size(name).is_none_or(|it| !kernels.contains(&*it))
        {
            missing.push(registered.clone());
        }
        if missing.len() > MOST_NAMED {
            break;
        }
    }
    missing
}

/// Whether a mangled name has an `L` after its namespaces.
fn is_internal(name: &[u8]) -> bool {
    let mut rest = name.strip_prefix(b"_ZN").or(name.strip_prefix(b"_Z")).unwrap_or_default();
    loop {
        let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let len = str::from_utf8(&rest[..digits]).ok().and_then(|len| len.parse::<usize>().ok());
        match len.and_then(|len| rest[digits..].get(len..)) {
            Some(after) => rest = after,
            None => return rest.starts_with(b"L"),
        }
    }
}

/// rocPRIM's host code has each kernel for both wave sizes, and launches only the GPU's own.
fn other_wave_size(kernel: &[u8]) -> Option<Vec<u8>> {
    const ARGUMENT: &[u8] = b"4arch9wavefront6targetE";
    let mut twin = kernel.to_vec();
    *twin.get_mut(memmem::rfind(kernel, ARGUMENT)? + ARGUMENT.len())? ^= 1;
    Some(twin)
}

/// A name that some of a bundle's objects lack.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Lack {
    /// The objects lack so many names that this one stands for all.
    is_first_of_many: bool,
    name: Registered,
}

/// What one object lacks.
struct Shortfall<'b> {
    candidate: &'b Candidate,
    missing: Vec<Registered>,
}

/// Gives one fault for each missing name. It is about an object if only that one lacks the name.
/// With `--expect-target`, a name counts only if an object that one of those GPUs would load lacks it.
pub(super) fn check(bundle: &Choice, coverage: &Coverage) -> Vec<BundleFault> {
    let is_host_known = !bundle
        .candidates
        .iter()
        .any(|candidate| matches!(candidate.names, Some(Names::Present(_))));
    let shortfalls = if is_host_known { by_host(bundle) } else { by_comparison(bundle) };
    let mut lacks: BTreeMap<Lack, Vec<&Candidate>> = BTreeMap::new();
    for Shortfall { candidate, missing } in shortfalls {
        let is_first_of_many = missing.len() > MOST_NAMED;
        for name in missing.into_iter().take(if is_first_of_many { 1 } else { MOST_NAMED }) {
            lacks.entry(Lack { is_first_of_many, name }).or_default().push(candidate);
        }
    }

    let owner = if is_host_known { "the host registers" } else { "another GPU's code has" };
    let mut faults = Vec::new();
    for (lack, candidates) in lacks {
        // Compilers drop a constant of a header that no device code uses, and the host still registers it.
        let is_dropped_constant = !lack.is_first_of_many
            && lack.name.is_variable
            && is_internal(&lack.name.name)
            && candidates.len() == bundle.candidates.len();
        let is_of_interest =
            candidates.iter().any(|candidate| coverage.is_of_interest(candidate.position));
        if is_of_interest && !is_dropped_constant {
            faults.push(describe(owner, lack, &candidates));
        }
    }
    faults
}

/// `owner` says who has the name that the candidates lack.
fn describe(owner: &str, lack: Lack, candidates: &[&Candidate]) -> BundleFault {
    let Registered { is_variable, name } = lack.name;
    let targets = Target::list(candidates.iter().map(|candidate| candidate.target.to_string()));
    let noun = if is_variable { "variable" } else { "kernel" };
    let more = if lack.is_first_of_many {
        format!(" and at least {MOST_NAMED} more")
    } else {
        String::new()
    };
    let fault = fault!(
        HostSymbolMissing,
        "{owner} {noun} {}{more}, which the code for {targets} lacks",
        Quoted(&name)
    );
    let subject = if is_variable { Subject::Symbol(name) } else { Subject::Kernel(name) };
    let object = if let [only] = candidates { Some(only.position) } else { None };
    BundleFault { object, fault: fault.about(subject) }
}

fn by_host(bundle: &Choice) -> Vec<Shortfall<'_>> {
    let mut shortfalls = Vec::new();
    for candidate in &bundle.candidates {
        if let Some(Names::Missing(missing)) = &candidate.names {
            shortfalls.push(Shortfall { candidate, missing: missing.clone() });
        }
    }
    shortfalls
}

/// Where the host cannot be read, each GPU should have the kernels that any other has.
fn by_comparison(bundle: &Choice) -> Vec<Shortfall<'_>> {
    struct Gpu<'b> {
        first_candidate: &'b Candidate,
        kernels: HashSet<&'b [u8]>,
    }
    let mut all = BTreeSet::new();
    // Two entries for one target are not two GPUs.
    let mut gpus = BTreeMap::new();
    for candidate in &bundle.candidates {
        let Some(Names::Present(kernels)) = &candidate.names else { continue };
        all.extend(kernels);
        let gpu = gpus
            .entry(candidate.target.to_string())
            .or_insert(Gpu { first_candidate: candidate, kernels: HashSet::new() });
        gpu.kernels.extend(kernels.iter().map(|kernel| &*kernel.name));
    }
    let mut shortfalls = Vec::new();
    for gpu in gpus.into_values() {
        let missing = missing(all.iter().copied(), &gpu.kernels, |_| false);
        shortfalls.push(Shortfall { candidate: gpu.first_candidate, missing });
    }
    shortfalls
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_mark_after_the_namespaces_makes_a_name_internal() {
        let names = ["_ZL1k", "_ZN2ns3gpuL1kIfEE", "_ZN2ns2LkE", "_Z2Lk", "Lk", "_ZN99L"];
        let internal = names.map(|name| super::is_internal(name.as_bytes()));
        assert_eq!(internal, [true, true, false, false, false, false]);
    }
}
