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

use bindings::Bindings;
use plan::Plan;

use crate::bytes::context::Context;
use crate::bytes::pieces::Pieces;
use crate::container::{self, Input, Place};
use crate::diagnostic::{Error, Result};
use crate::loader;
use crate::report::{Object, Report};

/// Patches every code object in a file, or none. The pieces are `None` if there is nothing to do.
/// `strictness` is for a bare code object; one in a container may always lack a handle.
pub(crate) fn file<'a>(
    input: Input<'a>,
    options: &PatchOptions,
    strictness: Strictness,
    context: &Context,
) -> Result<(Report, Option<Pieces<'a>>)> {
    options.validate()?;
    let (found, new) = container::rewrite(input, context, &|bytes, site, _| {
        let place = &site.place;
        match site.is_read_only {
            true => Ok((read_only::object(bytes, place, options, input.is_named)?, None)),
            false if place.is_whole_file() => object(bytes, place, options, strictness),
            false => object(bytes, place, options, Strictness::MayLack),
        }
    })?;
    let (objects, remarks) = found.into_objects()?;
    // A container is rebuilt only if all of it has been read.
    if let Some((place, fault)) = remarks.warnings.first()
        && new.is_none()
        && objects.iter().any(|object| object.changed)
    {
        return Err(Error::from(fault.clone()).at(place));
    }
    Ok((Report::new(objects, remarks), new))
}

fn object<'a>(
    bytes: &'a [u8],
    place: &Place,
    options: &PatchOptions,
    strictness: Strictness,
) -> Result<(Object, Option<Pieces<'a>>)> {
    let original = loader::load(bytes)?;
    let bindings = Bindings::resolve(&original, options, strictness)?;
    let Some((plan, exposure)) = Plan::new(&original, &bindings, options)? else {
        return Ok((outcome::unchanged(&original, &bindings, place, options), None));
    };
    let pieces = writer::write(&original.object.elf, plan);
    let result = pieces.to_vec()?;
    check::check(&original, &bindings, &exposure, options, &result)?;
    let report = outcome::changed(&original, &bindings, place, options);
    // A container keeps only the changes, so that its memory does not grow with its size.
    Ok((report, Some(if place.is_whole_file() { result.into() } else { pieces })))
}
