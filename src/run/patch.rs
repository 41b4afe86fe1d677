//! `patch` on bytes. `patch_files` and the linker wrapper write the result.

use crate::bytes::pieces::Pieces;
use crate::container::Input;
use crate::diagnostic::Result;
use crate::patch::{self, PatchOptions, Patched, Strictness};
use crate::policy;
use crate::report::Run;
use crate::resources::context::Context;
use crate::tree::RunFacts;

/// Patches all of a file, or fails with the first thing that stands in the way.
pub(super) fn whole_file<'a>(
    input: Input<'a>,
    options: &PatchOptions,
    strictness: Strictness,
    context: &Context,
) -> Result<Patched<'a>> {
    let patched = patch::file(input, options, strictness, context)?;
    policy::first_error(&patched.facts, input.is_named)?;
    Ok(patched)
}

pub(crate) struct PatchedBytes<'a> {
    pub run: Run,
    /// It is `None` if there was nothing to do.
    pub new_bytes: Option<Pieces<'a>>,
}

/// `name` is what the report calls the bytes.
pub(crate) fn bytes<'a>(
    name: &str,
    input: Input<'a>,
    options: &PatchOptions,
    strictness: Strictness,
) -> Result<PatchedBytes<'a>> {
    let Patched { facts, new_bytes } =
        whole_file(input, options, strictness, &Context::new(options.max_inflated))?;
    let facts = RunFacts::of_bytes(name, facts);
    Ok(PatchedBytes { run: policy::judge_without_rules(facts).unless_failed()?, new_bytes })
}
