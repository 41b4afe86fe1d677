//! An object in a package other than a zip, a Windows file, a kpack archive, bitcode or ordinary data is never patched,
//! and nor is one behind a link that leaves its folder.

use super::bindings::{Bindings, Strictness};
use super::changes::Changes;
use super::options::PatchOptions;
use super::outcome;
use crate::analysis::handle_list;
use crate::container::{BIND_AT_LINK_TIME, Input};
use crate::diagnostic::{Error, ErrorKind, Result, fault};
use crate::loader;
use crate::report::{Description, HandleState};
use crate::tree::ObjectFacts;

/// An object that needs a patch is refused if its file was named, and otherwise gets a fault.
pub(super) fn object(
    bytes: &[u8],
    options: &PatchOptions,
    input: Input,
) -> Result<ObjectFacts<Description>> {
    let loaded = loader::load(bytes)?;
    let has_changes = Bindings::resolve(&loaded, options, Strictness::MayLack)
        .and_then(|bindings| Ok(Changes::new(&loaded, &bindings, options)?.is_some()));
    let needs_patch = match has_changes {
        Err(error) if error.kind() == ErrorKind::Refused => !loaded.handles.is_empty(),
        has_changes => has_changes?,
    };
    let fault = if input.is_behind_link {
        fault!(HandleUnbound, "it has a handle to bind, but is a link to a file outside the folder")
            .with_cure("To patch that file, name the link or the file itself.")
    } else {
        fault!(
            HandleUnbound,
            "it has a handle to bind, but packages other than zips, Windows files, kpack archives, LTO objects and embedded code are read-only"
        )
        .with_cure(BIND_AT_LINK_TIME)
    };
    if needs_patch && input.is_named {
        return Err(Error::refused(fault.message, fault.cure));
    }
    let handles =
        loaded.handles.iter().map(|handle| handle_list::describe(&loaded, handle)).collect();
    let mut facts =
        ObjectFacts::new(&loaded.object, Description { handles, ..Description::default() });
    if needs_patch {
        facts.faults.push(fault);
    } else {
        for (handle, described) in loaded.handles.iter().zip(&facts.result.handles) {
            if described.state == HandleState::Orphan {
                facts.faults.push(outcome::orphan(handle));
            }
        }
    }
    Ok(facts)
}
