//! Turns the facts of a run of `verify` into a verdict for each package and GPU.
//!
//! That run expects every target that an override could make of the machine's GPUs. So the effect of
//! another setting is read from the same facts as the verdict, and no second model is needed.

use super::diagnosis::{Cause, Outcome, PackageReport, Problem, Verdict};
use super::machine::{Machine, MachineGpu};
use super::outcome::{self, Device};
use super::packages::Package;
use super::variables::is_known_to;
use crate::abi::{Gpu, Release, Target};

/// The targets that the run must expect.
pub(crate) fn expected_targets(machine: &Machine) -> Vec<Target> {
    let mut targets = Vec::new();
    for gpu in machine.gpus.visible.iter().chain(&machine.gpus.hidden) {
        for taken_for in gpu.taken_for().into_iter().chain([gpu.gpu]).chain(gpu.gpu.stand_ins()) {
            let target = gpu.target_as(taken_for);
            if !targets.contains(&target) {
                targets.push(target);
            }
        }
    }
    targets
}

/// A GPU of a process, and what the runtime takes it for. That is `None` if an override names no GPU.
#[derive(Clone, Copy)]
pub(super) struct Seen<'g> {
    pub gpu: &'g MachineGpu,
    pub taken_for: Option<&'static Gpu>,
}

impl<'g> Seen<'g> {
    pub fn as_set(gpu: &'g MachineGpu) -> Self {
        Self { gpu, taken_for: gpu.taken_for() }
    }

    /// An override that cannot work has to go in any case, so it is no measure for a remedy.
    pub fn without_harm(gpu: &'g MachineGpu) -> Self {
        Self {
            gpu,
            taken_for: gpu.taken_for().filter(|_| gpu.gets_fitting_code()).or(Some(gpu.gpu)),
        }
    }
}

pub(super) struct Doctor<'d> {
    pub machine: &'d Machine,
    pub expected: Vec<Target>,
}

impl Doctor<'_> {
    pub fn report(&self, package: &Package) -> PackageReport {
        let targets = package.pieces.iter().flat_map(|piece| piece.targets());
        let gpus = Target::sorted(targets.filter_map(Target::gpu).map(|gpu| gpu.name));
        let seen = Vec::from_iter(self.machine.gpus.visible.iter().map(Seen::as_set));
        let mut outcomes = self.outcomes(package, &seen, true);
        if self.machine.gpus.malformed_override.is_some() && !package.pieces.is_empty() {
            let why = "an override is not three numbers, so the runtime does not start";
            outcomes.fill_with(|| invalid_override(package, why));
        }
        PackageReport {
            name: package.name.clone(),
            gpus: gpus.into_iter().map(str::to_owned).collect(),
            outcomes,
            has_two_hips: package.has_two_hips,
        }
    }

    /// How a package does in a process with these GPUs. Without `counts_opening`, it is taken to open.
    pub fn outcomes(&self, package: &Package, seen: &[Seen], counts_opening: bool) -> Vec<Outcome> {
        let mut outcomes = Vec::new();
        for (position, &Seen { gpu, taken_for }) in seen.iter().enumerate() {
            let Some(taken_for) = taken_for else {
                outcomes.push(invalid_override(
                    package,
                    "the override names no GPU, so the runtime leaves this one out",
                ));
                continue;
            };
            let device = Device {
                real: gpu.gpu,
                target: gpu.target_as(taken_for),
                expected: &self.expected,
                blockers: &self.blockers(package, seen, position),
                is_release_named: self.machine.named_release().is_some()
                    || !self.machine.is_this_one(),
                counts_opening,
            };
            outcomes.push(outcome::of(package, device));
        }
        outcomes
    }

    /// HIP gives up on a bundle at the first GPU for which it has no code. Before ROCm 6 that costs every
    /// GPU its code, and then only the later ones, until 10.1 ends it. `--gpu` gives no order.
    fn blockers(&self, package: &Package, seen: &[Seen], position: usize) -> Vec<Target> {
        let others = match package.release {
            _ if !self.machine.is_this_one() => &[],
            None if !package.has_own_hip => &[],
            Some(release) if release >= Release(10, 1) => &[],
            Some(release) if release < Release(6, 0) => seen,
            Some(_) | None => &seen[..position],
        };
        let known = |it: &Seen| {
            Some(it.gpu.target_as(it.taken_for.filter(|gpu| is_known_to(gpu, package.release))?))
        };
        Target::in_order(others.iter().filter_map(known))
    }
}

fn invalid_override(package: &Package, message: &str) -> Outcome {
    let problem = Problem::new(Cause::InvalidOverride, package.name.clone(), message);
    let problems = [problem].into_iter().chain(package.problems.iter().cloned()).collect();
    Outcome { verdict: Verdict::Fails, is_unused: false, problems }
}
