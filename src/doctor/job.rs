//! Finds the machine, runs `verify` for it, and has the facts turned into verdicts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use hashbrown::{HashMap, HashSet};

use super::diagnosis::{Diagnosis, PackageReport, Verdict};
use super::distributions::Distributions;
use super::machine::Machine;
use super::packages::{self, Owners, Package};
use super::places::Unreached;
use super::remedies::Remedies;
use super::survey::{Question, Survey};
use super::verdicts::{self, Doctor};
use super::{command, opening, pieces, unread};
use crate::abi::Release;
use crate::diagnostic::{Error, ErrorKind, Result, Rule};
use crate::files::discovery::Discovery;
use crate::policy::{ExitCode, Settings, exit_code_of};
use crate::resources::context::Observer;
use crate::run::scan::{Scan, Sharing};
use crate::run::verify::Verifier;
use crate::text::name::printable_path;
use crate::text::pattern::PathPatterns;
use crate::tree::{FileState, RunFacts};
use crate::verify::{self, Demands};

/// These rules take time, or do not keep code from running in AMD's own runtimes.
const ALLOWED: [&str; 3] = ["bundle-hash", "handle-unbound", "host-symbol-missing"];

pub(crate) struct DoctorJob<'j> {
    pub question: Question<'j>,
    pub max_inflated: Option<u64>,
}

pub(crate) struct Consultation {
    pub machine: Machine,
    pub diagnosis: Diagnosis,
    /// What kept files from being opened. Nothing is known of those.
    pub failures: Vec<Error>,
}

impl Consultation {
    pub fn exit_code(&self) -> ExitCode {
        let all_run =
            self.diagnosis.packages.iter().all(|package| package.verdict() == Verdict::Runs);
        let of_verdicts = if all_run { ExitCode::Done } else { ExitCode::Fault };
        self.failures.iter().map(exit_code_of).fold(of_verdicts, ExitCode::max)
    }

    /// Each problem as a failure, for `verify --doctor`.
    pub fn into_failures(self) -> Vec<Error> {
        let outcomes = self.diagnosis.packages.into_iter().flat_map(|package| package.outcomes);
        let problems = BTreeSet::from_iter(outcomes.flat_map(|outcome| outcome.problems));
        problems
            .into_iter()
            .map(|it| Error::new(ErrorKind::Refused, it.message).at(it.path))
            .collect()
    }
}

/// The run over all files.
struct FirstRun {
    facts: RunFacts<Demands>,
    /// The release that it has checked for.
    release: Option<Release>,
    unreached: Vec<Unreached>,
}

impl DoctorJob<'_> {
    pub fn run(&self, observer: &dyn Observer) -> Result<Consultation> {
        let Survey { mut machine, discovery, unreached } = self.question.survey()?;
        let release = machine.release().or_else(|| self.question.release_of_wheels());
        let facts = self.verify(&machine, discovery, release, None, observer)?;
        machine.add_sites_of(&facts.tree);
        let first_run = FirstRun { facts, release, unreached };
        let diagnosis = self.examine(&machine, &first_run, observer)?;
        Ok(Consultation { machine, diagnosis, failures: failures_of(&first_run.facts) })
    }

    fn examine(
        &self,
        machine: &Machine,
        run: &FirstRun,
        observer: &dyn Observer,
    ) -> Result<Diagnosis> {
        let FirstRun { facts, release, unreached } = run;
        let read = facts.tree.files.iter().filter(|file| !file.is_passed_over());
        let distributions =
            Distributions::read(machine, &Vec::from_iter(read.map(|it| &*it.name.path)));
        let owners = Owners::new(&facts.tree, &distributions, machine);
        let mut packages = packages::of(pieces::of(facts), &owners);
        opening::open_all(&mut packages, &owners);
        let has_any_code = !packages.is_empty();
        unread::add(&mut packages, facts, &owners, unreached);
        let failures = failures_of(facts);
        if !has_any_code
            && (!failures.is_empty() || packages.iter().all(|it| it.problems.is_empty()))
        {
            return Err(failures.into_iter().next().unwrap_or_else(|| no_device_code(machine)));
        }

        let mut other_runs = Vec::new();
        for (other, files) in files_by_other_release(&packages, *release) {
            let paths = Vec::from_iter(machine.searched.iter().map(|place| place.path.clone()));
            let discovery = Discovery::find(&paths, PathPatterns::NONE);
            other_runs.push((
                other,
                self.verify(machine, discovery, Some(other), Some(&files), observer)?,
            ));
        }
        for (release, run) in &other_runs {
            take_pieces_from(run, packages.iter_mut().filter(|it| it.release == Some(*release)));
        }
        Ok(diagnose(machine, &packages, facts))
    }

    /// With `only`, all other files are passed over.
    fn verify(
        &self,
        machine: &Machine,
        discovery: Discovery,
        rocm: Option<Release>,
        only: Option<&HashSet<&Path>>,
        observer: &dyn Observer,
    ) -> Result<RunFacts<Demands>> {
        let allowed = ALLOWED.into_iter().chain(verify::INSTRUCTION_RULES.map(Rule::name));
        let mut verifier = Verifier::new(Settings {
            allow: allowed.map(str::to_owned).collect(),
            rocm,
            max_inflated: self.max_inflated,
            ..Settings::default()
        })?;
        let gpus = machine.gpus.visible.iter().chain(&machine.gpus.hidden);
        verifier.checks.expected = verdicts::expected_targets(machine);
        verifier.checks.real_gpus = gpus.map(|gpu| gpu.gpu).collect();
        verifier.checks.skips_other_gpus = true;
        verifier.checks.blames_files = true;
        verifier.checks.opening = match machine.is_this_one() {
            true => verify::OpeningChecks::Release,
            false => verify::OpeningChecks::ReleaseAndTag,
        };

        let scan = Scan { context: &verifier.context, observer, sharing: Sharing::ByContents };
        let mut facts = scan.run(discovery, |task| {
            if only.is_some_and(|files| !files.contains(task.path())) {
                return Err(Error::no_code_object("of another package"));
            }
            task.read(|input| verify::file(input, None, &verifier.checks, task.context))
        });
        facts.faults.extend(verify::across_files(&facts.tree, &verifier.checks));
        Ok(facts)
    }
}

/// Among several PATHs, one without code is no failure.
fn failures_of(facts: &RunFacts<Demands>) -> Vec<Error> {
    let mut failures = facts.errors.clone();
    for file in &facts.tree.files {
        if let FileState::Failed(error) = &file.state
            && error.kind() != ErrorKind::NoCodeObject
        {
            failures.push(Error::clone(error));
        }
    }
    failures
}

/// The files of the packages that get another HIP than the one that was checked for. Any kpack archive
/// may be theirs too.
fn files_by_other_release<'r>(
    packages: &[Package<'r>],
    checked: Option<Release>,
) -> BTreeMap<Release, HashSet<&'r Path>> {
    let mut by_release: BTreeMap<Release, HashSet<&Path>> = BTreeMap::new();
    for package in packages.iter().filter(|package| package.release != checked) {
        let files = package.pieces.iter().filter(|it| it.has_gpu_part).map(|piece| piece.file);
        for (release, file) in package.release.into_iter().cycle().zip(files) {
            by_release.entry(release).or_default().insert(file);
        }
    }
    for files in by_release.values_mut() {
        let pieces = packages.iter().flat_map(|package| &package.pieces);
        files.extend(pieces.filter(|piece| piece.archive.is_some()).map(|piece| piece.file));
    }
    by_release
}

fn take_pieces_from<'p, 'r: 'p>(
    run: &'r RunFacts<Demands>,
    packages: impl Iterator<Item = &'p mut Package<'r>>,
) {
    let mut by_path: HashMap<_, _> =
        pieces::of(run).into_iter().map(|it| (it.path.clone(), it)).collect();
    for piece in packages.flat_map(|package| &mut package.pieces) {
        if let Some(new) = by_path.remove(&piece.path) {
            *piece = pieces::Piece { opens: piece.opens, ..new };
        }
    }
}

fn diagnose(machine: &Machine, packages: &[Package], facts: &RunFacts<Demands>) -> Diagnosis {
    let doctor = Doctor { machine, expected: verdicts::expected_targets(machine) };
    let remedies = Remedies::new(&doctor, packages);
    let (selections, better_overrides) = remedies.plan();
    let mut reports = Vec::from_iter(packages.iter().map(|package| doctor.report(package)));
    reports.sort_by_key(PackageReport::verdict);
    let has_host = |package: &Package| package.pieces.iter().any(|piece| piece.host.is_some());
    let is_windows = |package: &Package| {
        package.pieces.iter().any(|it| it.host.is_some_and(|it| it.is_for_windows()))
    };
    let unchecked = packages
        .iter()
        .filter(|it| if machine.is_this_one() { is_windows(it) } else { has_host(it) });
    let unchecked = Vec::from_iter(unchecked);
    Diagnosis {
        command: command::of(machine, &paths_for_verify(machine, facts), &reports),
        packages: reports,
        better_overrides,
        removals: remedies.removals(),
        selections,
        unchecked: (!unchecked.is_empty())
            .then(|| unchecked.iter().flat_map(|it| it.unchecked.clone()).collect()),
    }
}

/// `verify` refuses a file without code, unless it must tell why `doctor` has failed that.
fn paths_for_verify<'m>(machine: &'m Machine, facts: &RunFacts<Demands>) -> Vec<&'m PathBuf> {
    let mut without_code = HashSet::new();
    for file in &facts.tree.files {
        let is_linked = facts.tree.members_of(file).iter().any(|member| member.uses_rocm());
        if matches!(&file.state, FileState::Failed(error) if error.found_instead.as_ref().is_some_and(|it| it.is_package))
            && !is_linked
        {
            without_code.insert(&file.name.path);
        }
    }
    machine
        .searched
        .iter()
        .map(|place| &place.path)
        .filter(|path| !without_code.contains(path))
        .collect()
}

fn no_device_code(machine: &Machine) -> Error {
    let paths = Vec::from_iter(machine.searched.iter().map(|it| printable_path(&it.path)));
    let text = format!(
        "nothing in {} has code for an AMD GPU or needs ROCm. The packages there may be builds for CPUs or for CUDA.",
        paths.join(" or ")
    );
    Error::new(ErrorKind::NoCodeObject, text)
}
