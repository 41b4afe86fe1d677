//! Sorts out what a walk has found in one file, and adds what only its objects together show.

use hashbrown::HashSet;

use super::checks::Checks;
use super::choices::{Candidate, Choices};
use super::coverage::Coverage;
use super::host_files::HostFiles;
use super::object::Checked;
use super::{against, host, records, release, targets};
use crate::analysis::pairing::Twins;
use crate::container::{Fact, Found, Item, Place, Surroundings};
use crate::diagnostic::{Fault, Result, Unread};
use crate::report::{FileFacts, Record, RecordKind};

#[derive(Default)]
pub(super) struct FileCheck {
    pub facts: FileFacts,
    choices: Choices,
    hosts: HostFiles,
    /// For each object, what the release cannot run.
    release_faults: Vec<Vec<Fault>>,
}

impl FileCheck {
    pub fn new(found: Found<Checked>, is_named: bool) -> Result<Self> {
        let has_code = found.has_code();
        let facts = FileFacts { skipped: found.skipped, has_code, ..FileFacts::default() };
        let mut file = Self { facts, ..Self::default() };
        for item in found.items {
            match item {
                Item::Object(surroundings, checked) => file.add_object(surroundings, checked),
                Item::Fact(place, fact) => file.add_fact(place, fact),
                Item::Fault(place, fault) => {
                    let may_hide_code = match fault.unread {
                        Some(Unread::DeviceCode | Unread::Package) => true,
                        // Trees are full of such files, and hardly any has device code that is needed.
                        Some(Unread::ForeignPackage) => is_named && place.is_whole_file(),
                        Some(Unread::Index) | None => false,
                    };
                    if may_hide_code {
                        file.choices.at(place.clone()).has_unread = true;
                    }
                    file.facts.add_fault(place, fault);
                }
                Item::Hash(place, hash) => file.facts.add_pending_hash(place, hash),
                Item::Failure(error) => return Err(error),
            }
        }
        Ok(file)
    }

    fn add_object(&mut self, surroundings: Surroundings, checked: Checked) {
        let choice = self.choices.at(surroundings.choice);
        if surroundings.is_in_host {
            self.hosts.add_object(checked.names.as_ref(), choice.is_bundle());
        }
        if let Some(target) = checked.target {
            let position = self.facts.objects.len();
            choice.candidates.push(Candidate {
                position,
                record: surroundings.record,
                target,
                names: checked.names,
            });
            if let Some(names) = checked.names_for_others {
                records::add_names(&mut self.facts.records, &surroundings.place, target, names);
            }
            self.facts.is_checked = true;
        } else {
            choice.has_unread = true;
        }
        self.facts.objects.push(checked.facts);
        self.release_faults.push(checked.release_faults);
    }

    fn add_fact(&mut self, place: Place, fact: Fact) {
        if let Fact::Host(host) = &fact {
            // A library's reference to kpack archives comes right before what it is as a host.
            let split = match self.facts.records.last() {
                Some(Record { place: at, kind: RecordKind::SplitLibrary(split) })
                    if *at == place =>
                {
                    Some(split)
                }
                _ => None,
            };
            self.hosts.add(place.clone(), host.clone(), split);
        }
        self.facts.is_checked |= matches!(fact, Fact::Split(_));
        self.facts.add_record_of(&place, &fact);
        self.choices.note(place, fact);
    }

    pub fn check_choices(&mut self, checks: &Checks) {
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
                found.add_to(facts, &bundle.place);
            }
        }
        std::mem::take(&mut self.hosts).check(&self.choices, &coverage, checks, facts);
        if let Some(rocm) = checks.rocm {
            release::check_bundles(&self.choices, coverage.needs, rocm, facts);
        }
        facts.records.extend(coverage.records);
    }

    pub fn check_nothing_is_lost(&mut self, originals: &Twins) {
        let present: HashSet<_> = self.facts.objects.iter().map(|it| &it.object.place).collect();
        let lost = Vec::from_iter(originals.unpaired(&present).into_iter().cloned());
        drop(present);
        for place in lost {
            self.facts.add_fault(place, against::missing_object());
        }
    }
}
