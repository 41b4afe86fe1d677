//! Whether the code for each GPU has all that the host will ask it for.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashSet;
use memchr::memmem;

use super::choices::{Choice, Member, Names};
use crate::abi::Target;
use crate::bytes::name::Quoted;
use crate::code_object::CodeObject;
use crate::container::Registered;
use crate::diagnostic::{Fault, Subject, fault};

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

/// At most one more than are named.
fn missing<'r>(
    wanted: impl Iterator<Item = &'r Registered>,
    kernels: &HashSet<&[u8]>,
    has_variable: impl Fn(&[u8]) -> bool,
) -> Vec<Registered> {
    let has = |Registered { is_variable, name }: &Registered| match is_variable {
        true => has_variable(name),
        // A table of names does not tell a kernel from a variable of no size.
        false => {
            kernels.contains(&**name)
                || has_variable(name)
                || other_wave_size(name).is_some_and(|twin| kernels.contains(&*twin))
        }
    };
    wanted.filter(|one| !has(one)).take(MOST_NAMED + 1).cloned().collect()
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

/// One fault for each name, with the position of its object if only one lacks it.
pub(super) fn check(bundle: &Choice) -> Vec<(Option<usize>, Fault)> {
    let present = |member: &'_ Member| matches!(member.names, Some(Names::Present(_)));
    let is_host_known = !bundle.members.iter().any(present);
    let mut lacking: BTreeMap<(bool, Registered), Vec<&Member>> = BTreeMap::new();
    for (member, missing) in if is_host_known { by_host(bundle) } else { by_comparison(bundle) } {
        let is_many = missing.len() > MOST_NAMED;
        for one in missing.into_iter().take(if is_many { 1 } else { MOST_NAMED }) {
            lacking.entry((is_many, one)).or_default().push(member);
        }
    }
    let fault =
        |((is_many, Registered { is_variable, name }), members): ((bool, _), Vec<&Member>)| {
            let targets = Target::list(members.iter().map(|member| member.target.to_string()));
            let who = if is_host_known { "the host registers" } else { "another GPU's code has" };
            let noun = if is_variable { "variable" } else { "kernel" };
            let more =
                if is_many { format!(" and at least {MOST_NAMED} more") } else { String::new() };
            let fault = fault!(
                HostSymbolMissing,
                "{who} {noun} {}{more}, which the code for {targets} lacks",
                Quoted(&name)
            );
            let subject = if is_variable { Subject::Symbol(name) } else { Subject::Kernel(name) };
            ((members.len() == 1).then(|| members[0].position), fault.about(subject))
        };
    // Compilers drop a constant of a header that no device code uses, and the host registers it.
    lacking.retain(|(is_many, one), members| {
        *is_many
            || !one.is_variable
            || !is_internal(&one.name)
            || members.len() < bundle.members.len()
    });
    lacking.into_iter().map(fault).collect()
}

fn by_host(bundle: &Choice) -> Vec<(&Member, Vec<Registered>)> {
    let lacks = |member| match member {
        &Member { names: Some(Names::Missing(ref missing)), .. } => Some((member, missing.clone())),
        _ => None,
    };
    bundle.members.iter().filter_map(lacks).collect()
}

fn by_comparison(bundle: &Choice) -> Vec<(&Member, Vec<Registered>)> {
    // Two entries for one target are no two GPUs.
    let (mut all, mut by_target) = (BTreeSet::new(), BTreeMap::new());
    for member in &bundle.members {
        let Some(Names::Present(kernels)) = &member.names else { continue };
        all.extend(kernels);
        let (_, own) =
            by_target.entry(member.target.to_string()).or_insert((member, HashSet::new()));
        own.extend(kernels.iter().map(|kernel| &*kernel.name));
    }
    by_target
        .into_values()
        .map(|(member, own)| (member, missing(all.iter().copied(), &own, |_| false)))
        .collect()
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
