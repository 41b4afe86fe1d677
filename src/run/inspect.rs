//! `inspect`, over paths or on bytes.

use super::options::{InspectOptions, exclusions};
use crate::analysis::selection::Selection;
use crate::container::Input;
use crate::diagnostic::Result;
use crate::report::Run;
use crate::resources::context::Context;
use crate::tree::RunFacts;
use crate::{inspect, policy};

/// `name` is what the report calls the bytes. It fails with the first part that is damaged.
pub(crate) fn bytes(name: &str, bytes: &[u8], options: &InspectOptions) -> Result<Run> {
    let selection = Selection::new(&options.targets, &options.kernels)?;
    let input = Input { excluded: &exclusions(&options.exclude)?, ..Input::in_memory(bytes) };
    let facts = inspect::describe(input, &selection, &Context::new(options.max_inflated))?;
    policy::first_error(&facts, input.is_named)?;
    policy::judge_without_rules(RunFacts::of_bytes(name, facts)).unless_failed()
}
