//! `--against`: whether each object is a faithful patch of the one at the same place in the original.

use hashbrown::HashSet;
use object::elf;

use crate::abi::HANDLE_SIZE;
use crate::analysis::comparison::{self, Difference};
use crate::analysis::handle_claims;
use crate::analysis::memory::Side;
use crate::analysis::pairing::Twins;
use crate::container::{Input, Place};
use crate::diagnostic::{Error, Fault, Result, fault};
use crate::loader::{self, Fill, Handle, Loaded};
use crate::resources::allowance::Allowance;
use crate::resources::context::Context;

pub(super) fn list<'a>(original: Input<'a>, context: &Context) -> Result<Twins<'a>> {
    Twins::list(original, context)
        .map_err(|error| Error::new(error.kind(), format!("in the original: {error}")))
}

pub(super) fn check(
    originals: &Twins,
    patched: &Loaded,
    place: &Place,
    allowance: &mut Allowance,
) -> Option<Fault> {
    let compare_with = |bytes: &[u8]| match loader::load(bytes) {
        Ok(original) => compare(&original, patched),
        Err(fault) => Some(unfaithful(&format!("the original cannot be read: {}", fault.message))),
    };
    match originals.read(place, allowance, compare_with) {
        Some(Ok(difference)) => difference,
        Some(Err(fault)) => Some(fault),
        None => Some(fault!(PatchUnfaithful, "the original has no code object at this place")),
    }
}

fn unfaithful(difference: &str) -> Fault {
    fault!(PatchUnfaithful, "compared with the original, {difference}")
}

pub(super) fn missing_object() -> Fault {
    fault!(PatchUnfaithful, "the original has a code object at this place, and this file has none")
}

/// `instead` completes "it is ...".
pub(super) fn lost(instead: &str) -> Fault {
    fault!(PatchUnfaithful, "the original has device code, and this file has none: it is {instead}")
}

fn compare(original: &Loaded, patched: &Loaded) -> Option<Fault> {
    if let Some(fault) = handle_claims::faults(original, []).first() {
        return Some(unfaithful(&format!("no patch can be faithful: {}", fault.message)));
    }
    let mut fills = original.fills();
    fills.extend(declared(original, patched));
    // A key that is left over excuses its handle only if the loader does not touch it.
    let unbound = patched.handles.iter().filter(|handle| handle.target.is_none());
    let left: Vec<_> =
        unbound.filter_map(|handle| Fill::by_runtime(&patched.object, handle)).collect();
    let before = Side { loaded: original, fills: &fills };
    let after = Side { loaded: patched, fills: &left };
    Some(match comparison::first_difference(before, after)? {
        Difference::SlidTables(what) => {
            fault!(TableMoved, "the patch has moved dynamic tables, so {what}")
        }
        Difference::Other(what) => unfaithful(&what),
    })
}

/// What `--bind` may have done: it gives a kernel to a handle for which the original has none.
fn declared(original: &Loaded, patched: &Loaded) -> Vec<Fill> {
    let object = &original.object;
    let has_kernel = |handle: &&Handle| handle.key.is_some() || handle.target.is_some();
    let taken: HashSet<_> =
        original.handles.iter().filter(has_kernel).map(Handle::address).collect();
    let mut candidates = Vec::new();
    for (id, symbol) in object.symbols.with_ids() {
        if symbol.size() == HANDLE_SIZE && symbol.kind() != elf::STT_FUNC {
            candidates.push(Handle::new(object, &original.image, id, None));
        }
    }
    candidates.extend(&original.handles);

    let mut fills = Vec::new();
    for handle in candidates {
        if handle.target.is_none()
            && !taken.contains(&handle.address())
            && let Some(address) = patched.image.pointer(handle.address())
            && let Some(descriptor) = object.descriptor_at(address)
            && let Some(sizes) = object.sizes(descriptor)
        {
            fills.push(Fill::new(&handle, &object.symbols[descriptor], sizes));
        }
    }
    fills
}
