//! `patch` over paths: which file each result goes to.

use std::fs;
use std::path::{Path, PathBuf};

use super::patch::whole_file;
use super::scan::{Scan, Sharing, Task};
use crate::diagnostic::{Error, Result};
use crate::files::contents::Contents;
use crate::files::discovery::Discovery;
use crate::files::output::{self, Draft, is_current, is_same_entry};
use crate::files::standard::is_standard_stream;
use crate::files::{heap, patch_lock};
use crate::patch::{PatchOptions, Patched, Strictness};
use crate::policy;
use crate::report::{Description, Run};
use crate::resources::context::{Context, Observer};
use crate::text::name::printable;
use crate::text::pattern::PathPatterns;
use crate::tree::{FileFacts, Origin};

/// How often a file may be replaced by someone else while it is being patched.
const ATTEMPTS: usize = 8;

pub(crate) struct PatchJob<'j> {
    pub paths: &'j [PathBuf],
    /// Without it, each file is patched in place.
    pub output: Option<&'j Path>,
    pub is_dry_run: bool,
    pub options: PatchOptions,
}

impl PatchJob<'_> {
    /// Whether the patched bytes go to standard output, so that the report cannot.
    pub fn writes_to_standard_output(&self) -> bool {
        let reads_standard_input = self.paths.iter().any(|path| is_standard_stream(path));
        !self.is_dry_run && self.output.map_or(reads_standard_input, output::is_standard_output)
    }

    pub fn run(&self, observer: &dyn Observer) -> Result<Run> {
        self.options.validate()?;
        if self.output.is_some() && (self.paths.len() > 1 || self.paths[0].is_dir()) {
            let text = "-o takes one input file. Without -o, each input is patched in place.";
            return Err(Error::invalid_option(text));
        }
        // A patch breaks hard links, so each name needs its own.
        let scan = Scan {
            context: &Context::new(self.options.max_inflated),
            observer,
            sharing: Sharing::None,
        };
        let facts =
            scan.run(Discovery::find(self.paths, PathPatterns::NONE), |task| self.file(task));
        let mut run = policy::judge_patches(facts);
        if run.failures.is_empty() {
            run.warnings.extend(self.unknown_handles(&run));
        }
        Ok(run)
    }

    /// One object may lack a handle that `--bind` names, but if all do, the name is likely wrong.
    fn unknown_handles(&self, run: &Run) -> Vec<Error> {
        let mut warnings = Vec::new();
        for (handle, _) in &self.options.bind {
            let name = printable(handle);
            if !run.objects().flat_map(|object| &object.handles).any(|it| it.symbol == name) {
                warnings.push(Error::invalid_option(format!(
                    "no code object has the handle '{name}' that --bind names."
                )));
            }
        }
        warnings
    }

    fn file(&self, task: &Task) -> Result<FileFacts<Description>> {
        let is_read_only =
            task.file.is_behind_link || matches!(task.file.name.origin, Origin::Needed { .. });
        if self.is_dry_run || is_read_only {
            let contents = Contents::open(task.path(), task.observer)?;
            return contents.read_by(|| Ok(self.patch(task, &contents)?.facts));
        }
        match self.output {
            Some(out) if is_same_entry(out, task.path()) => self.in_place(task),
            Some(out) => self.write_to(task, out),
            None if is_standard_stream(task.path()) => self.write_to(task, task.path()),
            None => self.in_place(task),
        }
    }

    fn patch<'a>(&self, task: &'a Task, contents: &'a Contents) -> Result<Patched<'a>> {
        // Where several files are patched at once, each thread has a heap of its own.
        if task.is_alone {
            heap::prepare_for_patch(contents.bytes());
        }
        let strictness =
            if task.file.name.is_named() { Strictness::MustHave } else { Strictness::MayLack };
        whole_file(task.input(contents), &self.options, strictness, task.context)
            .map_err(|error| error.in_file(task.path()))
    }

    fn write_to(&self, task: &Task, out: &Path) -> Result<FileFacts<Description>> {
        let contents = Contents::open(task.path(), task.observer)?;
        contents.read_by(|| {
            let Patched { facts, new_bytes } = self.patch(task, &contents)?;
            if new_bytes.is_some() || is_standard_stream(out) || !is_current(out, &contents) {
                let bytes = new_bytes.unwrap_or_else(|| contents.bytes().into());
                output::write(out, &bytes, &contents)
                    .map_err(|error| Error::io(out, "write it", &error))?;
            }
            Ok(facts)
        })
    }

    fn in_place(&self, task: &Task) -> Result<FileFacts<Description>> {
        let path = task.path();
        if task.file.name.is_named() && fs::metadata(path).is_ok_and(|metadata| !metadata.is_file())
        {
            return Err(Error::unusable(
                path,
                "only a regular file can be patched in place. Name an output with -o.",
            ));
        }
        for _ in 0..ATTEMPTS {
            let contents = Contents::of(path, patch_lock::open(path), task.observer)?;
            if let Some(facts) = contents.read_by(|| self.try_in_place(task, &contents))? {
                return Ok(facts);
            }
        }
        Err(Error::unusable(
            path,
            "it keeps changing while it is patched. Patch it when the build has finished.",
        ))
    }

    /// Gives `None` if another program has replaced the file meanwhile. A file that a linker has just
    /// written must not give way to a patch of the one before it.
    fn try_in_place(
        &self,
        task: &Task,
        contents: &Contents,
    ) -> Result<Option<FileFacts<Description>>> {
        let path = task.path();
        let cannot_replace = |error| Error::io(path, "replace it", &error);
        let Patched { facts, new_bytes } = self.patch(task, contents)?;
        let Some(bytes) = new_bytes else { return Ok(Some(facts)) };
        let draft =
            Draft::replacing(path, &contents.metadata, &bytes, contents).map_err(cannot_replace)?;
        draft.sync().map_err(cannot_replace)?;
        if !is_current(path, contents) {
            return Ok(None);
        }
        draft.replace().map_err(cannot_replace)?;
        Ok(Some(facts))
    }
}
