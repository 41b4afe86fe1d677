//! `slim` over paths: which file each result goes to, and in which order.

use std::fs;
use std::path::{Path, PathBuf};

use hashbrown::HashSet;

use super::check::{self, Counts};
use super::file::{self, Slimmed};
use super::folder::{self, NewFolder};
use super::goal::Goal;
use super::links::{self, HardLinks};
use super::outcome::{Action, FileOutcome};
use super::survey::{Fate, FilePlans, Surveyor};
use super::wheel;
use crate::container::zip_writer;
use crate::diagnostic::{Error, Result};
use crate::files::contents::Contents;
use crate::files::output::{self, Draft};
use crate::files::patch_lock;
use crate::policy::{ExitCode, exit_code_of};
use crate::resources::context::Observer;
use crate::text::name::printable_path;
use crate::tree::{DiskFile, FileId, Origin, RunFacts};
use crate::verify::Demands;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Destination<'d> {
    Output(&'d Path),
    InPlace,
    Nowhere,
}

pub(crate) struct SlimJob<'j> {
    pub paths: &'j [PathBuf],
    pub destination: Destination<'j>,
    pub goal: Goal,
    pub max_inflated: Option<u64>,
}

#[derive(Default)]
pub(crate) struct Slimming {
    pub(super) files: Vec<FileOutcome>,
    pub failures: Vec<Error>,
}

impl Slimming {
    pub fn exit_code(&self) -> ExitCode {
        self.failures.iter().map(exit_code_of).fold(ExitCode::Done, ExitCode::max)
    }
}

/// One run of a job.
struct Work<'w> {
    job: &'w SlimJob<'w>,
    destination: Destination<'w>,
    surveyor: Surveyor<'w>,
    new_folder: Option<NewFolder<'w>>,
    replaced: HardLinks,
    observer: &'w dyn Observer,
}

impl SlimJob<'_> {
    pub fn writes_to_standard_output(&self) -> bool {
        matches!(self.destination, Destination::Output(out) if output::is_standard_output(out))
    }

    pub fn run(&self, observer: &dyn Observer) -> Result<Slimming> {
        // It is read more than once, which a pipe would not allow.
        let is_stream = |it: &&PathBuf| {
            it.as_os_str() == "-" || it.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir())
        };
        if let Some(stream) = self.paths.iter().find(is_stream) {
            return Err(Error::unusable(
                stream,
                "only a regular file or a folder can be slimmed. Save it to a file first.",
            ));
        }
        let (destination, new_folder) = match (self.destination, self.paths) {
            (Destination::Output(_), [_, _, ..]) => {
                return Err(Error::invalid_option(
                    "-o takes one input. To slim several, use --in-place.",
                ));
            }
            (Destination::Output(out), [path]) if output::is_same_entry(out, path) => {
                (Destination::InPlace, None)
            }
            (Destination::Output(out), [path]) if path.is_dir() => {
                (self.destination, Some(NewFolder::new(path, out)?))
            }
            _ => (self.destination, None),
        };
        let surveyor = Surveyor::new(&self.goal, self.max_inflated)?;
        Work {
            job: self,
            destination,
            surveyor,
            new_folder,
            replaced: HardLinks::default(),
            observer,
        }
        .run()
    }
}

impl Work<'_> {
    fn run(self) -> Result<Slimming> {
        let facts = self.surveyor.read(self.job.paths, &HashSet::new(), self.observer);
        let mut plans = self.surveyor.plans(&facts)?;
        let mut files = Vec::new();
        for (id, file) in facts.tree.files.iter().enumerate() {
            // An archive that only a library leads to was not named, and is not ours to change.
            let is_ours = !matches!(file.name.origin, Origin::Needed { .. });
            files.extend(plans.remove(&FileId(id)).filter(|_| is_ours).map(|plans| (file, plans)));
        }
        let removed = HashSet::from_iter(
            files
                .iter()
                .filter(|(file, plans)| is_to_go(file, plans))
                .map(|(file, _)| &*file.name.path),
        );
        self.check_without(&removed, &facts)?;
        let links = links::leading_to(&removed, self.job.paths);

        let mut slimming = Slimming { files: Vec::new(), failures: facts.errors.clone() };
        let mut changed = Vec::new();
        for (file, plans) in &files {
            match self.slim_and_write(file, plans, removed.contains(&*file.name.path)) {
                Ok(outcome) => {
                    let is_changed = matches!(outcome.action, Action::Slimmed | Action::Removed);
                    changed.extend(is_changed.then_some(&*file.name.path));
                    slimming.files.push(outcome);
                }
                Err(error) => slimming.failures.push(error.in_file(&file.name.path)),
            }
        }
        for link in &links {
            if self.destination == Destination::InPlace && !link.exists() {
                let failure = fs::remove_file(link).err();
                slimming.failures.extend(failure.map(|error| Error::io(link, "remove it", &error)));
            }
            changed.push(link);
        }
        // A new folder is written whole or not at all.
        if self.new_folder.is_some() && !slimming.failures.is_empty() {
            slimming.files.clear();
            return Ok(slimming);
        }
        slimming.failures.extend(self.finish_folders(&changed).err());
        Ok(slimming)
    }

    /// Nothing is removed unless the rest is as whole for the kept GPUs as it was.
    fn check_without(&self, removed: &HashSet<&Path>, facts: &RunFacts<Demands>) -> Result<()> {
        if removed.is_empty() {
            return Ok(());
        }
        let count = |facts: &RunFacts<Demands>| Counts::of(facts, &self.job.goal.modes);
        let rest = self.surveyor.read(self.job.paths, removed, self.observer);
        check::same_findings(&count(&rest), || Ok(count(facts)))
    }

    fn slim_and_write(
        &self,
        file: &DiskFile,
        plans: &FilePlans,
        is_to_go: bool,
    ) -> Result<FileOutcome> {
        if let Some(failure) = &plans.failure {
            return Err(failure.clone());
        }
        let path = &*file.name.path;
        let old = match self.destination {
            Destination::InPlace => Contents::of(path, patch_lock::open(path), self.observer)?,
            Destination::Output(_) | Destination::Nowhere => Contents::open(path, self.observer)?,
        };
        if is_to_go {
            if self.destination == Destination::InPlace {
                fs::remove_file(path).map_err(|error| Error::io(path, "remove it", &error))?;
            }
            return Ok(as_a_whole(path, plans, old.metadata.len(), Action::Removed));
        }
        let Slimmed { outcome, new } = old.read_by(|| self.slim(file, plans, &old))?;
        if outcome.action == Action::Left && file.name.is_named() && self.job.paths.len() == 1 {
            let reasons = Vec::from_iter(outcome.reasons).join(", and ");
            return Err(Error::refused(reasons, "So it cannot be slimmed."));
        }
        self.write(path, &old, new.as_ref())?;
        Ok(outcome)
    }

    fn slim(&self, file: &DiskFile, plans: &FilePlans, old: &Contents) -> Result<Slimmed> {
        let (path, size) = (&*file.name.path, old.metadata.len());
        let (goal, context) = (&self.job.goal, &self.surveyor.verifier.context);
        let left = |reason: &str| {
            let outcome = FileOutcome {
                reasons: [reason.to_owned()].into(),
                ..as_a_whole(path, plans, size, Action::Left)
            };
            Ok(Slimmed { outcome, new: None })
        };
        let slimmed = match &plans.own {
            _ if is_behind_link(file) => return left("it is a link to a file outside the folder"),
            Some(plan) if plan.fate == Fate::Repack => {
                file::slim(old, printable_path(path), plan, goal, context)?
            }
            Some(plan) if plan.fate == Fate::Remove => {
                return left("a file that is named itself is never removed");
            }
            Some(plan) => Slimmed { outcome: plan.outcome(printable_path(path), size), new: None },
            None if zip_writer::members(old.bytes()).is_ok() => {
                wheel::slim(old, printable_path(path), &plans.members, goal, context)?
            }
            None => {
                return left("of all packages, only wheels and other zip archives can be slimmed");
            }
        };
        if let Some(new) = &slimmed.new {
            let name = printable_path(path);
            let findings = self.surveyor.findings(&name, new.input())?;
            check::same_findings(&findings, || self.surveyor.findings(&name, old.input()))?;
        }
        Ok(slimmed)
    }

    fn write(&self, path: &Path, old: &Contents, new: Option<&Contents>) -> Result<()> {
        match (self.destination, new) {
            (Destination::Output(out), _) => {
                let written = match (&self.new_folder, new) {
                    (Some(folder), Some(new)) => folder.write(path, new),
                    (Some(_), None) => Ok(()),
                    (None, _) => {
                        output::write(out, &new.unwrap_or(old).bytes().into(), new.unwrap_or(old))
                    }
                };
                written.map_err(|error| Error::io(out, "write it", &error))
            }
            (Destination::InPlace, Some(new)) => {
                let cannot_replace = |error| Error::io(path, "replace it", &error);
                let draft = Draft::replacing(path, &old.metadata, &new.bytes().into(), new)
                    .map_err(cannot_replace)?;
                draft.sync().map_err(cannot_replace)?;
                if !output::is_current(path, old) {
                    return Err(Error::unusable(
                        path,
                        "it was replaced while it was slimmed. Slim it when the build has finished.",
                    ));
                }
                self.replaced
                    .link_or_write(&old.metadata, path, || draft.replace())
                    .map_err(cannot_replace)
            }
            (Destination::InPlace, None) | (Destination::Nowhere, _) => Ok(()),
        }
    }

    /// `changed` are the files that have been slimmed or removed.
    fn finish_folders(self, changed: &[&Path]) -> Result<()> {
        if let Some(folder) = self.new_folder {
            folder.copy_others(&changed.iter().copied().collect(), self.observer)?;
            let places = Vec::from_iter(changed.iter().map(|file| folder.place_of(file)));
            folder::update_records(folder.path(), &places)?;
            return folder.finish();
        }
        let changed = Vec::from_iter(changed.iter().map(|file| file.to_path_buf()));
        for root in self
            .job
            .paths
            .iter()
            .filter(|it| it.is_dir() && self.destination == Destination::InPlace)
        {
            folder::update_records(root, &changed)?;
        }
        Ok(())
    }
}

/// A link that was met in a folder is read only if it leads outside of all PATHs.
fn is_behind_link(file: &DiskFile) -> bool {
    !file.name.is_named() && file.name.path.is_symlink()
}

/// Newer versions of AOTriton keep each GPU's stores in zip archives, which go as a whole.
fn is_to_go(file: &DiskFile, plans: &FilePlans) -> bool {
    let is_store = file.name.path.iter().any(|name| name == "aotriton.images");
    let serves_only_others = match &plans.own {
        Some(plan) => plan.fate == Fate::Remove,
        None => is_store && plans.members.values().all(|plan| plan.fate == Fate::Remove),
    };
    serves_only_others && plans.failure.is_none() && !file.name.is_named() && !is_behind_link(file)
}

/// The outcome of a file that goes or stays with all that is in it.
fn as_a_whole(path: &Path, plans: &FilePlans, size: u64, action: Action) -> FileOutcome {
    let mut outcome = FileOutcome::new(printable_path(path), action, size);
    let gpus =
        if action == Action::Removed { &mut outcome.gpus.dropped } else { &mut outcome.gpus.kept };
    for plan in plans.own.iter().chain(plans.members.values()) {
        gpus.extend(plan.targets.iter().map(ToString::to_string));
    }
    outcome
}
