//! Whether the code for each GPU has all that the host will ask it for.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashSet;
use memchr::memmem;

use super::choices::{Candidate, Choice};
use super::coverage::Coverage;
use super::object_result::Names;
use crate::abi::Target;
use crate::code_object::CodeObject;
use crate::container::Registered;
use crate::diagnostic::{Subject, fault};
use crate::text::name::Quoted;
use crate::tree::{Location, ObjectId, PlacedFault};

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
    Names::Missing(missing(registered.iter(), |name| kernels.contains(name), has_variable))
}

/// The wanted names that an object lacks. It stops at one more than `MOST_NAMED`.
pub(super) fn missing<'r>(
    wanted: impl Iterator<Item = &'r Registered>,
    has_kernel: impl Fn(&[u8]) -> bool,
    has_variable: impl Fn(&[u8]) -> bool,
) -> Vec<Registered> {
    let mut missing = Vec::new();
    for registered in wanted {
        let name = &*registered.name;
        let is_kernel = !registered.is_variable && has_kernel(name);
        // A table of names does not tell a kernel from a variable of no size.
        if is_kernel || has_variable(name) {
            continue;
        }
        if registered.is_variable || other_wave_size(name).is_none_or(|it| !has_kernel(&it)) {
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
pub(super) struct Shortfall {
    pub target: String,
    /// The object, if it is in the file of the host.
    pub object: Option<ObjectId>,
    /// An expected GPU would load the object, or none is expected.
    pub is_of_interest: bool,
    pub missing: Vec<Registered>,
}

impl Shortfall {
    fn new(candidate: &Candidate, missing: Vec<Registered>, coverage: &Coverage) -> Self {
        let is_of_interest = coverage.is_of_interest(candidate.id);
        Self {
            target: candidate.target.to_string(),
            object: Some(candidate.id),
            is_of_interest,
            missing,
        }
    }
}

/// Who has the names that an object lacks.
#[derive(Clone, Copy)]
pub(super) enum Owner {
    Host,
    AnotherGpu,
}

pub(super) fn check(bundle: &Choice, coverage: &Coverage) -> Vec<PlacedFault> {
    let mut shortfalls = Vec::new();
    let mut all_kernels = BTreeSet::new();
    for candidate in &bundle.candidates {
        match candidate.names {
            Some(Names::Missing(missing)) => {
                shortfalls.push(Shortfall::new(candidate, missing.clone(), coverage))
            }
            Some(Names::Present(kernels)) => all_kernels.extend(kernels),
            None => {}
        }
    }
    if all_kernels.is_empty() {
        return faults_of(shortfalls, Owner::Host, &bundle.location);
    }
    // Where the host cannot be read, each GPU should have the kernels that any other has.
    faults_of(of_each_gpu(bundle, &all_kernels, coverage), Owner::AnotherGpu, &bundle.location)
}

/// Holds the images of a host file to the kernels in its table for OpenMP.
pub(super) fn check_openmp(
    images: &Choice,
    kernels: &[Registered],
    coverage: &Coverage,
) -> Vec<PlacedFault> {
    faults_of(
        of_each_gpu(images, &kernels.iter().collect(), coverage),
        Owner::Host,
        &images.location,
    )
}

/// Which of the wanted kernels each GPU lacks. Two objects for one target are not two GPUs.
fn of_each_gpu(
    choice: &Choice,
    wanted: &BTreeSet<&Registered>,
    coverage: &Coverage,
) -> Vec<Shortfall> {
    struct Gpu<'c> {
        first: &'c Candidate<'c>,
        kernels: HashSet<&'c [u8]>,
    }
    let mut gpus = BTreeMap::new();
    for candidate in &choice.candidates {
        let Some(Names::Present(kernels)) = candidate.names else { continue };
        let new = Gpu { first: candidate, kernels: HashSet::new() };
        let gpu = gpus.entry(candidate.target.to_string()).or_insert(new);
        gpu.kernels.extend(kernels.iter().map(|kernel| &*kernel.name));
    }
    let mut shortfalls = Vec::new();
    for gpu in gpus.into_values() {
        let missing = missing(wanted.iter().copied(), |name| gpu.kernels.contains(name), |_| false);
        shortfalls.push(Shortfall::new(gpu.first, missing, coverage));
    }
    shortfalls
}

/// Gives one fault for each missing name, from the shortfalls of all objects of one bundle. It is about
/// an object if only that one lacks the name. A name that no object of interest lacks is no fault.
pub(super) fn faults_of(
    shortfalls: Vec<Shortfall>,
    owner: Owner,
    bundle: &Location,
) -> Vec<PlacedFault> {
    let mut lacks: BTreeMap<Lack, Vec<&Shortfall>> = BTreeMap::new();
    for shortfall in &shortfalls {
        let is_first_of_many = shortfall.missing.len() > MOST_NAMED;
        for name in shortfall.missing.iter().take(if is_first_of_many { 1 } else { MOST_NAMED }) {
            lacks.entry(Lack { is_first_of_many, name: name.clone() }).or_default().push(shortfall);
        }
    }
    let mut faults = Vec::new();
    for (lack, lacking) in lacks {
        // Compilers drop a constant of a header that no device code uses, and the host still registers it.
        let is_dropped_constant = !lack.is_first_of_many
            && lack.name.is_variable
            && is_internal(&lack.name.name)
            && lacking.len() == shortfalls.len();
        if !is_dropped_constant && lacking.iter().any(|it| it.is_of_interest) {
            faults.push(describe(owner, lack, &lacking, bundle));
        }
    }
    faults
}

fn describe(owner: Owner, lack: Lack, lacking: &[&Shortfall], bundle: &Location) -> PlacedFault {
    let Registered { is_variable, name } = lack.name;
    let owner = match owner {
        Owner::Host => "the host registers",
        Owner::AnotherGpu => "another GPU's code has",
    };
    let targets = Target::list(lacking.iter().map(|it| it.target.clone()));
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
    let object = if let [only] = lacking { only.object } else { None };
    object.map_or_else(|| bundle.clone(), Location::Object).with(fault.about(subject))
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
