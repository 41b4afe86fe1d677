//! `--expect-target`: whether the runtime finds code for each GPU, wherever it looks for some.

use std::collections::BTreeSet;

use hashbrown::HashSet;

use super::choices::{Choice, Choices};
use super::options::Policy;
use super::spread::{Spread, missing};
use crate::abi::{Feature, Target};
use crate::bytes::name::printable;
use crate::container::Place;
use crate::diagnostic::Fault;
use crate::loader::hip::Offer;

#[derive(Default)]
pub(super) struct Coverage {
    pub gaps: Vec<(Place, Fault)>,
    pub spread: Spread,
    /// The positions of the objects that an expected GPU would load.
    pub taken: HashSet<usize>,
    /// What the picks in each file ask of a release.
    pub features: Vec<(Place, Feature<'static>)>,
}

/// What one choice gives the expected GPUs.
struct Verdict<'c> {
    choice: &'c Choice,
    /// For each of them.
    is_covered: Vec<bool>,
    offered: BTreeSet<String>,
}

impl Coverage {
    /// `path` is that of the file.
    pub fn new(choices: &Choices, policy: &Policy, path: &[u8]) -> Self {
        let mut coverage = Self::default();
        if !policy.expected.is_empty() {
            choices.by_file().for_each(|file| coverage.file(file, policy, path));
            coverage.splits(choices, &policy.expected);
        }
        coverage
    }

    fn file(&mut self, choices: &[Choice], policy: &Policy, path: &[u8]) {
        let verdicts: Vec<_> =
            choices.iter().filter_map(|choice| self.judge(choice, policy)).collect();
        let file = choices[0].place.file();
        if let [only] = &verdicts[..]
            // A bundle in a host file is HIP's to pick from, whatever the file's name.
            && (!only.choice.is_bundle() || choices.len() == 1)
            && is_named_for_its_gpu(only.choice, &format!("{}{file}", printable(path)))
        {
            return self.spread.add_file(only.offered.clone());
        }
        let noun =
            if verdicts.iter().all(|it| it.choice.is_bundle()) { "bundles" } else { "parts" };
        for (index, &device) in policy.expected.iter().enumerate() {
            let lacking: Vec<_> = verdicts.iter().filter(|it| !it.is_covered[index]).collect();
            let place = match lacking[..] {
                [] => continue,
                [only] => &only.choice.place,
                _ => &file,
            };
            let share = match verdicts.len() {
                1 => String::new(),
                all => format!(" in {} of {all} {noun}", lacking.len()),
            };
            let offered = lacking.iter().flat_map(|verdict| &verdict.offered);
            self.gaps.push((
                place.clone(),
                missing(device, (&share, lacking.len() == verdicts.len()), offered),
            ));
        }
    }

    /// `None` for one that is judged with others, or has only other vendors' or unlinked code.
    fn judge<'c>(&mut self, choice: &'c Choice, policy: &Policy) -> Option<Verdict<'c>> {
        let (menu, by_record) = (choice.menu(policy.rocm), choice.by_record());
        let is_foreign = |&(_, offer): &(_, Offer)| offer == Offer::Foreign;
        let for_hip: HashSet<_> = menu
            .entries
            .iter()
            .filter(|it| !is_foreign(it))
            .map(|(label, _)| label.record)
            .collect();
        // Other runtimes go by the object's header.
        let by_header: Vec<_> =
            choice.members.iter().filter(|it| !for_hip.contains(&it.record)).collect();
        let mut is_covered = Vec::new();
        for &device in &policy.expected {
            let fitting = by_header.iter().filter(|member| member.target.runs_on(device));
            let mut has_code = fitting.clone().next().is_some();
            self.taken.extend(fitting.map(|member| member.position));
            for (mode, picks) in device.modes().map(|mode| (mode, menu.pick(mode))) {
                let mut loads = !picks.is_empty();
                for (label, offer) in picks {
                    let member = by_record.get(&label.record);
                    self.taken.extend(member.map(|member| member.position));
                    self.features.extend(asked(offer, device).map(|it| (choice.place.file(), it)));
                    loads &=
                        offer == Offer::SpirV || member.is_some_and(|it| it.target.runs_on(mode));
                }
                has_code |= loads;
            }
            is_covered.push(has_code);
        }
        if let Some(index) = &choice.index {
            self.spread.add_archive(index);
            return None;
        }
        let ids = menu.entries.iter().filter_map(|(label, offer)| match offer {
            Offer::Gpu(id) => {
                by_record.get(&label.record).filter(|it| it.target.runs_on(*id)).map(|_| *id)
            }
            Offer::SpirV | Offer::Foreign | Offer::Nothing(_) => None,
        });
        let offered =
            ids.chain(by_header.iter().map(|it| it.target)).map(|id| id.to_string()).collect();
        let has_only_host = choice.is_bundle()
            && menu.entries.iter().all(|(label, _)| label.id.starts_with(b"host-"));
        let is_judged =
            choice.has_unread || has_only_host || !for_hip.is_empty() || !by_header.is_empty();
        is_judged.then_some(Verdict { choice, is_covered, offered })
    }

    fn splits(&mut self, choices: &Choices, expected: &[Target]) {
        for (place, split) in &choices.splits {
            if split.archives.is_empty() && !place.is_whole_file() {
                self.spread.require(&split.units);
                continue;
            }
            self.spread.claim(&split.units);
            for &device in expected {
                let (lacking, all) = (split.lacking(device), split.units.len());
                let share = format!(" for {lacking} of its {all} bundles in kpack archives");
                self.gaps.extend((lacking != 0).then(|| {
                    (place.clone(), missing(device, (&share, lacking == all), split.targets()))
                }));
            }
        }
    }
}

/// What a release must have, beyond loading the code object, for a GPU to get an entry.
fn asked(offer: Offer, device: Target) -> impl Iterator<Item = Feature<'static>> {
    let name = device.gpu().map_or("", |gpu| gpu.name);
    let is_own = matches!(offer, Offer::Gpu(id) if id.mach == device.mach);
    let way = match offer {
        Offer::SpirV => Some(Feature::SpirV),
        _ => (!is_own && name == "gfx906").then_some(Feature::GenericOnGfx906),
    };
    way.into_iter().chain((!is_own).then_some(Feature::Gpu(name)))
}

/// As in `k-gfx900.co` or `gfx942/k.co`.
fn is_named_for_its_gpu(choice: &Choice, path: &str) -> bool {
    let Some(gpu) = choice.members.first().and_then(|member| member.target.gpu()) else {
        return false;
    };
    let path = path.to_ascii_lowercase().replace('_', "-");
    let is_whole =
        |at: usize| !path[at + gpu.name.len()..].starts_with(|c: char| c.is_ascii_alphanumeric());
    !choice.has_unread
        && choice.members.iter().all(|member| member.target.mach == gpu.mach)
        && path.match_indices(gpu.name).any(|(at, _)| is_whole(at))
}
