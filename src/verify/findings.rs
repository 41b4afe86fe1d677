//! Collects the findings of one object.

use std::cell::LazyCell;

use super::options::Policy;
use crate::analysis::source_lines::SourceLines;
use crate::diagnostic::{Fault, Rule, Subject};
use crate::report::Finding;

pub(super) struct Findings<'p> {
    policy: &'p Policy,
    faults: Vec<Fault>,
}

impl<'p> Findings<'p> {
    pub fn new(policy: &'p Policy) -> Self {
        Self { policy, faults: Vec::new() }
    }

    /// For a check that costs time, or whose rule most kernels would trip.
    pub fn wants(&self, rule: Rule) -> bool {
        self.policy.is_on(rule)
    }

    pub fn add(&mut self, fault: Fault) {
        if self.wants(fault.rule) {
            self.faults.push(fault);
        }
    }

    pub fn extend(&mut self, faults: impl IntoIterator<Item = Fault>) {
        faults.into_iter().for_each(|fault| self.add(fault));
    }

    /// Reads the debug information only if a finding is about a handle.
    pub fn finish(self, lines: impl FnOnce() -> SourceLines) -> Vec<Finding> {
        let lines = LazyCell::new(lines);
        let located = |fault: Fault| {
            let is_about_handle = matches!(fault.subject, Subject::Handle(..));
            let source = is_about_handle.then(|| lines.of(&fault.subject)).flatten();
            Some(Finding { source, ..self.policy.finding(fault)? })
        };
        self.faults.into_iter().filter_map(located).collect()
    }
}
