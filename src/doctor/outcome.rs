//! How one package does on one GPU, read from the faults that `verify` has found for that GPU.

use super::diagnosis::{Cause, Outcome, Problem, Verdict};
use super::packages::Package;
use super::pieces::{Piece, PieceObject};
use crate::abi::{Feature, Gpu, Target};
use crate::diagnostic::{Fault, OtherMode, Rule, Subject};
use crate::policy;
use crate::tree::LookUp;

/// One GPU, and what the runtime takes it for.
#[derive(Clone, Copy)]
pub(super) struct Device<'d> {
    pub real: &'static Gpu,
    pub target: Target,
    /// All the targets that the run has expected. `target` is one of them.
    pub expected: &'d [Target],
    pub look_up: LookUp,
}

pub(super) fn of(package: &Package, device: Device) -> Outcome {
    let mut judge = Judge { device, has_own_hip: package.has_own_hip, problems: Vec::new() };
    let mut has_running_code = false;
    for piece in &package.pieces {
        has_running_code |= judge.piece(piece);
    }
    let mut problems = judge.problems;
    if has_running_code && device.target.gpu().is_some_and(|gpu| !device.real.runs_code_of(gpu)) {
        let message = format!(
            "its code for {} loads, but {} is not known to run it",
            device.target, device.real.name
        );
        problems.push(Problem { cause: Cause::ForeignCode, path: package.name.clone(), message });
    }
    problems.sort();
    problems.dedup();
    let verdict = match (problems.is_empty(), has_running_code) {
        (true, _) => Verdict::Runs,
        (false, true) => Verdict::Partly,
        (false, false) => Verdict::Fails,
    };
    Outcome { verdict, is_unused: problems.is_empty() && !has_running_code, problems }
}

struct Judge<'d> {
    device: Device<'d>,
    has_own_hip: bool,
    problems: Vec<Problem>,
}

impl Judge<'_> {
    fn add(&mut self, cause: Cause, piece: &Piece, message: &str) {
        self.problems.push(Problem {
            cause,
            path: piece.path.clone(),
            message: message.to_owned(),
        });
    }

    /// Adds the problems of a piece, and tells whether any of its code runs.
    fn piece(&mut self, piece: &Piece) -> bool {
        let mut can_load = true;
        for fault in &piece.faults {
            if let Some(cause) = self.cause_in_file(fault, piece) {
                can_load &= !matches!(cause, Cause::Unloadable | Cause::OtherHip | Cause::Release);
                self.add(cause, piece, &fault.message);
            }
        }
        let Device { target, expected, look_up, .. } = self.device;
        let position =
            expected.iter().position(|&it| it == target).expect("the run has expected it");
        let mut has_code = piece
            .split
            .is_some_and(|library| library.lacking(target, look_up) < library.split.units.len());
        for choice in piece.offer.iter().flat_map(|offer| &offer.choices) {
            let mut do_all_load = choice.is_covered[position];
            for object in &choice.picks[position] {
                do_all_load &= self.object(&piece.objects[object], piece);
            }
            has_code |= do_all_load;
        }
        if piece.archive.is_some() {
            let runs = |object: &&PieceObject| object.target.is_some_and(|own| own.serves(target));
            for object in piece.objects.values().filter(runs) {
                has_code |= self.object(object, piece);
            }
        }
        has_code && can_load
    }

    /// Adds the problems of an object that the GPU picks, and tells whether it loads.
    fn object(&mut self, object: &PieceObject, piece: &Piece) -> bool {
        let mut can_load = true;
        for fault in &object.faults {
            let cause = match fault.subject {
                _ if !policy::is_error_by_default(fault) => continue,
                _ if fault.rule == Rule::RocmRelease && self.has_own_hip => continue,
                _ if fault.rule == Rule::RocmRelease => Cause::Release,
                Subject::Kernel(_) | Subject::Handle(..) => Cause::KernelsFail,
                _ => Cause::Damaged,
            };
            can_load &= cause == Cause::KernelsFail;
            self.add(cause, piece, &fault.message);
        }
        if object.demands.too_large_for.contains(&self.device.real.mach) {
            let message =
                format!("a kernel needs more registers or LDS than {} has", self.device.real.name);
            self.add(Cause::TooLarge, piece, &message);
        }
        can_load
    }

    /// It is `None` for a fault that does not keep code from running on this GPU.
    fn cause_in_file(&self, fault: &Fault, piece: &Piece) -> Option<Cause> {
        if !self.concerns_device(fault) {
            return None;
        }
        match fault.rule {
            Rule::RocmRelease | Rule::HostRuntime if self.has_own_hip => None,
            Rule::RocmRelease => Some(Cause::Release),
            Rule::HostRuntime => Some(Cause::OtherHip),
            Rule::TargetMissing if piece.split.is_some() => Some(Cause::NoDevicePackage),
            Rule::IndexMissing if fault.subject == Subject::Whole => Some(Cause::NoDevicePackage),
            Rule::TargetMissing | Rule::IndexMissing => Some(cause_of_gap(&fault.subject)),
            Rule::DeviceLinkMissing | Rule::CodeUnread => Some(Cause::Damaged),
            _ if !policy::is_error_by_default(fault) => None,
            Rule::HostUnloadable => Some(Cause::Unloadable),
            Rule::IndexDangling => Some(Cause::FilesMissing),
            _ => Some(Cause::Damaged),
        }
    }

    /// The run has expected other targets too, and a fault may be about one of those.
    fn concerns_device(&self, fault: &Fault) -> bool {
        let target = self.device.target;
        match &fault.subject {
            Subject::Gap { gpu, .. } => *gpu == target,
            Subject::Feature(Feature::GenericOnGfx906) => {
                target.gpu().is_some_and(|gpu| gpu.name == "gfx906")
            }
            Subject::Feature(Feature::Gpu(name)) => {
                Gpu::by_name(name).is_none_or(|gpu| !self.is_another_expected_gpu(gpu.mach))
            }
            Subject::IndexedFile { gpu, .. } => {
                gpu.is_none_or(|mach| !self.is_another_expected_gpu(mach))
            }
            Subject::Whole
            | Subject::Kernel(_)
            | Subject::Handle(..)
            | Subject::Symbol(_)
            | Subject::Feature(_)
            | Subject::Name(_) => true,
        }
    }

    fn is_another_expected_gpu(&self, mach: u8) -> bool {
        let Device { target, expected, .. } = self.device;
        mach != target.mach && expected.iter().any(|other| other.mach == mach)
    }
}

fn cause_of_gap(subject: &Subject) -> Cause {
    let Subject::Gap { other_mode: Some(mode), .. } = subject else { return Cause::NoCode };
    match mode {
        OtherMode::Xnack => Cause::OtherXnack,
        OtherMode::Ecc => Cause::OtherEcc,
    }
}
