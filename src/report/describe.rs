//! Makes the parts of a report that more than one command gives.

use super::facts::Remark;
use super::model::{Finding, Handle, HandleState, Object};
use crate::abi::Sizes;
use crate::analysis::handle_state::State;
use crate::code_object::CodeObject;
use crate::container::Place;
use crate::diagnostic::{Fault, Severity};
use crate::loader::{self, Loaded};
use crate::text::name::printable;

impl Object {
    pub(crate) fn new(place: &Place, object: &CodeObject) -> Self {
        let target = Some(object.target.to_string());
        Self { target, code_object_version: Some(object.version), ..Self::at(place) }
    }

    pub(crate) fn at(place: &Place) -> Self {
        Self { path: place.to_string(), place: place.clone(), ..Self::default() }
    }
}

impl Handle {
    pub(crate) fn new(loaded: &Loaded, handle: &loader::Handle) -> Self {
        let object = &loaded.object;
        let state = State::of(loaded, handle);
        let listed = handle.key.map(|key| &object.kernel(key).entry);
        let symbol_name = handle.kernel(object).map(|id| object.kernel_name(id));
        let kernel = symbol_name.or(listed.map(|entry| &*entry.name));
        match state {
            State::Bound { .. } => {
                Self::with(handle, kernel, HandleState::Bound, state.bound_sizes())
            }
            State::Misbound { key, .. } | State::Keyed(key) => {
                Self::with(handle, kernel, HandleState::Runtime, object.kernel(key).entry.sizes())
            }
            State::Null | State::Dangling(_) | State::Unrelocated(_) => {
                Self::with(handle, kernel, HandleState::Orphan, None)
            }
        }
    }

    pub(crate) fn with(
        handle: &loader::Handle,
        kernel: Option<&[u8]>,
        state: HandleState,
        sizes: Option<Sizes>,
    ) -> Self {
        Self {
            symbol: printable(handle.symbol.name),
            kernel: kernel.map(printable),
            state,
            private_segment_size: sizes.map(|sizes| sizes.private),
            group_segment_size: sizes.map(|sizes| sizes.group),
            source: None,
        }
    }
}

impl Finding {
    pub(crate) fn new(remark: Remark, severity: Severity) -> Self {
        let Remark { fault: Fault { rule, message, subject, .. }, source, cure } = remark;
        Self {
            rule: rule.name(),
            severity,
            message,
            cure,
            source,
            fingerprint: String::new(),
            subject,
            is_in_baseline: false,
        }
    }
}
