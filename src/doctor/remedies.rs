//! Tries other values of the runtime's variables, and keeps those that help.
//!
//! A package counts here as if it opened. What it lacks for that has its own advice.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashSet;

use super::diagnosis::{Cause, Outcome, OverrideEffect, Selection, Verdict};
use super::machine::{MachineGpu, OVERRIDE_VARIABLE, has_node_overrides};
use super::packages::Package;
use super::verdicts::{Doctor, Seen};
use crate::abi::Gpu;

pub(super) struct Remedies<'r> {
    doctor: &'r Doctor<'r>,
    packages: &'r [Package<'r>],
    gpus: &'r [MachineGpu],
    /// For each package, its outcome on each of those today.
    now: Vec<Vec<Outcome>>,
}

impl<'r> Remedies<'r> {
    pub fn new(doctor: &'r Doctor, packages: &'r [Package]) -> Self {
        let gpus = &doctor.machine.gpus.visible;
        let seen = Vec::from_iter(gpus.iter().map(Seen::without_harm));
        let now = packages.iter().map(|package| doctor.outcomes(package, &seen, false)).collect();
        Self { doctor, packages, gpus, now }
    }

    /// The selections and the overrides to advise. Applied together, none of them undoes another.
    pub fn plan(&self) -> (Vec<Selection>, Vec<OverrideEffect>) {
        let mut overrides = self.better_overrides();
        let mut selections = self.selections(&[]);
        let is_of_use = |selection: &Selection| !selection.helps.is_empty();
        if !selections.iter().any(is_of_use) {
            let advisable = Vec::from_iter(overrides.iter().filter(|it| it.is_advisable()));
            let together = self.selections(&advisable);
            if together.iter().any(is_of_use) {
                overrides.retain(|effect| self.is_for_any(effect, &together[0]));
                return (together, overrides);
            }
        }
        let Some(best) = selections.first() else { return (selections, overrides) };
        let advisable = overrides.iter().filter(|effect| effect.is_advisable());
        let by_overrides = BTreeSet::from_iter(advisable.flat_map(|effect| &effect.helps));
        let is_visible =
            best.numbers.iter().all(|&it| self.gpus.iter().any(|gpu| gpu.number == it));
        let does_more = by_overrides.len() > best.helps.len()
            && best.helps.iter().all(|it| by_overrides.contains(it));
        if does_more {
            selections.clear();
            return (selections, overrides);
        }
        overrides.retain(|effect| {
            // The variable of one GPU that is put aside changes nothing, and so is another way to the same end.
            let is_other_way = is_visible
                && effect.variable != OVERRIDE_VARIABLE
                && effect.helps.iter().all(|name| best.helps.contains(name));
            self.is_for_any(effect, best) || is_other_way
        });
        (selections, overrides)
    }

    fn is_for_any(&self, effect: &OverrideEffect, selection: &Selection) -> bool {
        effect.gpus.iter().any(|&position| selection.numbers.contains(&self.gpus[position].number))
    }

    /// The variable for all GPUs is tried first. Where that will not do, each GPU has one of its own.
    fn better_overrides(&self) -> Vec<OverrideEffect> {
        let gpus = self.gpus;
        let has_own_variable = |gpu: &MachineGpu| {
            gpu.set_override.as_ref().is_some_and(|it| it.variable != OVERRIDE_VARIABLE)
        };
        let mut for_all = None;
        if !gpus.iter().any(has_own_variable) {
            for_all = self.best_value(OVERRIDE_VARIABLE, Vec::from_iter(0..gpus.len()));
        }
        let is_one_kind =
            gpus.iter().all(|gpu| gpu.target() == gpus[0].target() && !has_own_variable(gpu));
        if is_one_kind
            || for_all.as_ref().is_some_and(OverrideEffect::is_advisable)
            || !has_node_overrides(self.doctor.machine.release())
        {
            return Vec::from_iter(for_all);
        }
        let mut effects = Vec::new();
        for (position, gpu) in gpus.iter().enumerate() {
            let node = gpu.node.map_or("N".to_owned(), |node| node.to_string());
            effects.extend(self.best_value(&format!("{OVERRIDE_VARIABLE}_{node}"), vec![position]));
        }
        effects
    }

    /// Tries each GPU whose code all of these GPUs can run.
    fn best_value(&self, variable: &str, positions: Vec<usize>) -> Option<OverrideEffect> {
        let reals = Vec::from_iter(positions.iter().map(|&position| self.gpus[position].gpu));
        let mut effects = Vec::new();
        for candidate in reals[0].stand_ins().into_iter().chain([reals[0]]) {
            let changes_any = reals.iter().any(|real| real.mach != candidate.mach);
            if changes_any && reals.iter().all(|real| real.runs_code_of(candidate)) {
                effects.push(self.effect(variable, Some(candidate), positions.clone()));
            }
        }
        effects.retain(|effect| !effect.helps.is_empty());
        // Of equally good ones, this takes the first.
        effects.into_iter().rev().max_by_key(|effect| (effect.is_advisable(), effect.helps.len()))
    }

    pub fn removals(&self) -> Vec<OverrideEffect> {
        let mut by_variable = BTreeMap::<_, Vec<_>>::new();
        for (position, gpu) in self.gpus.iter().enumerate() {
            if let Some(set) = gpu.set_override.as_ref().filter(|_| gpu.gets_fitting_code()) {
                by_variable.entry(&set.variable).or_default().push(position);
            }
        }
        let effects =
            by_variable.into_iter().map(|(variable, gpus)| self.effect(variable, None, gpus));
        effects.filter(|effect| !effect.helps.is_empty()).collect()
    }

    /// Compares the verdicts of today with those if the GPUs at these positions were taken for another.
    fn effect(
        &self,
        variable: &str,
        taken_for: Option<&'static Gpu>,
        gpus: Vec<usize>,
    ) -> OverrideEffect {
        let mut seen = Vec::from_iter(self.gpus.iter().map(Seen::without_harm));
        for &position in &gpus {
            seen[position].taken_for = taken_for.or(Some(self.gpus[position].gpu));
        }
        let (helps, harms, too_large) = Default::default();
        let mut effect = OverrideEffect {
            variable: variable.to_owned(),
            taken_for,
            gpus,
            helps,
            harms,
            too_large,
        };
        for (package, now) in self.packages.iter().zip(&self.now) {
            let then = self.doctor.outcomes(package, &seen, false);
            let pairs = || then.iter().zip(now);
            let name = || package.name.clone();
            let is_too_large = |&at: &usize| then[at].has(Cause::TooLarge);
            effect.too_large.extend(effect.gpus.iter().any(is_too_large).then(name));
            effect.harms.extend(pairs().any(|(then, now)| is_worse(then, now)).then(name));
            // It also helps a GPU that is still blocked by another, whose own override may end that.
            let is_better = |(then, now): (&Outcome, &Outcome)| {
                then.verdict > now.verdict
                    || (then.is_only_blocked()
                        && !now.is_only_blocked()
                        && now.verdict != Verdict::Runs)
            };
            effect.helps.extend(pairs().any(is_better).then(name));
        }
        effect
    }

    /// The kinds of GPU on which some packages would run if the others were out of sight, and these
    /// overrides were set.
    fn selections(&self, overrides: &[&OverrideEffect]) -> Vec<Selection> {
        let machine = &self.doctor.machine.gpus;
        let mut all = Vec::from_iter(machine.visible.iter().chain(&machine.hidden));
        all.sort_by_key(|gpu| gpu.number);
        if all.iter().all(|gpu| gpu.is_same_kind(all[0])) {
            return Vec::new();
        }
        let mut kinds: Vec<Selection> = Vec::new();
        for (position, gpu) in all.iter().enumerate() {
            if !all[..position].iter().any(|earlier| earlier.is_same_kind(gpu)) {
                let numbers =
                    all.iter().filter(|it| it.is_same_kind(gpu)).map(|it| it.number).collect();
                kinds.push(Selection {
                    needs_override: !overrides.is_empty(),
                    gpu: gpu.gpu,
                    numbers,
                    helps: self.helped_by_only(gpu, overrides),
                });
            }
        }
        kinds.sort_by_key(|kind| {
            (std::cmp::Reverse(kind.helps.len()), kind.gpu.is_in_a_processor())
        });
        let has_failure = self.now.iter().flatten().any(|it| it.verdict != Verdict::Runs);
        let is_card_beside_processor = machine.visible.iter().any(|it| it.gpu.is_in_a_processor())
            && machine.visible.iter().any(|it| !it.gpu.is_in_a_processor());

        let mut helped = HashSet::new();
        let mut selections = Vec::new();
        for mut kind in kinds {
            kind.helps.retain(|name| helped.insert(name.clone()));
            // No other build is likely to have code for the processor's GPU either.
            let is_first_step = has_failure && is_card_beside_processor && selections.is_empty();
            if !kind.helps.is_empty() || is_first_step {
                selections.push(kind);
            }
        }
        selections
    }

    fn helped_by_only(&self, gpu: &'r MachineGpu, overrides: &[&OverrideEffect]) -> Vec<String> {
        let seen_as = |gpu: &'r MachineGpu| {
            let is_for_it = |it: &&&OverrideEffect| {
                it.gpus.iter().any(|&at| self.gpus[at].number == gpu.number)
            };
            let effect = overrides.iter().find(is_for_it);
            effect.map_or(Seen::without_harm(gpu), |it| Seen { gpu, taken_for: it.taken_for })
        };
        let all = Vec::from_iter(self.gpus.iter().map(seen_as));
        let mut names = Vec::new();
        for package in self.packages {
            let runs_on = |seen: &[Seen]| {
                self.doctor
                    .outcomes(package, seen, false)
                    .iter()
                    .all(|it| it.verdict == Verdict::Runs)
            };
            if !runs_on(&all) && runs_on(&[seen_as(gpu)]) {
                names.push(package.name.clone());
            }
        }
        names
    }
}

/// A package that runs in part is harmed if any more of it fails.
fn is_worse(then: &Outcome, now: &Outcome) -> bool {
    let known: HashSet<_> = now.problems.iter().map(|problem| &problem.path).collect();
    let fails_elsewhere = then.problems.iter().any(|problem| !known.contains(&problem.path));
    then.verdict < now.verdict
        || ([then.verdict, now.verdict] == [Verdict::Partly; 2] && fails_elsewhere)
}
