//! What a member has for the GPUs of `--expect-target`. `installation/` finds the gaps in that.

use std::collections::BTreeSet;

use hashbrown::HashSet;

use super::checks::Checks;
use super::choices::{Candidate, Choice, Choices};
use crate::abi::{Feature, Target};
use crate::loader::hip::{BundleTable, Offer};
use crate::tree::{ChoiceOffer, MemberOffer, ObjectId};

#[derive(Default)]
pub(super) struct Coverage {
    /// There is none if the member has nothing for an AMD GPU, or if no GPU is expected.
    pub offer: Option<MemberOffer>,
    /// The objects that an expected GPU would load.
    picked: HashSet<ObjectId>,
    has_expected_gpus: bool,
    /// An expected GPU would get SPIR-V, which HIP compiles.
    pub has_spirv_pick: bool,
    /// What the picks ask of a release.
    pub needs: Vec<Feature<'static>>,
}

impl Coverage {
    pub fn new(choices: &Choices, checks: &Checks) -> Self {
        let mut coverage =
            Self { has_expected_gpus: !checks.expected.is_empty(), ..Self::default() };
        if coverage.has_expected_gpus {
            coverage.offer = coverage.offer_of_member(&choices.all, checks);
        }
        coverage
    }

    /// Whether an expected GPU would load an object. Without any, every object counts.
    pub fn is_of_interest(&self, object: ObjectId) -> bool {
        !self.has_expected_gpus || self.picked.contains(&object)
    }

    fn offer_of_member(&mut self, choices: &[Choice], checks: &Checks) -> Option<MemberOffer> {
        let mut offer = MemberOffer { choices: Vec::new(), targets_for_a_set: Vec::new() };
        for choice in choices {
            let Some(choice_offer) = self.offer_of(choice, checks) else { continue };
            // A bundle in a host file is HIP's to pick from, whatever the file's name.
            let is_all_there_is =
                offer.choices.is_empty() && (!choice.is_bundle() || choices.len() == 1);
            offer.targets_for_a_set.clear();
            if is_all_there_is && !choice.has_unread {
                offer.targets_for_a_set.extend(choice.candidates.iter().map(|it| it.target));
                offer.targets_for_a_set.dedup();
            }
            offer.choices.push(choice_offer);
        }
        (!offer.choices.is_empty()).then_some(offer)
    }

    /// It is `None` for a sound kpack archive, which is judged with its library, and for a choice that
    /// has only other vendors' or unlinked code.
    fn offer_of(&mut self, choice: &Choice, checks: &Checks) -> Option<ChoiceOffer> {
        let table = choice.table(checks.rocm);
        let for_hip: HashSet<_> = table.hip_entries().map(|entry| entry.label.record).collect();
        // Other runtimes go by the object's header.
        let by_header =
            Vec::from_iter(choice.candidates.iter().filter(|it| !for_hip.contains(&it.record)));

        let mut is_covered = Vec::new();
        let mut picks = Vec::new();
        for &device in &checks.expected {
            let fitting = by_header.iter().filter(|candidate| candidate.target.serves(device));
            let mut picked = Vec::from_iter(fitting.map(|candidate| candidate.id));
            let has_for_others = !picked.is_empty();
            let has_for_hip = self.pick_as_hip(choice, &table, device, &mut picked);
            self.picked.extend(&picked);
            picks.push(picked);
            // An archive has the code of many libraries, and it is unknown whose could not be read.
            is_covered.push((has_for_others || has_for_hip) && !choice.is_archive);
        }

        let has_only_host = choice.is_bundle()
            && table.entries.iter().all(|entry| entry.label.id.starts_with(b"host-"));
        let has_amd_code = !choice.is_archive && (!for_hip.is_empty() || !by_header.is_empty());
        (choice.has_unread || has_only_host || has_amd_code).then(|| ChoiceOffer {
            place: choice.place.clone(),
            is_bundle: choice.is_bundle(),
            is_covered,
            picks,
            targets: targets_with_code(choice, &table, &by_header),
        })
    }

    /// Adds HIP's picks to `picked`, and tells whether the pick loads in some mode of the GPU, such as with XNACK on.
    fn pick_as_hip(
        &mut self,
        choice: &Choice,
        table: &BundleTable,
        device: Target,
        picked: &mut Vec<ObjectId>,
    ) -> bool {
        let by_record = choice.by_record();
        let mut has_code = false;
        for mode in device.by_default().modes() {
            let picks = table.pick(mode);
            let mut do_all_load = !picks.is_empty();
            for entry in picks {
                let candidate = by_record.get(&entry.label.record);
                picked.extend(candidate.map(|candidate| candidate.id));
                self.needs.extend(features_of_pick(entry.offer, device));
                let is_spirv = entry.offer == Offer::SpirV;
                self.has_spirv_pick |= is_spirv;
                do_all_load &= is_spirv || candidate.is_some_and(|it| it.target.runs_on(mode));
            }
            has_code |= do_all_load;
        }
        has_code
    }
}

fn targets_with_code(
    choice: &Choice,
    table: &BundleTable,
    by_header: &[&Candidate],
) -> BTreeSet<Target> {
    let by_record = choice.by_record();
    let mut targets = BTreeSet::from_iter(by_header.iter().map(|candidate| candidate.target));
    for entry in &table.entries {
        if let Offer::Gpu(id) = entry.offer
            && by_record.get(&entry.label.record).is_some_and(|it| it.target.runs_on(id))
        {
            targets.insert(id);
        }
    }
    targets
}

/// What a release must have, beyond loading the code object, for a GPU to get an entry.
fn features_of_pick(offer: Offer, device: Target) -> Vec<Feature<'static>> {
    let name = device.gpu().map_or("", |gpu| gpu.name);
    match offer {
        Offer::Gpu(id) if id.mach == device.mach => Vec::new(),
        Offer::SpirV => vec![Feature::SpirV, Feature::Gpu(name)],
        Offer::Gpu(_) if name == "gfx906" => vec![Feature::GenericOnGfx906, Feature::Gpu(name)],
        Offer::Gpu(_) | Offer::Foreign | Offer::Nothing(_) => vec![Feature::Gpu(name)],
    }
}
