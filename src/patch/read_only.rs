//! An object in a package, a Windows file, a kpack archive or ordinary data is never patched.

use std::cell::LazyCell;

use super::bindings::{Bindings, Strictness};
use super::options::PatchOptions;
use super::plan::Plan;
use crate::analysis::exposure::Exposure;
use crate::container::{BIND_AT_LINK_TIME, Place};
use crate::diagnostic::{Error, ErrorKind, Result, fault};
use crate::loader;
use crate::report::{Handle, Object, ObjectFacts, Remark};

/// An object that needs a patch is refused if its file was named, and otherwise gets a remark.
pub(super) fn object(
    bytes: &[u8],
    place: &Place,
    options: &PatchOptions,
    is_named: bool,
) -> Result<ObjectFacts> {
    let loaded = loader::load(bytes)?;
    let exposure = LazyCell::new(Exposure::default);
    let plan = Bindings::resolve(&loaded, options, Strictness::MayLack)
        .and_then(|bindings| Ok(Plan::new(&loaded, &bindings, options, &exposure)?.is_some()));
    let needs_patch = match plan {
        Err(error) if error.kind() == ErrorKind::Refused => !loaded.handles.is_empty(),
        plan => plan?,
    };
    let fault = fault!(
        HandleUnbound,
        "it has a handle to bind, but packages, Windows files, kpack archives and embedded code are read-only"
    );
    if needs_patch && is_named {
        return Err(Error::refused(fault.message, BIND_AT_LINK_TIME));
    }
    let handles = loaded.handles.iter().map(|handle| Handle::new(&loaded, handle)).collect();
    let mut facts = ObjectFacts::from(Object { handles, ..Object::new(place, &loaded.object) });
    if needs_patch {
        facts.remarks.push(Remark { cure: BIND_AT_LINK_TIME, ..fault.into() });
    }
    Ok(facts)
}
