//! Binds what the linker has just written, to a file or to standard output.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use super::log::Outcome;
use super::messages::Messages;
use crate::bytes::pieces::Pieces;
use crate::container::{self, Input};
use crate::diagnostic::{Error, Result};
use crate::files::contents::Contents;
use crate::files::output::Draft;
use crate::files::standard;
use crate::patch::{PatchOptions, Strictness};
use crate::report::HandleState;
use crate::run;
use crate::text::name::printable_path;

pub(super) struct Binder<'b> {
    pub options: &'b PatchOptions,
    pub messages: &'b dyn Messages,
}

struct Bound<'a> {
    outcome: Outcome,
    /// There are some only for a code object that had something to bind.
    new_bytes: Option<Pieces<'a>>,
}

/// Removes a fresh file when it is dropped, so that not even a panic leaves that unbound. An earlier
/// output goes too, as it would if the linker had replaced it.
struct RemovalGuard<'g> {
    binder: &'g Binder<'g>,
    file: &'g Path,
    output: &'g Path,
}

impl Drop for RemovalGuard<'_> {
    fn drop(&mut self) {
        self.binder.remove_unbound(self.file);
        let _ = fs::remove_file(self.output);
    }
}

impl Binder<'_> {
    /// Otherwise make and ninja would take the file as up to date.
    pub fn remove_unbound(&self, path: &Path) {
        if let Err(error) = fs::remove_file(path) {
            self.messages.error(&Error::io(path, "remove the unbound output", &error));
        }
    }

    /// Binds the `file` that is the link's `output`, or is to become it.
    pub fn bind_file(&self, file: &Path, output: &Path) -> Result<Outcome> {
        let guard = RemovalGuard { binder: self, file, output };
        let contents = Contents::of(output, File::open(file), &())?;
        let outcome = contents.read_by(|| {
            let bound = self.bind(output, contents.input())?;
            if let Some(bytes) = bound.new_bytes {
                Draft::replacing(file, &contents.metadata, &bytes, &contents)
                    .and_then(Draft::replace_rebuildable)
                    .map_err(|error| Error::io(output, "replace it", &error))?;
            }
            Ok(bound.outcome)
        })?;
        std::mem::forget(guard);
        Ok(outcome)
    }

    pub fn bind_stream(&self, linked: &[u8]) -> Result<Outcome> {
        let bound = self.bind(Path::new("-"), Input::in_memory(linked))?;
        write_to_standard_output(&bound.new_bytes.unwrap_or_else(|| linked.into()))?;
        Ok(bound.outcome)
    }

    fn bind<'a>(&self, path: &Path, input: Input<'a>) -> Result<Bound<'a>> {
        if !container::is_code_object(input.bytes) || container::is_unloadable_object(input.bytes) {
            return Ok(Bound { outcome: Outcome::Passed, new_bytes: None });
        }
        let patched =
            run::patch::bytes(&printable_path(path), input, self.options, Strictness::MayLack)
                .map_err(|error| error.in_file(path))?;
        self.messages.findings(&patched.run);

        let handles = patched.run.objects().flat_map(|object| &object.handles);
        let bound_handles = handles.filter(|handle| handle.state == HandleState::Bound).count();
        let outcome = match patched.new_bytes {
            Some(_) => Outcome::Bound(bound_handles),
            None => Outcome::Unchanged,
        };
        Ok(Bound { outcome, new_bytes: patched.new_bytes })
    }
}

/// Writes the output of a linker that has failed, as it is.
pub(super) fn pass_on(linked: &[u8]) -> Result<Outcome> {
    write_to_standard_output(&linked.into())?;
    Ok(Outcome::Passed)
}

fn write_to_standard_output(bytes: &Pieces) -> Result<()> {
    let write = || -> io::Result<()> {
        let mut out = standard::output()?;
        bytes.slices().try_for_each(|slice| out.write_all(slice))
    };
    write().map_err(|error| Error::io(Path::new("-"), "write it", &error))
}
