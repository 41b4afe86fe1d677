//! How one package does on one GPU, read from the faults that `verify` has found for that GPU.

use super::diagnosis::{Cause, Outcome, Problem, Verdict};
use super::packages::Package;
use super::pieces::{Opens, Piece, PieceObject};
use crate::abi::{Feature, Gpu, Target, libraries};
use crate::diagnostic::{Fault, OtherMode, Rule, Subject, Unread};
use crate::policy;
use crate::tree::{ChoiceOffer, LookUp};

/// One GPU, and what the runtime takes it for.
#[derive(Clone, Copy)]
pub(super) struct Device<'d> {
    pub real: &'static Gpu,
    pub target: Target,
    /// All the targets that the run has expected. `target` is one of them.
    pub expected: &'d [Target],
    /// The GPUs at which HIP gives up on a bundle that has no code for them, before it serves this one.
    pub blockers: &'d [Target],
    /// The release is not just what the loader happens to find.
    pub is_release_named: bool,
    pub counts_opening: bool,
}

pub(super) fn of(package: &Package, device: Device) -> Outcome {
    let mut judge = Judge { device, package, problems: Vec::new() };
    let mut has_running_code = false;
    let has_gpu_part = package.pieces.iter().any(|piece| piece.has_gpu_part);
    // Code in files of its own is loaded by a library, so it needs one that opens.
    let has_host = |opens| package.pieces.iter().any(|it| it.host.is_some() && it.opens == opens);
    let is_all_closed = has_host(Opens::No) && !has_host(Opens::Yes);
    for piece in &package.pieces {
        let runs = judge.piece(piece) || (!has_gpu_part && judge.can_load(piece));
        let is_closed = piece.opens == Opens::No || is_all_closed;
        has_running_code |= runs && !(device.counts_opening && is_closed);
    }
    let mut problems = judge.problems;
    if device.counts_opening {
        problems.extend(package.problems.iter().cloned());
    }
    if has_running_code
        && has_gpu_part
        && device.target.gpu().is_some_and(|gpu| !device.real.runs_code_of(gpu))
    {
        let message = format!(
            "its code for {} loads, but {} is not known to run it",
            device.target, device.real.name
        );
        problems.push(Problem::new(Cause::ForeignCode, package.name.clone(), &message));
    }
    // Of several missing libraries, HIP says the most, and then any other of ROCm.
    let rank = |name: &String| (!libraries::is_hip(name), !libraries::is_of_rocm(name));
    problems.sort();
    problems.sort_by_cached_key(|problem| (problem.cause, problem.subject.as_ref().map(rank)));
    problems.dedup_by(|one, other| (&one.path, &one.message) == (&other.path, &other.message));
    let verdict = match (problems.is_empty(), has_running_code) {
        (true, _) => Verdict::Runs,
        (false, true) => Verdict::Partly,
        (false, false) => Verdict::Fails,
    };
    Outcome { verdict, is_unused: problems.is_empty() && !has_running_code, problems }
}

struct Judge<'d> {
    device: Device<'d>,
    package: &'d Package<'d>,
    problems: Vec<Problem>,
}

impl Judge<'_> {
    fn add(&mut self, cause: Cause, piece: &Piece, fault: &Fault) {
        // `verify` is told the machine's release, and not the package's own.
        let is_of_release = matches!(cause, Cause::Release | Cause::OtherHip);
        let fails_verify = policy::is_error_by_default(fault)
            && !(is_of_release && (self.package.has_own_hip || !self.device.is_release_named));
        self.problems.push(Problem {
            fails_verify,
            ..Problem::new(cause, piece.path.clone(), &fault.message)
        });
    }

    fn can_load(&self, piece: &Piece) -> bool {
        let mut causes = piece.faults.iter().filter_map(|fault| self.cause_in_file(fault, piece));
        !causes.any(|it| matches!(it, Cause::Unloadable | Cause::OtherHip | Cause::Release))
    }

    fn position_of(&self, target: Target) -> usize {
        self.device.expected.iter().position(|&it| it == target).expect("the run has expected it")
    }

    /// Adds the problems of a piece, and tells whether any of its code runs.
    fn piece(&mut self, piece: &Piece) -> bool {
        let mut causes = piece.faults.iter().filter_map(|fault| self.cause_in_file(fault, piece));
        let has_unread_part = causes.any(|cause| cause == Cause::Unread);
        for fault in &piece.faults {
            match self.cause_in_file(fault, piece) {
                // The code that seems to be missing may be in the part that was not read.
                Some(Cause::NoCode) if has_unread_part => {}
                Some(cause) => self.add(cause, piece, fault),
                None => {}
            }
        }
        let target = self.device.target;
        let look_up = LookUp::of(self.package.release);
        let position = self.position_of(target);
        let mut has_code = piece
            .split
            .is_some_and(|library| library.lacking(target, look_up) < library.split.units.len());
        for choice in piece.offer.iter().flat_map(|offer| &offer.choices) {
            let mut do_all_load = choice.is_covered[position];
            for object in &choice.picks[position] {
                do_all_load &= self.object(&piece.objects[object], piece);
            }
            has_code |= do_all_load && !self.is_blocked(choice, piece);
        }
        if piece.archive.is_some() {
            let runs = |object: &&PieceObject| object.target.is_some_and(|own| own.serves(target));
            for object in piece.objects.values().filter(runs) {
                has_code |= self.object(object, piece);
            }
        }
        has_code && self.can_load(piece)
    }

    /// Adds the problem of a bundle that has code for this GPU, if another keeps HIP from using it.
    fn is_blocked(&mut self, choice: &ChoiceOffer, piece: &Piece) -> bool {
        // A bundle that is one of a set is loaded for its own GPU alone.
        let has_gap = |other: Target| {
            piece
                .faults
                .iter()
                .any(|it| matches!(it.subject, Subject::Gap { gpu, .. } if gpu == other))
        };
        let blocks = |&&other: &&Target| {
            choice.is_bundle && !choice.is_covered[self.position_of(other)] && has_gap(other)
        };
        let Some(other) = self.device.blockers.iter().find(blocks).and_then(|it| it.gpu()) else {
            return false;
        };
        let message = format!(
            "it has no code for {}, so HIP does not load that for {} either",
            other.name, self.device.target
        );
        self.problems.push(Problem {
            subject: Some(other.name.to_owned()),
            fails_verify: true,
            ..Problem::new(Cause::Blocked, piece.path.clone(), &message)
        });
        true
    }

    /// Adds the problems of an object that the GPU picks, and tells whether it loads.
    fn object(&mut self, object: &PieceObject, piece: &Piece) -> bool {
        let mut can_load = true;
        for fault in &object.faults {
            let cause = match fault.subject {
                _ if !policy::is_error_by_default(fault) => continue,
                _ if fault.rule == Rule::RocmRelease && self.package.release.is_none() => continue,
                _ if fault.rule == Rule::RocmRelease => Cause::Release,
                Subject::Kernel(_) | Subject::Handle(..) => Cause::KernelsFail,
                _ => Cause::Damaged,
            };
            can_load &= cause == Cause::KernelsFail;
            self.add(cause, piece, fault);
        }
        if object.demands.too_large_for.contains(&self.device.real.mach) {
            let message =
                format!("a kernel needs more registers or LDS than {} has", self.device.real.name);
            self.problems.push(Problem::new(Cause::TooLarge, piece.path.clone(), &message));
        }
        can_load
    }

    /// It is `None` for a fault that does not keep code from running on this GPU.
    fn cause_in_file(&self, fault: &Fault, piece: &Piece) -> Option<Cause> {
        if !self.concerns_device(fault) {
            return None;
        }
        match fault.rule {
            Rule::RocmRelease | Rule::HostRuntime if self.package.release.is_none() => None,
            Rule::HostRuntime if !self.device.is_release_named || self.has_all_of_rocm() => None,
            Rule::RocmRelease => Some(Cause::Release),
            Rule::HostRuntime => Some(Cause::OtherHip),
            Rule::TargetMissing if piece.split.is_some() => Some(Cause::NoDevicePackage),
            // The folder of a named library is read as a PATH of its own.
            Rule::IndexMissing if fault.subject == Subject::Whole && piece.is_named => None,
            Rule::IndexMissing if fault.subject == Subject::Whole => Some(Cause::NoDevicePackage),
            Rule::TargetMissing | Rule::IndexMissing => Some(cause_of_gap(&fault.subject)),
            _ if matches!(fault.unread, Some(Unread::Package | Unread::ForeignPackage)) => None,
            Rule::CodeUnread | Rule::LimitExceeded => Some(Cause::Unread),
            Rule::DeviceLinkMissing => Some(Cause::Damaged),
            _ if !policy::is_error_by_default(fault) => None,
            Rule::HostUnloadable | Rule::HostGlibc => Some(Cause::Unloadable),
            Rule::IndexDangling => Some(Cause::FilesMissing),
            _ => Some(Cause::Damaged),
        }
    }

    /// Whether the package finds each library of ROCm beside its own HIP.
    fn has_all_of_rocm(&self) -> bool {
        self.package.has_own_hip
            && !self.package.unchecked.iter().any(|it| libraries::is_of_rocm(it))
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
