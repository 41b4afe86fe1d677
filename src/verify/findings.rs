//! Collects the faults of one object.

use super::checks::Checks;
use crate::analysis::source_lines::{self, SourceLines};
use crate::code_object::Address;
use crate::diagnostic::{Fault, Rule, Subject};
use crate::loader::Loaded;
use crate::resources::allowance::Allowance;

pub(super) struct Findings<'c> {
    checks: &'c Checks,
    faults: Vec<Fault>,
}

impl<'c> Findings<'c> {
    pub fn new(checks: &'c Checks) -> Self {
        Self { checks, faults: Vec::new() }
    }

    /// Ask this before a check that costs time, or whose rule most kernels would trip.
    pub fn wants(&self, rule: Rule) -> bool {
        self.checks.wants(rule)
    }

    pub fn add(&mut self, fault: Fault) {
        if self.wants(fault.rule) {
            self.faults.push(fault);
        }
    }

    pub fn extend(&mut self, faults: impl IntoIterator<Item = Fault>) {
        for fault in faults {
            self.add(fault);
        }
    }

    /// Gives each fault its source line. The debug information is read only if a fault is about a
    /// handle or an instruction.
    pub fn finish(mut self, loaded: &Loaded, allowance: &mut Allowance) -> Vec<Fault> {
        let has_handle = self.faults.iter().any(|it| matches!(it.subject, Subject::Handle(..)));
        let of_handles =
            if has_handle { SourceLines::find(loaded, allowance) } else { SourceLines::default() };
        let addresses = self.faults.iter().filter_map(|it| it.instruction.map(Address)).collect();
        let of_instructions =
            source_lines::of_instructions(&loaded.object.elf, addresses, allowance);

        for fault in &mut self.faults {
            let source = match fault.instruction {
                Some(at) => of_instructions.get(&Address(at)).cloned(),
                None => of_handles.of(&fault.subject),
            };
            fault.source = source.map(Box::new);
        }
        self.faults
    }
}
