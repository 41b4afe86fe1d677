//! `inspect` over paths. A damaged part is a failure of the run, and the rest of its file is still
//! described.

use std::path::PathBuf;

use super::options::{InspectOptions, exclusions};
use super::scan::{Scan, Sharing};
use crate::analysis::selection::Selection;
use crate::container::Input;
use crate::diagnostic::Result;
use crate::files::discovery::Discovery;
use crate::report::{Description, Run, Summary};
use crate::resources::context::{Context, Observer};
use crate::tree::{FileFacts, RunFacts};
use crate::{inspect, policy};

pub(crate) struct Summarized {
    pub run: Run,
    pub summary: Summary,
}

pub(crate) fn describe(
    paths: &[PathBuf],
    options: &InspectOptions,
    observer: &dyn Observer,
) -> Result<Run> {
    let selection = Selection::new(&options.targets, &options.kernels)?;
    let facts = scan(paths, options, observer, |input, context| {
        inspect::describe(input, &selection, context)
    })?;
    Ok(conclude(facts, &selection))
}

pub(crate) fn summarize(
    paths: &[PathBuf],
    options: &InspectOptions,
    observer: &dyn Observer,
) -> Result<Summarized> {
    let selection = Selection::new(&options.targets, &options.kernels)?;
    let facts = scan(paths, options, observer, |input, context| {
        inspect::measure(input, &selection, context)
    })?;
    let summary = inspect::summarize(&facts.tree, &facts.results);
    Ok(Summarized { run: conclude(facts, &selection), summary })
}

pub(super) fn scan<T: Clone + Send>(
    paths: &[PathBuf],
    options: &InspectOptions,
    observer: &dyn Observer,
    job: impl Fn(Input, &Context) -> Result<FileFacts<T>> + Sync,
) -> Result<RunFacts<T>> {
    let excluded = exclusions(&options.exclude)?;
    let context = &Context::new(options.max_inflated);
    let scan = Scan { context, observer, sharing: Sharing::ByContents };
    Ok(scan.run(Discovery::find(paths, &excluded), |task| task.read(|input| job(input, context))))
}

fn conclude(facts: RunFacts<impl Into<Description>>, selection: &Selection) -> Run {
    let mut run = policy::judge_without_rules(facts);
    if !run.files.is_empty() && run.code_objects().next().is_none() {
        run.warnings.extend(selection.no_match());
    }
    run
}
