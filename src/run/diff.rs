//! `diff`, over paths or on bytes.

use super::archives;
use super::inspect::empty_selection;
use super::options::{DiffOptions, exclusions};
use crate::analysis::selection::Selection;
use crate::container::Input;
use crate::diagnostic::{Error, Result};
use crate::diff::{self, Build};
use crate::policy::{self, Gates};
use crate::report::{Difference, FileFacts, Run, RunFacts};
use crate::resources::context::Context;
use crate::text::pattern::PathPatterns;

pub(crate) struct Comparison {
    /// The old build and the new one, with their warnings and failures. Their kernels have been taken out.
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

    fn read_file(&self, input: Input) -> Result<FileFacts, Error> {
        let facts = diff::read(input, &self.selection, &self.context)?;
        policy::first_error(&facts, input.is_named)?;
        Ok(facts)
    }

    fn read_bytes(&self, bytes: &[u8]) -> Result<RunFacts> {
        let facts =
            self.read_file(Input { excluded: &self.excluded, ..Input::in_memory(bytes) })?;
        let mut facts = RunFacts::of_bytes("", facts);
        archives::join(&mut facts);
        Ok(facts)
    }

    fn compare(&self, old: RunFacts, new: RunFacts) -> Comparison {
        let mut old = policy::judge_without_rules(old);
        let mut new = policy::judge_without_rules(new);
        if !old.failures.is_empty() || !new.failures.is_empty() {
            return Comparison { builds: [old, new], difference: None };
        }
        let mut old_build = Build::set_aside_other_gpus(&mut old, &self.selection);
        let mut new_build = Build::set_aside_other_gpus(&mut new, &self.selection);
        new.warnings.extend(empty_selection(&self.selection, &[&old, &new]));
        old_build.take_kernels(&mut old);
        new_build.take_kernels(&mut new);
        let mut difference = diff::compare(&old_build, &new_build);
        // Here every finding is about code that could not be read or found.
        let unread = old.findings().count() + new.findings().count();
        self.gates.judge(&mut difference, unread);
        Comparison { builds: [old, new], difference: Some(difference) }
    }
}

pub(crate) fn bytes(old: &[u8], new: &[u8], options: &DiffOptions) -> Result<Difference> {
    let differ = Differ::new(options)?;
    differ.compare(differ.read_bytes(old)?, differ.read_bytes(new)?).into_difference()
}

/// The gates that a configuration names.
#[cfg(feature = "cli")]
pub(crate) fn configured_gates(file: &std::path::Path) -> Result<Vec<String>> {
    policy::configuration::gates(file, &crate::files::contents::read_text(file)?)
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
