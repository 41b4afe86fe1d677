//! `verify` on bytes, and the stages that `verify_paths` shares with that.

use crate::abi::{Release, Target};
use crate::container::Input;
use crate::diagnostic::{Error, Result};
use crate::policy::{Policy, Settings};
use crate::report::Run;
use crate::resources::context::Context;
use crate::resources::limits::DEFAULT_MAX_INFLATED;
use crate::text::pattern::PathPatterns;
use crate::tree::RunFacts;
use crate::verify::{self, Checks, Demands};

/// The settings of a run, checked and ready for use.
pub(crate) struct Verifier {
    pub checks: Checks,
    pub policy: Policy,
    pub excluded: PathPatterns,
    pub context: Context,
}

impl Verifier {
    pub fn new(settings: Settings) -> Result<Self> {
        let policy = Policy::new(&settings.allow, &settings.deny, settings.exceptions)?;
        let expected =
            Target::typed_list(&settings.expect_targets).map_err(Error::invalid_option)?;
        Ok(Self {
            checks: Checks {
                is_wanted: policy.wanted_rules(),
                rocm: settings.rocm,
                expected,
                ..Checks::default()
            },
            policy,
            excluded: PathPatterns::new(&settings.exclude).map_err(Error::invalid_option)?,
            context: Context::new(settings.max_inflated.unwrap_or(DEFAULT_MAX_INFLATED)),
        })
    }

    /// The last two stages of a run.
    pub fn conclude(self, mut facts: RunFacts<Demands>) -> Run {
        facts.faults.extend(verify::across_files(&facts.tree, &self.checks));
        let mut run = self.policy.judge(facts);
        run.warnings.extend(self.checks.rocm.and_then(Release::doubt).map(Error::invalid_option));
        run
    }
}

/// `name` is what the report calls the bytes.
pub(crate) fn bytes(
    name: &str,
    bytes: &[u8],
    original: Option<&[u8]>,
    settings: Settings,
) -> Result<Run> {
    let verifier = Verifier::new(settings)?;
    let input = |bytes| Input { excluded: &verifier.excluded, ..Input::in_memory(bytes) };
    let facts =
        verify::file(input(bytes), original.map(input), &verifier.checks, &verifier.context)?;
    if let Some(what) = facts.without_code {
        return Err(Error::no_code_object(what));
    }
    verifier.conclude(RunFacts::of_bytes(name, facts)).unless_failed()
}
