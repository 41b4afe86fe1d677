//! Finds the machine, runs `verify` for it, and has the facts turned into verdicts.

use std::path::{Path, PathBuf};

use super::diagnosis::{Diagnosis, Verdict};
use super::machine::{FoundRocm, Machine, Searched};
use super::verdicts;
use super::{environment, topology};
use crate::abi::{Release, Target};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::files::discovery::Discovery;
use crate::policy::{ExitCode, Settings, exit_code_of};
use crate::report::{Mention, Skipped};
use crate::resources::context::Observer;
use crate::run::scan::{Scan, Sharing};
use crate::run::verify::Verifier;
use crate::text::name::printable_path;
use crate::text::pattern::PathPattern;
use crate::tree::{DiskFile, FileState, RunFacts};
use crate::verify::{self, Demands};

/// These rules take time, or do not keep code from running in AMD's own runtimes.
const ALLOWED: [&str; 3] = ["bundle-hash", "handle-unbound", "host-symbol-missing"];
/// ROCr picks among its own kernels by rules of its own, and so has one for every GPU that it knows.
const RUNTIME: &str = "libhsa-runtime64*";

pub(crate) struct DoctorJob<'j> {
    /// Without any, the active environment and ROCm are read.
    pub paths: &'j [PathBuf],
    /// Without any, the GPUs are those of the topology.
    pub gpus: &'j [String],
    pub topology: Option<&'j Path>,
    pub rocm: Option<Release>,
    pub max_inflated: Option<u64>,
}

pub(crate) struct Consultation {
    pub machine: Machine,
    pub diagnosis: Diagnosis,
    /// What kept files from being read. Nothing is known of those.
    pub failures: Vec<Error>,
    /// The links to folders that were not read.
    pub links: Vec<Skipped>,
}

impl Consultation {
    pub fn exit_code(&self) -> ExitCode {
        let all_run =
            self.diagnosis.packages.iter().all(|package| package.verdict() == Verdict::Runs);
        let of_verdicts = if all_run { ExitCode::Done } else { ExitCode::Fault };
        self.failures.iter().map(exit_code_of).fold(of_verdicts, ExitCode::max)
    }
}

impl DoctorJob<'_> {
    pub fn run(&self, observer: &dyn Observer) -> Result<Consultation> {
        let machine = self.find_machine()?;
        let facts = self.verify(&machine, observer)?;

        let files = &facts.tree.files;
        let (passed_over, read): (Vec<_>, Vec<_>) =
            files.iter().partition(|it| it.is_passed_over());
        let read_paths = Vec::from_iter(read.into_iter().map(path_of));
        let owners = environment::owners(&read_paths, passed_over.into_iter().map(path_of));
        let diagnosis = verdicts::diagnose(&machine, &facts, &owners);
        let mut failures = facts.errors.clone();
        for file in files {
            if let FileState::Failed(error) = &file.state {
                failures.push(Error::clone(error));
            }
        }
        if diagnosis.packages.is_empty() {
            return Err(failures.into_iter().next().unwrap_or_else(|| no_device_code(&machine)));
        }
        // Among several PATHs, one without code is no failure.
        failures.retain(|error| error.kind() != ErrorKind::NoCodeObject);
        let links = facts.skipped.into_iter().filter(|it| it.mention == Mention::Named).collect();
        Ok(Consultation { machine, diagnosis, failures, links })
    }

    fn find_machine(&self) -> Result<Machine> {
        let named = Target::typed_list(self.gpus).map_err(Error::invalid_option)?;
        let folder = self.topology.unwrap_or(Path::new(topology::DEFAULT_FOLDER));
        let topology = named.is_empty().then(|| folder.to_owned());
        let gpus = match &topology {
            Some(folder) => topology::gpus(folder)?,
            None => named.into_iter().map(topology::named_gpu).collect::<Result<_>>()?,
        };
        let mut searched = Vec::from_iter(
            self.paths.iter().map(|path| Searched { path: path.clone(), named_by: None }),
        );
        if searched.is_empty() {
            searched = environment::default_places();
        }
        if searched.is_empty() {
            let text = "no virtual or conda environment is active, and there is no ROCm in ROCM_PATH or /opt/rocm. \
                        Activate the environment, or name its folder: kdbind doctor PATH.";
            return Err(Error::invalid_option(text));
        }
        let named_rocm = self.rocm.map(|release| FoundRocm { release, source: None });
        Ok(Machine {
            gpus,
            topology,
            rocm: named_rocm.or_else(|| environment::rocm_in(&searched)),
            searched,
        })
    }

    fn verify(&self, machine: &Machine, observer: &dyn Observer) -> Result<RunFacts<Demands>> {
        let mut verifier = Verifier::new(Settings {
            allow: ALLOWED.map(str::to_owned).into(),
            rocm: machine.rocm.as_ref().map(|rocm| rocm.release),
            exclude: vec![PathPattern::new(RUNTIME).map_err(Error::invalid_option)?],
            max_inflated: self.max_inflated,
            ..Settings::default()
        })?;
        verifier.checks.expected = verdicts::expected_targets(machine);
        verifier.checks.real_gpus = machine.gpus.iter().map(|gpu| gpu.gpu).collect();
        verifier.checks.skips_other_gpus = true;
        verifier.checks.blames_files = true;

        let paths = Vec::from_iter(machine.searched.iter().map(|place| place.path.clone()));
        let scan = Scan { context: &verifier.context, observer, sharing: Sharing::ByContents };
        let mut facts = scan.run(Discovery::find(&paths, &verifier.excluded), |task| {
            task.read(|input| verify::file(input, None, &verifier.checks, task.context))
        });
        facts.faults.extend(verify::across_files(&facts.tree, &verifier.checks));
        Ok(facts)
    }
}

fn path_of(file: &DiskFile) -> &Path {
    &file.name.path
}

fn no_device_code(machine: &Machine) -> Error {
    let paths = Vec::from_iter(machine.searched.iter().map(|it| printable_path(&it.path)));
    let text = format!(
        "nothing in {} has code for an AMD GPU. The packages there may be builds for CPUs or for CUDA, or may \
         compile their kernels when they run.",
        paths.join(" or ")
    );
    Error::new(ErrorKind::NoCodeObject, text)
}
