//! `diff`, over paths or on bytes.

use super::options::{DiffOptions, exclusions};
use crate::analysis::selection::Selection;
use crate::container::Input;
use crate::diagnostic::Result;
use crate::diff::{self, Build, Measured};
use crate::policy::{self, Gates};
use crate::report::{Difference, Run};
use crate::resources::context::Context;
use crate::text::pattern::PathPatterns;
use crate::tree::{FileFacts, RunFacts};

pub(crate) struct Comparison {
    /// The old build and the new one, with their warnings and failures.
    pub builds: [Run; 2],
    /// There is none if a build has a failure, since what could not be read would show as gone.
    pub difference: Option<Difference>,
}

impl Comparison {
    /// The difference, or else the first failure.
    pub fn into_difference(self) -> Result<Difference> {
        let first_failure = self.builds.into_iter().flat_map(|run| run.failures).next();
        self.difference.ok_or_else(|| first_failure.expect("only a failure stops the comparison"))
    }
}

/// The options of a run, checked and ready for use.
struct Differ {
    gates: Gates,
    selection: Selection,
    excluded: PathPatterns,
    context: Context,
}

impl Differ {
    fn new(options: &DiffOptions) -> Result<Self> {
        Ok(Self {
            gates: Gates::new(&options.fail_on)?,
            selection: Selection::new(&options.targets, &options.kernels)?,
            excluded: exclusions(&options.exclude)?,
            context: Context::new(options.max_inflated),
        })
    }

    fn read_file(&self, input: Input) -> Result<FileFacts<Measured>> {
        let facts = diff::read(input, &self.selection, &self.context)?;
        policy::first_error(&facts, input.is_named)?;
        Ok(facts)
    }

    fn read_bytes(&self, bytes: &[u8]) -> Result<RunFacts<Measured>> {
        let facts =
            self.read_file(Input { excluded: &self.excluded, ..Input::in_memory(bytes) })?;
        Ok(RunFacts::of_bytes("", facts))
    }

    fn compare(&self, mut old: RunFacts<Measured>, mut new: RunFacts<Measured>) -> Comparison {
        let selection = &self.selection;
        let old_build = Build::new(&old.tree, &mut old.results, selection);
        let new_build = Build::new(&new.tree, &mut new.results, selection);
        let old = policy::judge_without_rules(old);
        let mut new = policy::judge_without_rules(new);
        if !old.failures.is_empty() || !new.failures.is_empty() {
            return Comparison { builds: [old, new], difference: None };
        }
        if !old_build.has_match(selection) && !new_build.has_match(selection) {
            new.warnings.extend(selection.no_match());
        }
        // Here every finding is about code that could not be read or found.
        let unread = old.findings().count() + new.findings().count();
        let difference = self.gates.judge(diff::compare(&old_build, &new_build), unread);
        Comparison { builds: [old, new], difference: Some(difference) }
    }
}

pub(crate) fn bytes(old: &[u8], new: &[u8], options: &DiffOptions) -> Result<Difference> {
    let differ = Differ::new(options)?;
    differ.compare(differ.read_bytes(old)?, differ.read_bytes(new)?).into_difference()
}

#[cfg(feature = "files")]
pub(crate) fn paths(
    old: &std::path::Path,
    new: &std::path::Path,
    options: &DiffOptions,
    observer: &dyn crate::resources::context::Observer,
) -> Result<Comparison> {
    use super::scan::{Scan, Sharing};
    use crate::files::discovery::Discovery;

    let differ = Differ::new(options)?;
    let scan = Scan { context: &differ.context, observer, sharing: Sharing::ByContents };
    let [old, new] = [old, new].map(|path| Discovery::find(&[path.to_owned()], &differ.excluded));
    let job = |task: &super::scan::Task| task.read(|input| differ.read_file(input));
    Ok(differ.compare(scan.run(old, job), scan.run(new, job)))
}
