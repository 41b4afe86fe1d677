//! Collects the findings of one object.

use std::cell::LazyCell;

use super::options::Policy;
use crate::code_object::symbols::SymbolId;
use crate::inspect::source_lines::SourceLines;
use crate::report::Finding;
use crate::rules::{Fault, Rule};

pub(super) struct Findings<'p> {
    policy: &'p Policy,
    /// Each with the handle that it is about.
    all: Vec<(Finding, Option<SymbolId>)>,
}

impl<'p> Findings<'p> {
    pub fn new(policy: &'p Policy) -> Self {
        Self { policy, all: Vec::new() }
    }

    /// For a check that costs time, or whose rule most kernels would trip.
    pub fn wants(&self, rule: Rule) -> bool {
        self.policy.is_on(rule)
    }

    pub fn add(&mut self, fault: Fault) {
        self.add_about(None, fault);
    }

    pub fn add_about(&mut self, handle: Option<SymbolId>, fault: Fault) {
        self.all.extend(self.policy.finding(fault).map(|finding| (finding, handle)));
    }

    /// Reads the debug information only if a finding is about a handle.
    pub fn finish(self, lines: impl FnOnce() -> SourceLines) -> Vec<Finding> {
        let lines = LazyCell::new(lines);
        let located = |(finding, handle): (Finding, Option<SymbolId>)| Finding {
            source: handle.and_then(|id| lines.of(id)),
            ..finding
        };
        self.all.into_iter().map(located).collect()
    }
}
