//! Turns what the view and the loader model show into findings.
//!
//! The policy on false alarms: an error needs a basis, which the catalog names. That is a run on the
//! real runtime, the place in its source that fails, or damage to the file's structure. What only
//! looks wrong, or ships and works, is a warning at most. What works, but a team may forbid, is off
//! until asked for.

mod against;
mod choices;
mod coverage;
mod enqueues;
mod findings;
mod handles;
mod host;
mod instructions;
mod kernels;
mod launches;
mod metadata;
mod options;
mod release;
mod spread;
mod targets;

pub use options::VerifyOptions;
pub(crate) use options::rule_or_warnings;
pub(crate) use spread::Spread;

use hashbrown::HashSet;

use choices::{Choices, Member, Names};
use coverage::Coverage;
use findings::Findings;
use options::Policy;

use crate::abi::Target;
use crate::analysis::pairing::Twins;
use crate::bytes::budget::Allowance;
use crate::bytes::context::Context;
use crate::container::{self, Found, Input, Item, Needs, Place, Remarks, Site};
use crate::diagnostic::{Blocks, Fault, Result, Rule, Severity, Subject};
use crate::loader;
use crate::report::{Object, Report};

/// Options that have been checked, ready for any number of files.
pub(crate) struct Verifier {
    policy: Policy,
}

/// An object, and what can be judged only beside the others of its file.
#[derive(Default)]
struct Checked {
    object: Object,
    /// `None` if it cannot be read.
    target: Option<Target>,
    /// They count only if an expected GPU would load the object.
    refusals: Vec<Fault>,
    names: Option<Names>,
}

impl Verifier {
    pub fn new(options: &VerifyOptions) -> Result<Self> {
        Ok(Self { policy: Policy::new(options)? })
    }

    /// A file that is all there is to judge.
    pub fn alone(
        &self,
        input: Input,
        original: Option<Input>,
        context: &Context,
    ) -> Result<Report> {
        let (mut report, spread) = self.file(input, original, context)?;
        report.objects.extend(self.spread(&spread).objects);
        Ok(report)
    }

    pub fn file(
        &self,
        input: Input,
        original: Option<Input>,
        context: &Context,
    ) -> Result<(Report, Spread)> {
        let listed = original.map(|input| against::list(input, context));
        let originals = listed.as_ref().and_then(|listed| listed.as_ref().ok());
        let needs = Needs {
            registrations: self.policy.is_on(Rule::HostSymbolMissing),
            all_bundles: !self.policy.expected.is_empty(),
            no_hashes: !self.policy.is_on(Rule::BundleHash),
        };
        let found = container::read(Input { needs, ..input }, context, |bytes, site, allowance| {
            Ok(self.object(bytes, site, originals, allowance))
        });
        // An original that was named stands for any file of a walk, and not for this one alone.
        let is_twin = original.is_some_and(|original| !original.is_named);
        let found = match found {
            Err(error) if is_twin && originals.is_some_and(|twins| twins.has_code) => {
                return Ok((
                    self.of_whole_file([against::lost(&error.instead)]),
                    Spread::default(),
                ));
            }
            found => found?,
        };
        if let Some(Err(error)) = listed.as_ref().filter(|_| found.has_code()) {
            return Err(error.clone());
        }
        self.together(found, originals, input.path)
    }

    /// Adds what only the objects of a file together show.
    fn together(
        &self,
        found: Found<Checked>,
        originals: Option<&Twins>,
        path: &[u8],
    ) -> Result<(Report, Spread)> {
        let (mut objects, mut choices, mut present) =
            (Vec::new(), Choices::default(), HashSet::new());
        let (mut of_objects, mut of_containers) = (Vec::new(), Vec::new());
        for item in found.items {
            match item {
                Item::Object(site, Checked { object, target, refusals, names }) => {
                    let (choice, position, record) =
                        (choices.at(site.choice), objects.len(), site.record);
                    choice.has_unread |= target.is_none();
                    choice.members.extend(target.map(|target| Member {
                        position,
                        record,
                        target,
                        names,
                    }));
                    of_objects.extend(refusals.into_iter().map(|fault| (position, fault)));
                    present.extend(originals.map(|_| site.place));
                    objects.push(object);
                }
                Item::Fact(place, fact) => choices.note(place, fact),
                Item::Fault(place, fault) => {
                    if self.would_hide_a_gap(&place, &fault) {
                        choices.at(place.clone()).has_unread = true;
                    }
                    of_containers.push((place, fault));
                }
                Item::Failure(error) => return Err(error),
            }
        }

        let Policy { rocm, ref expected, .. } = self.policy;
        let Coverage { gaps, spread, taken, features } =
            Coverage::new(&choices, &self.policy, path);
        of_objects.retain(|(position, _)| expected.is_empty() || taken.contains(position));
        for bundle in choices.all.iter().filter(|choice| choice.is_bundle()) {
            of_objects.extend(targets::unmatchable(bundle, rocm));
            for (position, fault) in host::check(bundle) {
                match position {
                    Some(position) => of_objects.push((position, fault)),
                    None => of_containers.push((bundle.place.clone(), fault)),
                }
            }
        }
        for (position, fault) in of_objects {
            objects[position].findings.extend(self.policy.finding(fault));
        }
        of_containers.extend(gaps);
        of_containers.extend(
            rocm.map(|rocm| release::of_bundles(&choices, features, rocm)).unwrap_or_default(),
        );
        of_containers.extend(originals.iter().flat_map(|twins| against::missing(twins, &present)));
        self.add_containers(&mut objects, of_containers);
        Ok((Report::new(objects, Remarks { skipped: found.skipped, warnings: Vec::new() }), spread))
    }

    /// What is wrong with the files of one PATH together.
    pub fn spread(&self, spread: &Spread) -> Report {
        self.of_whole_file(spread.gaps(&self.policy.expected))
    }

    /// The report of a file that only the original's tree has, unless that has no code either.
    pub fn absent(&self, original: Input, context: &Context) -> Option<Report> {
        let found = container::read(original.without_hashes(), context, |_, _, _| Ok(())).ok()?;
        found.has_code().then(|| self.of_whole_file([against::lost("gone")]))
    }

    /// Whether the fault has kept device code from being read, and yet does not fail the file.
    fn would_hide_a_gap(&self, place: &Place, fault: &Fault) -> bool {
        let is_foreign_format = matches!(fault.subject, Subject::Feature(_));
        let may_be_code =
            fault.subject == Subject::Bundle || (place.is_whole_file() && !is_foreign_format);
        let is_unread = (fault.blocks != Blocks::Nothing && fault.rule != Rule::BundleHash)
            || (fault.rule == Rule::CodeUnread && may_be_code);
        is_unread && self.policy.severity(fault) != Some(Severity::Error)
    }

    pub fn of_whole_file(&self, faults: impl IntoIterator<Item = Fault>) -> Report {
        let mut report = Report::default();
        self.add_containers(
            &mut report.objects,
            faults.into_iter().map(|fault| (Place::default(), fault)),
        );
        report
    }

    fn add_containers(
        &self,
        objects: &mut Vec<Object>,
        faults: impl IntoIterator<Item = (Place, Fault)>,
    ) {
        for (place, fault) in faults {
            let Some(finding) = self.policy.finding(fault) else { continue };
            let container = Object::at(&place);
            match objects.last_mut().filter(|last| last.path == container.path) {
                Some(last) => last.findings.push(finding),
                None => objects.push(Object { findings: vec![finding], ..container }),
            }
        }
    }

    fn object(
        &self,
        bytes: &[u8],
        site: &Site,
        originals: Option<&Twins>,
        allowance: &Allowance,
    ) -> Checked {
        let mut findings = Findings::new(&self.policy);
        let loaded = match loader::load(bytes) {
            Ok(loaded) => loaded,
            Err(fault) => {
                let findings = Vec::from_iter(self.policy.finding(fault));
                return Checked {
                    object: Object { findings, ..Object::at(&site.place) },
                    ..Checked::default()
                };
            }
        };
        let object = &loaded.object;
        let kernels = HashSet::from_iter(object.kernels.iter().map(|kernel| &*kernel.entry.name));
        findings.extend(loaded.faults.iter().cloned());
        targets::check(object, site.claim, &mut findings);
        metadata::check(object, &mut findings);
        if !loaded.has(Rule::SectionHeadersMissing) {
            kernels::check(&loaded, &kernels, &mut findings);
            handles::check(&loaded, &mut findings);
            // An original tells better than the names which kernel each handle has.
            if originals.is_none() {
                handles::check_names(&loaded, &mut findings);
            }
            enqueues::check(&loaded, &mut findings);
            instructions::check(object, &mut findings);
        }
        let is_launched_by_name = site.claim.is_some() && loaded.lists_its_kernels();
        let names = (is_launched_by_name && findings.wants(Rule::HostSymbolMissing))
            .then(|| host::names(object, &kernels, site.registered.as_deref()));
        if let Some(originals) = originals {
            findings.extend(against::check(originals, &loaded, &site.place, allowance));
        }
        let findings = findings.finish(&loaded, allowance);
        Checked {
            object: Object { findings, ..Object::new(&site.place, object) },
            target: Some(object.target),
            refusals: self
                .policy
                .rocm
                .map_or_else(Vec::new, |rocm| release::of_object(&loaded, rocm)),
            names,
        }
    }
}
