//! `inspect`, over paths or on bytes.

use super::archives;
use super::options::{InspectOptions, exclusions};
use crate::analysis::selection::Selection;
use crate::container::Input;
use crate::diagnostic::{Error, Result};
use crate::inspect::{self, Depth};
use crate::policy;
use crate::report::{Run, RunFacts};
use crate::resources::context::Context;

/// `name` is what the report calls the bytes. It fails with the first part that is damaged.
pub(crate) fn bytes(name: &str, bytes: &[u8], options: &InspectOptions) -> Result<Run> {
    let selection = Selection::new(&options.targets, &options.kernels)?;
    let input = Input { excluded: &exclusions(&options.exclude)?, ..Input::in_memory(bytes) };
    let facts =
        inspect::file(input, &selection, Depth::Everything, &Context::new(options.max_inflated))?;
    policy::first_error(&facts, input.is_named)?;
    let mut facts = RunFacts::of_bytes(name, facts);
    archives::join(&mut facts);
    policy::judge_without_rules(facts).unless_failed()
}

/// A damaged part is a failure of the run, and the rest of its file is still described.
#[cfg(feature = "files")]
pub(crate) fn paths(
    paths: &[std::path::PathBuf],
    options: &InspectOptions,
    depth: Depth,
    observer: &dyn crate::resources::context::Observer,
) -> Result<Run> {
    use super::scan::{Scan, Sharing};
    use crate::files::discovery::Discovery;

    let selection = Selection::new(&options.targets, &options.kernels)?;
    let excluded = exclusions(&options.exclude)?;
    let scan = Scan {
        context: &Context::new(options.max_inflated),
        observer,
        sharing: Sharing::ByContents,
    };
    let facts = scan.run(Discovery::find(paths, &excluded), |task| {
        task.read(|input| inspect::file(input, &selection, depth, task.context))
    });
    let mut run = policy::judge_without_rules(facts);
    run.warnings.extend(empty_selection(&selection, &[&run]));
    Ok(run)
}

/// The warning that a selection matches nothing. Without it, a misspelt name would look like a clean result.
pub(super) fn empty_selection(selection: &Selection, runs: &[&Run]) -> Option<Error> {
    let mut objects = runs.iter().flat_map(|run| run.code_objects());
    let has_match = objects
        .any(|it| selection.has_all_kernels() || it.extent.is_some() || !it.kernels.is_empty());
    let has_files = runs.iter().any(|run| !run.files.is_empty());
    if selection.has_everything() || has_match || !has_files {
        return None;
    }
    let text = format!("no code matches {}.", selection.flags());
    let hint =
        selection.suggestion().unwrap_or("A plain `kdbind inspect` shows what there is.".into());
    Some(Error::invalid_option(format!("{text} {hint}")))
}
