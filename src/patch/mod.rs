//! Binds the handles of one code object: view, bindings, plan, bytes, check.

mod bindings;
mod check;
mod contents;
mod dynamic;
mod hash_tables;
mod hide;
mod layout;
mod notes;
mod options;
mod outcome;
mod plan;
mod read_only;
mod relocations;
mod writer;

pub(crate) use bindings::Strictness;
pub use options::{Hide, PatchOptions};

use std::cell::LazyCell;
use std::sync::atomic::{AtomicBool, Ordering};

use bindings::Bindings;
use plan::Plan;

use crate::analysis::exposure::{Evidence, Exposure};
use crate::bytes::context::Context;
use crate::bytes::pieces::Pieces;
use crate::container::{self, Input, Place};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::loader;
use crate::report::{FileFacts, ObjectFacts, Trouble};

/// What has come of patching a file.
pub(crate) struct Patched<'a> {
    pub facts: FileFacts,
    /// It is `None` if there is nothing to do, or if any part of the file is in trouble.
    pub new_bytes: Option<Pieces<'a>>,
}

impl Patched<'_> {
    fn is_refused(&self) -> bool {
        let is_refusal = |it: &Trouble| matches!(it, Trouble::Error(error) if error.kind() == ErrorKind::Refused);
        self.facts.troubles.iter().any(is_refusal)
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
    let has_suspicions = &AtomicBool::new(false);
    let cautious = Attempt { options, strictness, keeps: Evidence::Unlikely, has_suspicions };
    let patched = cautious.file(input, context)?;
    // Keeping a table in place makes the object grow, and in a host file it may have no space.
    // A mere suspicion that the table is read is no reason to refuse.
    if patched.is_refused() && has_suspicions.load(Ordering::Relaxed) {
        return Attempt { keeps: Evidence::Known, ..cautious }.file(input, context);
    }
    Ok(patched)
}

/// One try at patching a file.
#[derive(Clone, Copy)]
struct Attempt<'t> {
    options: &'t PatchOptions,
    strictness: Strictness,
    /// A table stays in place if there is at least this much evidence that it is read.
    keeps: Evidence,
    /// Set when an object has a table that is only suspected to be read.
    has_suspicions: &'t AtomicBool,
}

impl Attempt<'_> {
    fn file<'a>(self, input: Input<'a>, context: &Context) -> Result<Patched<'a>> {
        let walked = container::rewrite(input, context, &|bytes, surroundings, _| {
            let place = &surroundings.place;
            if surroundings.is_read_only {
                return Ok((
                    Some(read_only::object(bytes, place, self.options, input.is_named)?),
                    None,
                ));
            }
            let (facts, new_bytes) = self.object(bytes, place)?;
            Ok((Some(facts), new_bytes))
        })?;
        let mut facts = FileFacts::new(walked.found);
        // A container is rebuilt only if all of it has been read, so what is unread stops the patch.
        let is_left_unbound =
            walked.new_bytes.is_none() && facts.objects.iter().any(|it| it.object.changed);
        if is_left_unbound && let Some(Trouble::Fault(place, fault)) = facts.troubles.first() {
            facts.troubles.push(Trouble::Error(Error::from(fault.clone()).at(place)));
        }
        Ok(Patched { facts, new_bytes: walked.new_bytes })
    }

    fn object<'a>(
        self,
        bytes: &'a [u8],
        place: &Place,
    ) -> Result<(ObjectFacts, Option<Pieces<'a>>)> {
        let options = self.options;
        let strictness = if place.is_whole_file() { self.strictness } else { Strictness::MayLack };
        let original = loader::load(bytes)?;
        let bindings = Bindings::resolve(&original, options, strictness)?;

        // Finding what is read means searching the code, which only an object that changes needs.
        let exposure = LazyCell::new(|| self.exposure(&original));
        let kept = LazyCell::new(|| exposure.at_least(self.keeps));
        let Some(plan) = Plan::new(&original, &bindings, options, &kept)? else {
            return Ok((outcome::unchanged(&original, &bindings, place, options), None));
        };
        let pieces = writer::write(&original.object.elf, plan);
        let result = pieces.to_vec()?;
        let suspected = exposure.at_least(Evidence::Possible);
        let moved = check::check(&original, &bindings, &kept, &suspected, options, &result)?;

        let mut facts = outcome::changed(&original, &bindings, place, options);
        facts.remarks.extend(moved.map(Into::into));
        // A container keeps only the changes, so that its memory does not grow with its size.
        Ok((facts, Some(if place.is_whole_file() { result.into() } else { pieces })))
    }

    fn exposure(self, original: &loader::Loaded) -> Exposure {
        let exposure = Exposure::find(original);
        self.has_suspicions.fetch_or(exposure.has_suspicions(), Ordering::Relaxed);
        exposure
    }
}
