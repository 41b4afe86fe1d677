//! Turns what the view and the loader model show into findings.
//!
//! The policy on false alarms: an error is something that makes the runtime fail or misbehave, and
//! code that works gets none. What only may go wrong is a warning. What is odd but harmless, and
//! common in shipping code, is off until asked for.

mod against;
mod coverage;
mod enqueues;
mod findings;
mod handles;
mod kernels;
mod metadata;
mod options;
mod release;
mod targets;

pub(crate) use coverage::Spread;
pub use options::VerifyOptions;

use hashbrown::HashSet;

use coverage::Coverage;
use findings::Findings;
use options::Policy;

use crate::abi::Target;
use crate::analysis::pairing::Twins;
use crate::analysis::source_lines::SourceLines;
use crate::bytes::budget::Allowance;
use crate::bytes::context::Context;
use crate::container::{self, Input, Item, Place, Remarks, Site};
use crate::diagnostic::{Blocks, Fault, Result, Rule, Severity, Subject};
use crate::loader;
use crate::report::{Object, Report};

/// Options that have been checked, ready for any number of files.
pub(crate) struct Verifier {
    policy: Policy,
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
        let found = container::read(input, context, |bytes, site, allowance| {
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
        let mut objects = Vec::with_capacity(found.items.len());
        let (mut coverage, mut present) = (Coverage::default(), HashSet::new());
        let mut of_containers = Vec::new();
        for item in found.items {
            match item {
                Item::Object(Site { place, choice, .. }, (object, target)) => {
                    coverage.add(choice, target);
                    present.insert(place);
                    objects.push(object);
                }
                Item::Fact(place, fact) => coverage.note(place, fact),
                Item::Fault(place, fault) => {
                    if self.would_hide_a_gap(&fault) {
                        coverage.add(place.clone(), None);
                    }
                    of_containers.push((place, fault));
                }
                Item::Failure(error) => return Err(error),
            }
        }
        let (gaps, spread) = coverage.gaps(&self.policy.expected);
        of_containers.extend(gaps);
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
        let found = container::read(original, context, |_, _, _| Ok(())).ok()?;
        found.has_code().then(|| self.of_whole_file([against::lost("gone")]))
    }

    /// Whether the fault has kept device code from being read, and yet does not fail the file.
    fn would_hide_a_gap(&self, fault: &Fault) -> bool {
        let is_unread = match fault.rule {
            Rule::CodeUnread => fault.subject == Subject::Bundle || fault.blocks != Blocks::Nothing,
            Rule::BundleHash => false,
            _ => fault.blocks != Blocks::Nothing,
        };
        is_unread && self.policy.severity(fault) != Some(Severity::Error)
    }

    fn of_whole_file(&self, faults: impl IntoIterator<Item = Fault>) -> Report {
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
    ) -> (Object, Option<Target>) {
        let mut findings = Findings::new(&self.policy);
        let loaded = match loader::load(bytes) {
            Ok(loaded) => loaded,
            Err(fault) => {
                let findings = Vec::from_iter(self.policy.finding(fault));
                return (Object { findings, ..Object::at(&site.place) }, None);
            }
        };
        let object = &loaded.object;
        findings.extend(loaded.faults.iter().cloned());
        targets::check(object, site.claim, &mut findings);
        release::check(&loaded, self.policy.rocm, &mut findings);
        metadata::check(object, &mut findings);
        if !loaded.has(Rule::SectionHeadersMissing) {
            kernels::check(&loaded, &mut findings);
            handles::check(&loaded, &mut findings);
            // An original tells better than the names which kernel each handle has.
            if originals.is_none() {
                handles::check_names(&loaded, &mut findings);
            }
            enqueues::check(&loaded, &mut findings);
        }
        if let Some(originals) = originals {
            findings.extend(against::check(originals, &loaded, &site.place, allowance));
        }
        let findings = findings.finish(|| SourceLines::find(&loaded, allowance));
        (Object { findings, ..Object::new(&site.place, object) }, Some(object.target))
    }
}
