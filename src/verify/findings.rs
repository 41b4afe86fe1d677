//! Collects the findings of one object.

use std::cell::LazyCell;

use super::options::Policy;
use crate::analysis::source_lines::{self, SourceLines};
use crate::bytes::budget::Allowance;
use crate::code_object::Address;
use crate::diagnostic::{Fault, Rule, Subject};
use crate::loader::Loaded;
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

    /// Reads the debug information only if a finding is about a handle or an instruction.
    pub fn finish(self, loaded: &Loaded, allowance: &Allowance) -> Vec<Finding> {
        let of_handles = LazyCell::new(|| SourceLines::find(loaded, allowance));
        let instructions =
            self.faults.iter().filter_map(|fault| fault.instruction.map(Address)).collect();
        let of_instructions =
            source_lines::of_instructions(&loaded.object.elf, instructions, allowance);
        let located = |fault: Fault| {
            let source = match (&fault.subject, fault.instruction) {
                (_, Some(at)) => of_instructions.get(&Address(at)).cloned(),
                (Subject::Handle(..), None) => of_handles.of(&fault.subject),
                _ => None,
            };
            Some(Finding { source, ..self.policy.finding(fault)? })
        };
        self.faults.into_iter().filter_map(located).collect()
    }
}
