//! `--expect-target`: whether the runtime finds code for each GPU, wherever it looks for some.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashMap;

use crate::abi::Target;
use crate::bytes::name::printable;
use crate::container::{Fact, Place, Split};
use crate::diagnostic::{Fault, Subject, fault};

/// The targets within each container of a file from which a runtime picks, in file order.
#[derive(Default)]
pub(super) struct Coverage {
    choices: Vec<Choice>,
    by_place: HashMap<Place, usize>,
    splits: Vec<(Place, Split)>,
    spread: Spread,
}

#[derive(Default)]
struct Choice {
    place: Place,
    targets: Vec<Target>,
    /// One that has only bitcode or other vendors' code is not judged.
    has_object: bool,
    /// It has one GPU's share of other files' code.
    is_archive: bool,
}

/// Code that is spread over the files of one PATH, and is judged when all have been read.
#[derive(Clone, Default)]
pub(crate) struct Spread {
    /// The targets of each unit in a kpack archive.
    archived: BTreeMap<String, BTreeSet<String>>,
    /// The units that are judged with their library.
    claimed: BTreeSet<String>,
}

impl Coverage {
    pub fn note(&mut self, place: Place, fact: Fact) {
        match fact {
            Fact::Choice => _ = self.choice(place),
            Fact::Split(split) => {
                self.spread.claimed.extend(split.units.iter().cloned());
                self.splits.push((place, split));
            }
            Fact::Index(index) => {
                self.choice(place).is_archive = true;
                self.spread.merge(Spread { archived: index.units.clone(), ..Spread::default() });
            }
        }
    }

    /// `target` is `None` for an object or container that cannot be read.
    pub fn add(&mut self, choice: Place, target: Option<Target>) {
        let choice = self.choice(choice);
        choice.has_object = true;
        choice.targets.extend(target.filter(|target| !choice.targets.contains(target)));
    }

    fn choice(&mut self, place: Place) -> &mut Choice {
        let index = *self.by_place.entry(place).or_insert_with_key(|place| {
            self.choices.push(Choice { place: place.clone(), ..Choice::default() });
            self.choices.len() - 1
        });
        &mut self.choices[index]
    }

    pub fn gaps(self, expected: &[Target]) -> (Vec<(Place, Fault)>, Spread) {
        let mut gaps = Vec::new();
        for choice in self.choices.iter().filter(|choice| choice.has_object && !choice.is_archive) {
            let is_missing =
                |&&device: &&Target| !choice.targets.iter().any(|own| own.runs_on(device));
            let gap = |device| (choice.place.clone(), missing(device, "", &choice.targets));
            gaps.extend(expected.iter().filter(is_missing).map(gap));
        }
        for (place, split) in &self.splits {
            for device in expected {
                let (lacking, all) = (split.lacking(*device), split.units.len());
                let share = format!(" for {lacking} of its {all} bundles in kpack archives");
                gaps.extend(
                    (lacking != 0)
                        .then(|| (place.clone(), missing(device, &share, split.targets()))),
                );
            }
        }
        (gaps, self.spread)
    }
}

impl Spread {
    pub fn merge(&mut self, other: Self) {
        for (unit, targets) in other.archived {
            self.archived.entry(unit).or_default().extend(targets);
        }
        self.claimed.extend(other.claimed);
    }

    pub(super) fn gaps(&self, expected: &[Target]) -> Vec<Fault> {
        let units = self.archived.iter().filter(|(unit, _)| !self.claimed.contains(*unit));
        let units: Vec<_> = units.map(|(_, targets)| targets).collect();
        let gap = |device: &Target| {
            let runs = |id: &String| Target::parse(id).is_some_and(|own| own.runs_on(*device));
            let lacking: Vec<_> =
                units.iter().filter(|targets| !targets.iter().any(runs)).collect();
            let share =
                format!(" for {} of {} bundles in kpack archives", lacking.len(), units.len());
            Some(missing(device, &share, **lacking.first()?))
        };
        expected.iter().filter_map(gap).collect()
    }
}

fn missing(device: &Target, share: &str, present: impl IntoIterator<Item: ToString>) -> Fault {
    let present =
        Vec::from_iter(present.into_iter().map(|id| printable(id.to_string().as_bytes())));
    let present = if present.is_empty() { "nothing".to_owned() } else { present.join(", ") };
    fault!(TargetMissing, "there is no code that runs on {device}{share}, only for {present}")
        .about(Subject::Bundle)
}
