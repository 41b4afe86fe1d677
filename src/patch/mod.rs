//! Binds the handles of a code object, in five stages:
//!
//! 1. **Load** it in the model of the runtime.
//! 2. **Resolve** each handle to its kernel, in `bindings`.
//! 3. **Plan** what changes, in `changes`, and where the new relocations go, in `layout`.
//! 4. **Write** the bytes, in `writer`.
//! 5. **Check** them against the original, in `check`.

mod bindings;
mod changes;
mod check;
mod contents;
mod dynamic;
mod gap;
mod hash_tables;
mod headers;
mod hide;
mod layout;
mod notes;
mod options;
mod outcome;
mod plan;
mod read_only;
mod relocations;
mod segment;
mod unloaded;
mod writer;

pub(crate) use bindings::Strictness;
pub use options::{Hide, PatchOptions};

use std::sync::atomic::{AtomicBool, Ordering};

use bindings::Bindings;
use changes::Changes;
use plan::Plan;

use crate::bytes::pieces::Pieces;
use crate::container::{self, Input, Surroundings};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::loader;
use crate::report::Description;
use crate::resources::context::Context;
use crate::tree::{FileFacts, ObjectFacts};

/// What has come of patching a file.
pub(crate) struct Patched<'a> {
    pub facts: FileFacts<Description>,
    /// It is `None` if there is nothing to do, or if any part of the file is in trouble.
    pub new_bytes: Option<Pieces<'a>>,
}

impl Patched<'_> {
    fn is_refused(&self) -> bool {
        self.facts.log.failures.iter().any(|failure| failure.error.kind() == ErrorKind::Refused)
    }
}

/// Patches every code object in a file, or none. `strictness` is for a bare code object; one in a
/// container may always lack a handle.
pub(crate) fn file<'a>(
    input: Input<'a>,
    options: &PatchOptions,
    strictness: Strictness,
    context: &Context,
) -> Result<Patched<'a>> {
    options.validate()?;
    let has_grown = &AtomicBool::new(false);
    let first = Attempt { options, strictness, avoids_growth: false, has_grown };
    let patched = first.file(input, context)?;
    // Some containers know only when they are rebuilt that a longer object does not fit, such as a
    // compressed bundle in a host file.
    if patched.is_refused() && has_grown.load(Ordering::Relaxed) {
        return Attempt { avoids_growth: true, ..first }.file(input, context);
    }
    Ok(patched)
}

/// One try at patching a file.
#[derive(Clone, Copy)]
struct Attempt<'t> {
    options: &'t PatchOptions,
    strictness: Strictness,
    /// An object keeps its size if it can, even where it seems free to grow.
    avoids_growth: bool,
    /// Set when an object has grown.
    has_grown: &'t AtomicBool,
}

impl Attempt<'_> {
    fn object<'a>(
        self,
        bytes: &'a [u8],
        surroundings: &Surroundings,
    ) -> Result<(ObjectFacts<Description>, Option<Pieces<'a>>)> {
        let options = self.options;
        let place = &surroundings.place;
        let strictness = if place.is_whole_file() { self.strictness } else { Strictness::MayLack };

        let original = loader::load(bytes)?;
        let elf = &original.object.elf;
        let bindings = Bindings::resolve(&original, options, strictness)?;
        let Some(changes) = Changes::new(&original, &bindings, options)? else {
            return Ok((outcome::unchanged(&original, &bindings, options), None));
        };
        let plan = Plan::new(elf, &bindings, changes, &self.size_limits(bytes, surroundings))?;
        let facts = outcome::changed(&original, &bindings, &plan.layout, options);
        let pieces = writer::write(elf, plan);
        let result = pieces.to_vec()?;
        check::check(&original, &bindings, options, &result)?;

        self.has_grown.fetch_or(result.len() > bytes.len(), Ordering::Relaxed);
        // A container keeps only the changes, so that its memory does not grow with its size.
        Ok((facts, Some(if place.is_whole_file() { result.into() } else { pieces })))
    }

    fn size_limits(self, object: &[u8], surroundings: &Surroundings) -> Vec<usize> {
        let own_size = self.avoids_growth.then_some(object.len());
        own_size.into_iter().chain(surroundings.size_limit).collect()
    }

    fn file<'a>(self, input: Input<'a>, context: &Context) -> Result<Patched<'a>> {
        let walked = container::rewrite(input, context, &|bytes, surroundings, _| {
            if surroundings.is_read_only || input.is_behind_link {
                let facts = read_only::object(bytes, self.options, input)?;
                return Ok((Some(facts), None));
            }
            let (facts, new_bytes) = self.object(bytes, surroundings)?;
            Ok((Some(facts), new_bytes))
        })?;
        let mut facts = FileFacts::new(walked.found);
        // A container is rebuilt only if all of it has been read, so what is unread stops the patch.
        let is_left_unbound =
            walked.new_bytes.is_none() && facts.results.iter().any(|object| object.changed);
        if is_left_unbound && let Some(error) = first_fault_of_a_container(&facts) {
            facts.add_failure(error);
        }
        Ok(Patched { facts, new_bytes: walked.new_bytes })
    }
}

fn first_fault_of_a_container(facts: &FileFacts<Description>) -> Option<Error> {
    facts.faults.iter().find_map(|found| {
        let place = facts.place_of_container(&found.location)?;
        Some(Error::from(found.fault.clone()).at(place))
    })
}
