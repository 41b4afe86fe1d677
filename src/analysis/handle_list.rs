//! Describes the handles of a code object for a report.

use super::handle_state::State;
use crate::abi::Sizes;
use crate::loader::{self, Loaded};
use crate::report::{Handle, HandleState};
use crate::text::name::printable;

pub(crate) fn describe(loaded: &Loaded, handle: &loader::Handle) -> Handle {
    let object = &loaded.object;
    let state = State::of(loaded, handle);
    let listed = handle.key.map(|key| &object.kernel(key).entry);
    let symbol_name = handle.kernel(object).map(|id| object.kernel_name(id));
    let kernel = symbol_name.or(listed.map(|entry| &*entry.name));
    match state {
        State::Bound { .. } => describe_as(handle, kernel, HandleState::Bound, state.bound_sizes()),
        State::Misbound { key, .. } | State::Keyed(key) => {
            describe_as(handle, kernel, HandleState::Runtime, object.kernel(key).entry.sizes())
        }
        State::Null | State::Dangling(_) | State::Unrelocated(_) => {
            describe_as(handle, kernel, HandleState::Orphan, None)
        }
    }
}

pub(crate) fn describe_as(
    handle: &loader::Handle,
    kernel: Option<&[u8]>,
    state: HandleState,
    sizes: Option<Sizes>,
) -> Handle {
    Handle {
        symbol: printable(handle.symbol.name),
        kernel: kernel.map(printable),
        state,
        private_segment_size: sizes.map(|sizes| sizes.private),
        group_segment_size: sizes.map(|sizes| sizes.group),
        source: None,
    }
}
