//! Turns what the view and the loader model show into findings.
//!
//! The policy on false alarms: an error is something that makes the runtime fail or misbehave, and
//! code that works gets none. What only may go wrong is a warning. What is odd but harmless, and
//! common in shipping code, is off until asked for.

mod against;
mod enqueues;
mod findings;
mod handles;
mod kernels;
mod metadata;
mod options;
mod release;
mod targets;

pub use options::VerifyOptions;

use hashbrown::HashSet;

use findings::Findings;
use options::Policy;
use targets::Coverage;

use crate::abi::Target;
use crate::analysis::pairing::Twins;
use crate::analysis::source_lines::SourceLines;
use crate::bytes::context::{Context, Input};
use crate::container::{self, Item, Site};
use crate::diagnostic::{Error, Result, Rule};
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

    pub fn file(&self, input: Input, original: Option<Input>, context: &Context) -> Result<Report> {
        let originals = original.map(|input| against::list(input, context)).transpose()?;
        let found = container::read(input, context, |bytes, site| {
            Ok(self.object(bytes, site, originals.as_ref(), context))
        });
        if found.is_empty() {
            return Err(Error::no_code_object());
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
                Item::Choice(place) => coverage.open(place),
                Item::Fault(place, fault) => of_containers.push((place, fault)),
                Item::Failure(error) => return Err(error),
            }
        }
        of_containers.extend(coverage.gaps(&self.policy.expected));
        of_containers.extend(originals.iter().flat_map(|twins| against::missing(twins, &present)));
        for (place, fault) in of_containers {
            let Some(finding) = self.policy.finding(fault) else { continue };
            let container = Object::at(&place);
            match objects.last_mut().filter(|last| last.path == container.path) {
                Some(last) => last.findings.push(finding),
                None => objects.push(Object { findings: vec![finding], ..container }),
            }
        }
        Ok(Report { objects, skipped: found.skipped })
    }

    fn object(
        &self,
        bytes: &[u8],
        site: &Site,
        originals: Option<&Twins>,
        context: &Context,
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
            findings.extend(against::check(originals, &loaded, &site.place));
        }
        let findings = findings.finish(|| SourceLines::find(&loaded, context.max_inflated));
        (Object { findings, ..Object::new(&site.place, object) }, Some(object.target))
    }
}
