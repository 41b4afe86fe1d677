//! Finds the faults of one file's bytes, and with `across_files` those that lie between files.
//!
//! Nothing here gives a fault its severity. That is the work of `policy/`.

mod against;
mod checks;
mod choices;
mod coverage;
mod enqueues;
mod expected;
mod findings;
mod handles;
mod host;
mod instructions;
mod kernels;
mod launches;
mod metadata;
mod object;
mod release;
mod targets;

pub(crate) use checks::Checks;
pub(crate) use expected::across_files;

use hashbrown::HashSet;

use choices::{Candidate, Choices};
use coverage::Coverage;
use object::Checked;

use crate::analysis::pairing::Twins;
use crate::bytes::context::Context;
use crate::container::{self, Fact, Found, Input, Item, Needs};
use crate::diagnostic::{Error, ErrorKind, Fault, Result, Rule, Unread};
use crate::report::FileFacts;

/// Checks one file. With an `original`, the file must also be a faithful patch of that.
pub(crate) fn file(
    input: Input,
    original: Option<Input>,
    checks: &Checks,
    context: &Context,
) -> Result<FileFacts> {
    let listed = original.map(|original| against::list(original, context));
    let originals = listed.as_ref().and_then(|listed| listed.as_ref().ok());
    let needs = Needs {
        registrations: checks.wants(Rule::HostSymbolMissing),
        all_bundles: !checks.expected.is_empty(),
        no_hashes: !checks.wants(Rule::BundleHash),
    };
    let found =
        container::read(Input { needs, ..input }, context, |bytes, surroundings, allowance| {
            Ok(object::check(bytes, surroundings, originals, checks, allowance))
        });

    // An original that was named stands for any file of a folder, and not for this one alone.
    let twin_has_code =
        original.is_some_and(|it| !it.is_named) && originals.is_some_and(|it| it.has_code);
    let found = match found {
        Err(Error { found_instead: Some(what), .. }) if twin_has_code => {
            return Ok(FileFacts::of_faults([against::lost(&what)]));
        }
        found => found?,
    };
    // A file without code needs no original, but only a readable one shows that it never had any.
    if let Some(Err(error)) = &listed
        && (found.has_code() || error.kind() == ErrorKind::OutOfMemory)
    {
        return Err(error.clone());
    }
    let mut file = FileCheck::new(found, input.is_named)?;
    file.check_choices(checks);
    if let Some(originals) = originals {
        file.check_nothing_is_lost(originals);
    }
    Ok(file.facts)
}

/// The facts of a file that only the original's tree has. It fails as for a file without code if the
/// original has none either.
pub(crate) fn absent_file(original: Input, context: &Context) -> Result<FileFacts> {
    let found = container::read(original.without_hashes(), context, |_, _, _| Ok(()))?;
    if !found.has_code() {
        return Err(Error::no_code_object("gone"));
    }
    Ok(FileFacts::of_faults([against::lost("gone")]))
}

/// Adds what only the objects of a file together show.
struct FileCheck {
    facts: FileFacts,
    choices: Choices,
    /// For each object, what the release cannot run.
    release_faults: Vec<Vec<Fault>>,
}

impl FileCheck {
    fn new(found: Found<Checked>, is_named: bool) -> Result<Self> {
        let has_code = found.has_code();
        let mut facts = FileFacts { skipped: found.skipped, has_code, ..FileFacts::default() };
        let mut choices = Choices::default();
        let mut release_faults = Vec::new();
        for item in found.items {
            match item {
                Item::Object(surroundings, checked) => {
                    let choice = choices.at(surroundings.choice);
                    match checked.target {
                        Some(target) => choice.candidates.push(Candidate {
                            position: facts.objects.len(),
                            record: surroundings.record,
                            target,
                            names: checked.names,
                        }),
                        None => choice.has_unread = true,
                    }
                    facts.is_checked |= checked.target.is_some();
                    facts.objects.push(checked.facts);
                    release_faults.push(checked.release_faults);
                }
                Item::Fact(place, fact) => {
                    facts.is_checked |= matches!(fact, Fact::Split(_));
                    facts.add_record_of(&place, &fact);
                    choices.note(place, fact);
                }
                Item::Fault(place, fault) => {
                    let may_hide_code = match fault.unread {
                        Some(Unread::DeviceCode | Unread::Package) => true,
                        // Trees are full of such files, and hardly any has device code.
                        Some(Unread::ForeignPackage) => is_named && place.is_whole_file(),
                        None => false,
                    };
                    if may_hide_code {
                        choices.at(place.clone()).has_unread = true;
                    }
                    facts.add_fault(place, fault);
                }
                Item::Failure(error) => return Err(error),
            }
        }
        Ok(Self { facts, choices, release_faults })
    }

    fn check_choices(&mut self, checks: &Checks) {
        let facts = &mut self.facts;
        let coverage = Coverage::new(&self.choices, checks);
        facts.is_checked |= coverage.has_spirv_pick;
        for (position, faults) in self.release_faults.drain(..).enumerate() {
            if coverage.is_of_interest(position) {
                facts.objects[position].remarks.extend(faults.into_iter().map(Into::into));
            }
        }
        for bundle in self.choices.all.iter().filter(|choice| choice.is_bundle()) {
            let mut faults = targets::unmatchable(bundle, checks.rocm);
            faults.extend(host::check(bundle, &coverage));
            for found in faults {
                match found.object {
                    Some(position) => facts.objects[position].remarks.push(found.fault.into()),
                    None => facts.add_fault(bundle.place.clone(), found.fault),
                }
            }
        }
        if let Some(rocm) = checks.rocm {
            release::check_bundles(&self.choices, coverage.needs, rocm, facts);
        }
        facts.records.extend(coverage.records);
    }

    fn check_nothing_is_lost(&mut self, originals: &Twins) {
        let present: HashSet<_> = self.facts.objects.iter().map(|it| &it.object.place).collect();
        let lost = Vec::from_iter(originals.unpaired(&present).into_iter().cloned());
        drop(present);
        for place in lost {
            self.facts.add_fault(place, against::missing_object());
        }
    }
}
