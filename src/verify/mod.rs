//! Turns what the view and the loader model show into findings.
//!
//! The policy on false alarms: an error is something that makes the runtime fail or misbehave, and
//! code that works gets none. What only may go wrong is a warning. What is odd but harmless, and
//! common in shipping code, is off until asked for.

mod against;
mod findings;
mod handles;
mod kernels;
mod metadata;
mod options;
mod release;
mod targets;

pub use options::VerifyOptions;

use against::Originals;
use findings::Findings;
use options::Policy;

use crate::abi::Target;
use crate::container::{self, Input, Item, Place, Walked};
use crate::error::{Error, Result};
use crate::inspect::source_lines::SourceLines;
use crate::loader::{self, Loaded};
use crate::parallel::Threads;
use crate::report::{Object, Report};
use crate::rules::{Fault, Rule};
use targets::Coverage;

/// Options that have been checked, ready for any number of files.
pub(crate) struct Verifier {
    policy: Policy,
}

impl Verifier {
    pub fn new(options: &VerifyOptions) -> Result<Self> {
        Ok(Self { policy: Policy::new(options)? })
    }

    pub fn file(&self, input: Input, original: Option<Input>) -> Result<Report> {
        let policy: &Policy = &self.policy;
        let originals: Option<Originals> =
            original.map(|input| Originals::list(input, policy.max_inflated)).transpose()?;
        let walked = container::walk(input, policy.max_inflated, &|bytes, place| {
            Ok((self.object(bytes, place, originals.as_ref(), input.threads), None))
        });
        let Walked { items, skipped, .. } = walked;
        if items.is_empty() {
            return Err(Error::no_code_object());
        }
        let mut objects: Vec<Object> = Vec::with_capacity(items.len());
        let mut coverage: Coverage = Coverage::default();
        let mut of_containers: Vec<(String, Fault)> = Vec::new();
        for item in items {
            match item {
                Item::Object(place, (object, target)) => {
                    coverage.add(place.choice, target);
                    objects.push(object);
                }
                Item::Fault(path, fault) => of_containers.push((path, fault)),
                Item::Failure(error) => return Err(error),
            }
        }
        of_containers.extend(coverage.gaps(&policy.expected));
        of_containers
            .extend(originals.iter().flat_map(|originals| originals.missing_from(&objects)));
        for (path, fault) in of_containers {
            let Some(finding) = policy.finding(fault) else { continue };
            if objects.last().is_none_or(|last| last.path != path) {
                objects.push(Object::at(&path));
            }
            let last: usize = objects.len() - 1;
            objects[last].findings.push(finding);
        }
        Ok(Report { objects, skipped })
    }

    fn object(
        &self,
        bytes: &[u8],
        place: &Place,
        originals: Option<&Originals>,
        threads: &Threads,
    ) -> (Object, Option<Target>) {
        let mut findings: Findings = Findings::new(&self.policy);
        let loaded: Loaded = match loader::load(bytes, threads) {
            Ok(loaded) => loaded,
            Err(fault) => {
                findings.add(fault);
                return (
                    Object {
                        findings: findings.finish(SourceLines::default),
                        ..Object::at(&place.path)
                    },
                    None,
                );
            }
        };
        let has_symbols: bool = !loaded.has(Rule::SectionHeadersMissing);
        let has_metadata: bool =
            !loaded.has(Rule::MetadataMissing) && loaded.unreadable_metadata().is_none();
        loaded.faults.iter().for_each(|fault| findings.add(fault.clone()));
        targets::check(&loaded.object, place.claim, &mut findings);
        release::check(&loaded, self.policy.rocm, &mut findings);
        metadata::check(&loaded.object, &mut findings);
        if has_symbols {
            kernels::check(&loaded.object, has_metadata, &mut findings);
            handles::check(&loaded, originals.is_none(), &mut findings);
        }
        if let Some(originals) = originals {
            originals.check(&loaded, &place.path, &mut findings);
        }
        let findings = findings.finish(|| SourceLines::find(&loaded, self.policy.max_inflated));
        (
            Object { findings, ..Object::new(&place.path, &loaded.object) },
            Some(loaded.object.target),
        )
    }
}
