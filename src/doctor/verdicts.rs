//! Turns the facts of one run of `verify` into a verdict for each package and GPU.
//!
//! That run expects every target that an override could make of the machine's GPUs. So the effect of an
//! override is read from the same facts as the verdict, and no second model of the runtime is needed.

use std::collections::BTreeMap;
use std::path::Path;

use hashbrown::{HashMap, HashSet};

use super::diagnosis::{
    Cause, Diagnosis, Outcome, OverrideEffect, PackageReport, Problem, Verdict,
};
use super::machine::{Distribution, Machine, MachineGpu, OVERRIDE_VARIABLE};
use super::outcome::{self, Device};
use super::packages::{self, Package};
use super::pieces;
use crate::abi::{Gpu, Target};
use crate::tree::{LookUp, RunFacts};
use crate::verify::Demands;

/// The targets that the run must expect.
pub(crate) fn expected_targets(machine: &Machine) -> Vec<Target> {
    let mut targets = Vec::new();
    for gpu in &machine.gpus {
        for taken_for in gpu.taken_for().into_iter().chain([gpu.gpu]).chain(gpu.gpu.stand_ins()) {
            let target = gpu.target_as(taken_for);
            if !targets.contains(&target) {
                targets.push(target);
            }
        }
    }
    targets
}

/// `owners` has the distribution of each file that belongs to one.
pub(crate) fn diagnose(
    machine: &Machine,
    run: &RunFacts<Demands>,
    owners: &HashMap<&Path, Distribution>,
) -> Diagnosis {
    let rocm = machine.rocm.as_ref().map(|rocm| rocm.release);
    let packages = packages::of(pieces::of(run, rocm), &run.tree, owners);
    let mut doctor = Doctor {
        machine,
        packages,
        expected: expected_targets(machine),
        look_up: LookUp::of(rocm),
        reports: Vec::new(),
    };
    doctor.reports = doctor.packages.iter().map(|package| doctor.report(package)).collect();
    let better_overrides = doctor.better_overrides();
    let removals = doctor.removals();
    let mut packages = doctor.reports;
    packages.sort_by_key(PackageReport::verdict);
    Diagnosis { packages, better_overrides, removals }
}

struct Doctor<'d> {
    machine: &'d Machine,
    packages: Vec<Package<'d>>,
    /// There is one for each package, with the overrides that are set now.
    reports: Vec<PackageReport>,
    expected: Vec<Target>,
    look_up: LookUp,
}

impl Doctor<'_> {
    fn report(&self, package: &Package) -> PackageReport {
        let targets = package.pieces.iter().flat_map(|piece| piece.targets());
        let gpus = Target::sorted(targets.filter_map(Target::gpu).map(|gpu| gpu.name));
        let outcome = |gpu: &MachineGpu| match gpu.taken_for() {
            Some(taken_for) => self.outcome(package, gpu, taken_for),
            None => {
                let message = "the override names no GPU, so the runtime does not start".to_owned();
                let problem =
                    Problem { cause: Cause::InvalidOverride, path: package.name.clone(), message };
                Outcome { verdict: Verdict::Fails, is_unused: false, problems: vec![problem] }
            }
        };
        PackageReport {
            name: package.name.clone(),
            gpus: gpus.into_iter().map(str::to_owned).collect(),
            outcomes: self.machine.gpus.iter().map(outcome).collect(),
        }
    }

    fn outcome(&self, package: &Package, gpu: &MachineGpu, taken_for: &Gpu) -> Outcome {
        let target = gpu.target_as(taken_for);
        outcome::of(
            package,
            Device { real: gpu.gpu, target, expected: &self.expected, look_up: self.look_up },
        )
    }

    /// The variable for all GPUs is tried first. Where that will not do, each GPU has one of its own.
    fn better_overrides(&self) -> Vec<OverrideEffect> {
        let gpus = &self.machine.gpus;
        let has_own_variable = |gpu: &MachineGpu| {
            gpu.set_override.as_ref().is_some_and(|it| it.variable != OVERRIDE_VARIABLE)
        };
        let mut for_all = None;
        if !gpus.iter().any(has_own_variable) {
            for_all = self.best_value(OVERRIDE_VARIABLE, Vec::from_iter(0..gpus.len()));
        }
        let is_one_kind =
            gpus.iter().all(|gpu| gpu.target() == gpus[0].target() && !has_own_variable(gpu));
        if is_one_kind || for_all.as_ref().is_some_and(OverrideEffect::is_advisable) {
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
        let reals =
            Vec::from_iter(positions.iter().map(|&position| self.machine.gpus[position].gpu));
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

    fn removals(&self) -> Vec<OverrideEffect> {
        let mut by_variable = BTreeMap::<_, Vec<_>>::new();
        for (position, gpu) in self.machine.gpus.iter().enumerate() {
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
        let mut effect = OverrideEffect {
            variable: variable.to_owned(),
            taken_for,
            gpus,
            helps: Vec::new(),
            harms: Vec::new(),
            too_large: Vec::new(),
        };
        for (package, report) in self.packages.iter().zip(&self.reports) {
            for &position in &effect.gpus {
                let gpu = &self.machine.gpus[position];
                let then = self.outcome(package, gpu, taken_for.unwrap_or(gpu.gpu));
                // An override that cannot work has to go in any case, so it is no measure.
                let without =
                    (!gpu.gets_fitting_code()).then(|| self.outcome(package, gpu, gpu.gpu));
                let now = without.as_ref().unwrap_or(&report.outcomes[position]);
                if then.problems.iter().any(|problem| problem.cause == Cause::TooLarge) {
                    effect.too_large.push(package.name.clone());
                }
                // A package that runs in part is harmed if any more of it fails.
                let is_worse = then.verdict < now.verdict
                    || (then.verdict == Verdict::Partly
                        && now.verdict == Verdict::Partly
                        && fails_elsewhere(&then, now));
                if is_worse {
                    effect.harms.push(package.name.clone());
                } else if then.verdict > now.verdict {
                    effect.helps.push(package.name.clone());
                }
            }
        }
        for names in [&mut effect.helps, &mut effect.harms, &mut effect.too_large] {
            names.dedup();
        }
        effect
    }
}

/// Whether one outcome has a problem in a file in which the other has none.
fn fails_elsewhere(one: &Outcome, other: &Outcome) -> bool {
    let known: HashSet<_> = other.problems.iter().map(|problem| &problem.path).collect();
    one.problems.iter().any(|problem| !known.contains(&problem.path))
}
