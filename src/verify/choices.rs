//! The containers of a file from which a runtime picks one code object, and what is in each.

use std::sync::Arc;

use hashbrown::HashMap;

use crate::abi::{Release, Target};
use crate::container::{Compression, Fact, Index, Label, Place, Registered, Split};
use crate::loader::hip::Menu;

#[derive(Default)]
pub(super) struct Choices {
    /// In file order.
    pub all: Vec<Choice>,
    pub splits: Vec<(Place, Split)>,
    by_place: HashMap<Place, usize>,
}

#[derive(Default)]
pub(super) struct Choice {
    pub place: Place,
    pub members: Vec<Member>,
    /// Some of it could not be read.
    pub has_unread: bool,
    /// Of a bundle.
    labels: Option<Vec<Label>>,
    pub compression: Option<Compression>,
    /// Of a kpack archive, which has one GPU's share of other files' code.
    pub index: Option<Arc<Index>>,
}

/// A code object that could be read.
pub(super) struct Member {
    /// Among the objects of the report.
    pub position: usize,
    /// As in `Label`.
    pub record: usize,
    pub target: Target,
    /// `None` where they are unknown, or nobody asks.
    pub names: Option<Names>,
}

pub(super) enum Names {
    /// Of those that the host registers.
    Missing(Vec<Registered>),
    /// Its kernels, where the host is unknown.
    Present(Vec<Registered>),
}

impl Choices {
    pub fn note(&mut self, place: Place, fact: Fact) {
        match fact {
            Fact::Choice => _ = self.at(place),
            Fact::Bundle(labels) => self.at(place).labels = Some(labels),
            Fact::Compressed(compression) => self.at(place).compression = Some(compression),
            Fact::Index(index) => self.at(place).index = Some(index),
            Fact::Split(split) => self.splits.push((place, split)),
        }
    }

    pub fn at(&mut self, place: Place) -> &mut Choice {
        let index = *self.by_place.entry(place).or_insert_with_key(|place| {
            self.all.push(Choice { place: place.clone(), ..Choice::default() });
            self.all.len() - 1
        });
        &mut self.all[index]
    }

    /// Those of each file, which in a package is each member.
    pub fn by_file(&self) -> impl Iterator<Item = &[Choice]> {
        self.all.chunk_by(|a, b| a.place.file() == b.place.file())
    }
}

impl Choice {
    pub fn is_bundle(&self) -> bool {
        self.labels.is_some()
    }

    /// Empty unless it is a bundle.
    pub fn menu(&self, rocm: Option<Release>) -> Menu<'_> {
        Menu::new(self.labels.as_deref().unwrap_or_default(), self.compression.is_some(), rocm)
    }

    pub fn by_record(&self) -> HashMap<usize, &Member> {
        self.members.iter().map(|member| (member.record, member)).collect()
    }
}
