//! `verify` over paths, with its configuration, its baseline and the originals of `--against`.

use std::path::{Path, PathBuf};

use super::scan::{Scan, Sharing, Task};
use super::verify::Verifier;
use crate::container::Input;
use crate::diagnostic::{Error, Result};
use crate::files::configuration::is_present;
use crate::files::contents::{Contents, read_text};
use crate::files::discovery::Discovery;
use crate::policy::{Baseline, Settings};
use crate::report::Run;
use crate::resources::context::Observer;
use crate::text::name::printable_path;
use crate::tree::{FileFacts, FileName, Origin};
use crate::verify::{self, Checks, Demands};

pub(crate) fn run(
    paths: &[PathBuf],
    mut settings: Settings,
    observer: &dyn Observer,
) -> Result<Run> {
    let against = settings.against.take();
    let baseline = settings.baseline.take();
    let configuration = settings.configuration.take();
    let mut verifier = Verifier::new(settings)?;
    if let Some(path) = baseline {
        verifier.policy = verifier.policy.with_baseline(read_baseline(&path)?);
    }

    let mut discovery =
        Discovery::find_in_project(paths, &verifier.excluded, configuration.as_deref());
    let original = match against.as_deref() {
        None => Original::None,
        Some(tree) if tree.is_dir() => {
            discovery.expect_files_of(tree);
            Original::Tree(tree)
        }
        Some(file) => Original::File(file, Box::new(Contents::open(file, &())?)),
    };
    let sharing = if against.is_some() { Sharing::None } else { Sharing::ByContents };
    let scan = Scan { context: &verifier.context, observer, sharing };
    let facts = scan.run(discovery, |task| original.verify(task, &verifier.checks));
    Ok(Run {
        configuration: configuration.as_deref().map(printable_path),
        ..verifier.conclude(facts)
    })
}

fn read_baseline(path: &Path) -> Result<Baseline> {
    let text = read_text(path).map_err(|mut error| {
        if !is_present(path) {
            error.text += ". To make a baseline, run `verify` with `--format baseline` and \
                           redirect its output into this file.";
        }
        error
    })?;
    Baseline::parse(&text).map_err(|why| Error::unusable(path, why))
}

/// What `--against` names.
enum Original<'a> {
    None,
    /// It is read once, since it may be a pipe.
    File(&'a Path, Box<Contents<'a>>),
    Tree(&'a Path),
}

impl Original<'_> {
    fn verify(&self, task: &Task, checks: &Checks) -> Result<FileFacts<Demands>> {
        let verify_with = |original: Option<Input>| {
            task.read(|input| verify::file(input, original, checks, task.context))
        };
        let name = &task.file.name;
        if let Self::File(_, file) = self
            && !matches!(name.origin, Origin::Needed { .. })
        {
            return file
                .read_by(|| verify_with(Some(Input { excluded: task.excluded, ..file.input() })));
        }
        let Some(path) = self.path_of_twin(name) else { return verify_with(None) };
        let twin = match Contents::open_regular(&path, task.observer) {
            Ok(twin) => twin,
            // A file that has no code object needs no twin.
            Err(error) => {
                let facts = verify_with(None)?;
                return if facts.log.has_code || !facts.faults.is_empty() {
                    Err(error)
                } else {
                    Ok(facts)
                };
            }
        };
        let original = Input { is_named: false, excluded: task.excluded, ..twin.input() };
        twin.read_by(|| {
            if task.file.is_only_expected && !task.path().is_file() {
                verify::absent_file(original, task.context).map_err(|error| error.in_file(&path))
            } else {
                verify_with(Some(original))
            }
        })
    }

    /// Where the original of a file is.
    fn path_of_twin(&self, name: &FileName) -> Option<PathBuf> {
        if let Origin::Needed { by, path } = &name.origin {
            return Some(self.path_of_twin(by)?.with_file_name(path));
        }
        match self {
            Self::None => None,
            Self::File(file, _) => Some(file.to_path_buf()),
            Self::Tree(tree) => Some(tree.join(name.below_root().unwrap_or(&name.path))),
        }
    }
}
