//! The choices of a member, and what is in each. A choice is a container from which a runtime picks
//! one code object for its GPU, such as a bundle.

use hashbrown::HashMap;

use super::object_result::{Checked, Names};
use crate::abi::{Release, Target};
use crate::container::{Compression, Fact, Label, Place};
use crate::diagnostic::Unread;
use crate::loader::hip::{BundleForm, BundleTable};
use crate::tree::{FileFacts, FoundMember, Location, MemberId, ObjectId};

pub(super) struct Choices<'m> {
    member: MemberId,
    pub all: Vec<Choice<'m>>,
    by_place: HashMap<&'m Place, usize>,
}

pub(super) struct Choice<'m> {
    pub place: &'m Place,
    pub location: Location,
    pub candidates: Vec<Candidate<'m>>,
    /// Some of it could not be read.
    pub has_unread: bool,
    /// The table of entries, if it is a bundle.
    labels: Option<&'m [Label]>,
    pub compression: Option<Compression>,
    /// It is a kpack archive, which has one GPU's share of other files' code.
    pub is_archive: bool,
    /// It is a library whose code is in kpack archives.
    pub is_split: bool,
}

/// A code object that could be read.
pub(super) struct Candidate<'m> {
    pub id: ObjectId,
    /// Where its container records it, which pairs it with its `Label`.
    pub record: usize,
    pub target: Target,
    pub names: Option<&'m Names>,
}

impl<'m> Choices<'m> {
    pub fn of(member: &'m FoundMember, file: &'m FileFacts<Checked>, is_named: bool) -> Self {
        let mut choices = Self { member: member.id, all: Vec::new(), by_place: HashMap::new() };
        for found in &member.facts {
            choices.note(&found.place, &found.fact);
        }
        for &id in &member.objects {
            let Checked { record, names, .. } = file.result(id);
            let choice = choices.at(&file.object(id).choice);
            match file.object(id).target {
                Some(target) => {
                    let names = names.as_ref();
                    choice.candidates.push(Candidate { id, record: *record, target, names });
                }
                None => choice.has_unread = true,
            }
        }
        for part in &member.unread {
            let may_hide_code = match part.what {
                Unread::DeviceCode | Unread::Package => true,
                // Trees are full of such files, and hardly any has device code that is needed.
                Unread::ForeignPackage => is_named && part.place.is_whole_file(),
                Unread::Index => false,
            };
            if may_hide_code {
                choices.at(&part.place).has_unread = true;
            }
        }
        choices
    }

    pub fn get(&self, place: &Place) -> Option<&Choice<'m>> {
        self.by_place.get(place).map(|&index| &self.all[index])
    }

    fn note(&mut self, place: &'m Place, fact: &'m Fact) {
        match fact {
            Fact::Choice => _ = self.at(place),
            Fact::Bundle(labels) => self.at(place).labels = Some(labels),
            Fact::Compressed(compression) => self.at(place).compression = Some(*compression),
            Fact::Index(_) => self.at(place).is_archive = true,
            Fact::Split(_) => self.at(place).is_split = true,
            // The code that it should have is missing as surely as code that cannot be read.
            Fact::Host(host) if host.unlinked_kernels != 0 => self.at(place).has_unread = true,
            Fact::Host(_) | Fact::Role(_) | Fact::TensileIndex(_) | Fact::Stub(_) => {}
        }
    }

    /// The choice at a place, which is added if it is new.
    fn at(&mut self, place: &'m Place) -> &mut Choice<'m> {
        let index = *self.by_place.entry(place).or_insert(self.all.len());
        if index == self.all.len() {
            self.all.push(Choice {
                place,
                location: Location::within(self.member, place),
                candidates: Vec::new(),
                has_unread: false,
                labels: None,
                compression: None,
                is_archive: false,
                is_split: false,
            });
        }
        &mut self.all[index]
    }
}

impl<'m> Choice<'m> {
    pub fn is_bundle(&self) -> bool {
        self.labels.is_some()
    }

    /// Its entries as HIP sees them. There are none unless it is a bundle.
    pub fn table(&self, rocm: Option<Release>) -> BundleTable<'m> {
        let form =
            if self.compression.is_some() { BundleForm::Compressed } else { BundleForm::Plain };
        BundleTable::new(self.labels.unwrap_or_default(), form, rocm)
    }

    pub fn by_record(&self) -> HashMap<usize, &Candidate<'m>> {
        self.candidates.iter().map(|candidate| (candidate.record, candidate)).collect()
    }
}
