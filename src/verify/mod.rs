//! Finds the faults of one file's bytes, and with `across_files` those that lie between files.
//!
//! Nothing here gives a fault its severity. That is the work of `policy/`.

mod against;
mod checks;
mod choices;
mod coverage;
mod enqueues;
mod findings;
mod handles;
mod host;
mod host_files;
mod installation;
mod instructions;
mod kernels;
mod launches;
mod member;
mod metadata;
mod names_for_others;
mod object;
mod object_result;
mod release;
mod targets;

pub(crate) use checks::{Checks, OpeningChecks};
pub(crate) use installation::{across_files, opening};
pub(crate) use instructions::RULES as INSTRUCTION_RULES;
pub(crate) use object_result::Demands;

use hashbrown::HashSet;

use crate::container::{self, Found, HashTime, Input, Needs};
use crate::diagnostic::{Error, ErrorKind, Result, Rule};
use crate::resources::context::Context;
use crate::tree::FileFacts;

/// Checks one file. With an `original`, the file must also be a faithful patch of that.
pub(crate) fn file(
    input: Input,
    original: Option<Input>,
    checks: &Checks,
    context: &Context,
) -> Result<FileFacts<Demands>> {
    let listed = original.map(|original| against::list(original, context));
    let originals = listed.as_ref().and_then(|listed| listed.as_ref().ok());
    let needs = Needs {
        registrations: checks.wants(Rule::HostSymbolMissing),
        all_bundles: !checks.expected.is_empty(),
        hashes: if checks.wants(Rule::BundleHash) { input.needs.hashes } else { HashTime::Never },
        installation: true,
    };
    let found =
        container::read(Input { needs, ..input }, context, |bytes, surroundings, allowance| {
            Ok(Some(object::check(
                bytes,
                surroundings,
                originals,
                checks,
                &context.threads,
                allowance,
            )))
        });

    // An original that was named stands for any file of a folder, and not for this one alone.
    let twin_has_code =
        original.is_some_and(|it| !it.is_named) && originals.is_some_and(|it| it.has_code);
    let found = match found {
        Err(Error { found_instead: Some(what), .. })
        | Ok(Found { without_code: Some(what), .. })
            if twin_has_code =>
        {
            return Ok(FileFacts::of_faults([against::lost(&what.to_string())]));
        }
        Ok(found) if found.without_code.is_some() => {
            return Ok(FileFacts::new(found).with_results(Vec::new()));
        }
        found => found?,
    };
    // A file without code needs no original, but only a readable one shows that it never had any.
    if let Some(Err(error)) = &listed
        && (found.has_code() || error.kind() == ErrorKind::OutOfMemory)
    {
        return Err(error.clone());
    }
    let mut facts = FileFacts::examined(found, |member, file| {
        member::examine(member, file, input.is_named, checks)
    });
    if let Some(originals) = originals {
        let present = HashSet::from_iter(facts.objects.iter().map(|object| &object.place));
        for place in originals.unpaired(&present) {
            facts.faults.push(facts.location_of_absent(place).with(against::missing_object()));
        }
    }
    let demands = facts.results.drain(..).map(|checked| checked.demands).collect();
    Ok(facts.with_results(demands))
}

/// The facts of a file that only the original's tree has. It fails as for a file without code if the
/// original has none either.
pub(crate) fn absent_file(original: Input, context: &Context) -> Result<FileFacts<Demands>> {
    let found = container::read(original.without_hashes(), context, |_, _, _| Ok(()))?;
    if !found.has_code() {
        return Err(Error::no_code_object("gone"));
    }
    Ok(FileFacts::of_faults([against::lost("gone")]))
}
