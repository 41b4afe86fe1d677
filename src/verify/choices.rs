//! The choices of a file, and what is in each. A choice is a container from which a runtime picks
//! one code object for its GPU, such as a bundle.

use hashbrown::HashMap;

use crate::abi::{Release, Target};
use crate::container::{Compression, Fact, Label, Place, Registered};
use crate::diagnostic::Fault;
use crate::loader::hip::{BundleForm, BundleTable};
use crate::report::FileFacts;

#[derive(Default)]
pub(super) struct Choices {
    /// They are in file order.
    pub all: Vec<Choice>,
    by_place: HashMap<Place, usize>,
}

#[derive(Default)]
pub(super) struct Choice {
    pub place: Place,
    pub candidates: Vec<Candidate>,
    /// Some of it could not be read.
    pub has_unread: bool,
    /// The table of entries, if it is a bundle.
    labels: Option<Vec<Label>>,
    pub compression: Option<Compression>,
    /// It is a kpack archive, which has one GPU's share of other files' code.
    pub is_archive: bool,
    /// It is a library whose code is in kpack archives.
    pub is_split: bool,
}

/// A code object that could be read.
pub(super) struct Candidate {
    /// Its position among the objects of the file.
    pub position: usize,
    /// Where its container records it, which pairs it with its `Label`.
    pub record: usize,
    pub target: Target,
    /// It is `None` if the names are unknown, or if nobody asks for them.
    pub names: Option<Names>,
}

pub(super) enum Names {
    /// The names that the host registers and the object lacks.
    Missing(Vec<Registered>),
    /// The object's kernels, where it is unknown what the host registers.
    Present(Vec<Registered>),
}

/// A fault that a bundle's objects show together.
pub(super) struct BundleFault {
    /// The position of the object that it is about. Without one, it is about the bundle.
    pub object: Option<usize>,
    pub fault: Fault,
}

impl BundleFault {
    pub fn add_to(self, facts: &mut FileFacts, bundle: &Place) {
        match self.object {
            Some(position) => facts.objects[position].remarks.push(self.fault.into()),
            None => facts.add_fault(bundle.clone(), self.fault),
        }
    }
}

impl Choices {
    pub fn get(&self, place: &Place) -> Option<&Choice> {
        self.by_place.get(place).map(|&index| &self.all[index])
    }

    pub fn note(&mut self, place: Place, fact: Fact) {
        match fact {
            Fact::Choice => _ = self.at(place),
            Fact::Bundle(labels) => self.at(place).labels = Some(labels),
            Fact::Compressed(compression) => self.at(place).compression = Some(compression),
            Fact::Index(_) => self.at(place).is_archive = true,
            Fact::Split(_) => self.at(place).is_split = true,
            // The code that it should have is missing as surely as code that cannot be read.
            Fact::Host(host) if host.unlinked_kernels != 0 => self.at(place).has_unread = true,
            Fact::Host(_) | Fact::TensileIndex(_) | Fact::Stub(_) => {}
        }
    }

    /// The choice at a place, which is added if it is new.
    pub fn at(&mut self, place: Place) -> &mut Choice {
        let index = *self.by_place.entry(place).or_insert_with_key(|place| {
            self.all.push(Choice { place: place.clone(), ..Choice::default() });
            self.all.len() - 1
        });
        &mut self.all[index]
    }

    /// The choices of each file, which in a package is each member.
    pub fn by_file(&self) -> impl Iterator<Item = &[Choice]> {
        self.all.chunk_by(|a, b| a.place.file() == b.place.file())
    }
}

impl Choice {
    pub fn is_bundle(&self) -> bool {
        self.labels.is_some()
    }

    /// Its entries as HIP sees them. There are none unless it is a bundle.
    pub fn table(&self, rocm: Option<Release>) -> BundleTable<'_> {
        let form =
            if self.compression.is_some() { BundleForm::Compressed } else { BundleForm::Plain };
        BundleTable::new(self.labels.as_deref().unwrap_or_default(), form, rocm)
    }

    pub fn by_record(&self) -> HashMap<usize, &Candidate> {
        self.candidates.iter().map(|candidate| (candidate.record, candidate)).collect()
    }
}
