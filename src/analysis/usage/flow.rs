//! Follows the branches of some code, to find what it is certain to use.
//!
//! Only code that a branch or the code before it leads to is read, so data between instructions is not. A
//! register counts as having a value only if it has that on every path.

use std::collections::BTreeSet;

use hashbrown::HashMap;

use super::scalars::{Scalars, Value};
use super::{DWORD, Launch, Transfer};
use crate::isa::decoder::Decoder;
use crate::isa::instruction::{Instruction, Operation};
use crate::isa::operand::{Access, Operand};
use crate::isa::registers::{Bank, Register, RegisterSet};
use crate::isa::shapes::Kind;

/// The most registers of one bank that any instruction needs.
#[derive(Clone, Copy, Default)]
pub(crate) struct Peak {
    pub count: u32,
    /// The first instruction that needs so many is at this offset in the code.
    pub at: usize,
}

impl Peak {
    fn raise(&mut self, count: u32, at: usize) {
        if count > self.count || (count == self.count && at < self.at) {
            *self = Self { count, at };
        }
    }
}

/// The offsets at which the code may go on after an instruction.
#[derive(Clone, Copy, Default)]
struct Exits {
    branch: Option<usize>,
    next: Option<usize>,
}

/// One function's code, from its entry point up to the next function.
pub(crate) struct Flow<'f> {
    decoder: &'f Decoder,
    launch: Launch,
    code: &'f [u8],
    /// For each word, whether an instruction that can run starts there.
    runs: Vec<bool>,
    /// For each word, whether more than the instruction before it may lead there.
    starts_block: Vec<bool>,
    /// The targets of the jumps and calls through registers, by the offsets of those.
    far_targets: HashMap<usize, usize>,
    pub vgprs: Peak,
    pub agprs: Peak,
    pub written: RegisterSet,
    /// Something that can run is no instruction that kdbind knows.
    pub has_undecodable: bool,
    /// Other code may write its registers, or an instruction that does not name them.
    pub may_write_any: bool,
}

impl<'f> Flow<'f> {
    /// Finds the instructions that the entry point leads to, and the registers that they name.
    pub fn new(decoder: &'f Decoder, launch: Launch, code: &'f [u8]) -> Self {
        let words = code.len() / DWORD as usize;
        let mut flow = Self {
            decoder,
            launch,
            code,
            runs: vec![false; words],
            starts_block: vec![false; words],
            far_targets: HashMap::new(),
            vgprs: Peak::default(),
            agprs: Peak::default(),
            written: RegisterSet::default(),
            has_undecodable: false,
            may_write_any: false,
        };
        let mut pending = flow.entries();
        while let Some(start) = pending.pop() {
            flow.starts_block[start / DWORD as usize] = true;
            flow.read_run(start, &mut pending);
        }
        flow
    }

    fn entries(&self) -> Vec<usize> {
        self.launch.entries().filter(|&at| self.is_inside(at)).collect()
    }

    fn is_inside(&self, at: usize) -> bool {
        at.is_multiple_of(DWORD as usize) && at / (DWORD as usize) < self.runs.len()
    }

    /// Reads on from `at` until the code ends or has been read, and adds the targets of its branches.
    fn read_run(&mut self, mut at: usize, pending: &mut Vec<usize>) {
        // A branch that is too far for `s_branch` reads the program counter, adds to it, and jumps.
        let mut since_get_pc = Scalars::default();
        loop {
            if std::mem::replace(&mut self.runs[at / DWORD as usize], true) {
                self.starts_block[at / DWORD as usize] = true;
                return;
            }
            let Some(instruction) = Instruction::read(self.decoder.isa, &self.code[at..]) else {
                self.has_undecodable = true;
                return;
            };
            self.note_operands(at, instruction);
            let operation = instruction.operation(self.decoder.isa);
            if let Operation::Jump(register) | Operation::Call(register) = operation
                && let Some(Value::Code(target)) = since_get_pc.get(register)
            {
                self.far_targets.insert(at, target as usize);
            }
            if !since_get_pc.is_empty() || matches!(operation, Operation::GetPc(_)) {
                since_get_pc.update(self.decoder, instruction, at + instruction.size);
            }

            let exits = self.exits(at, instruction);
            self.may_write_any |= match operation {
                Operation::Call(_) | Operation::CallRelative(_) => true,
                Operation::Branch { .. } | Operation::Jump(_) => exits.branch.is_none(),
                _ => false,
            };
            pending.extend(exits.branch);
            let Some(next) = exits.next else { return };
            at = next;
        }
    }

    fn note_operands(&mut self, at: usize, instruction: Instruction) {
        let kind = self.decoder.operands(instruction, |operand| {
            match operand.bank {
                Bank::Vector => self.vgprs.raise(operand.first + operand.width, at),
                Bank::Accumulator => self.agprs.raise(operand.first + operand.width, at),
                Bank::Scalar => {}
            }
            if operand.access == Access::Write {
                self.written.add_span(operand.bank, operand.first, operand.span().into());
            }
        });
        self.has_undecodable |= kind.is_none();
        self.may_write_any |= kind == Some(Kind::Indexed);
    }

    /// It leaves out what lies outside this code.
    fn exits(&self, at: usize, instruction: Instruction) -> Exits {
        let next = at + instruction.size;
        let after = |distance: u64| Some(next.wrapping_add(distance as usize));
        let (branch, goes_on) = match instruction.operation(self.decoder.isa) {
            Operation::Branch { distance, is_conditional } => (after(distance), is_conditional),
            Operation::CallRelative(distance) => (after(distance), true),
            Operation::Call(_) => (self.far_targets.get(&at).copied(), true),
            Operation::Jump(_) => (self.far_targets.get(&at).copied(), false),
            Operation::End => (None, false),
            _ => (None, !instruction.is_abort(self.decoder.isa)),
        };
        Exits {
            branch: branch.filter(|&it| self.is_inside(it)),
            next: Some(next).filter(|&it| goes_on && self.is_inside(it)),
        }
    }

    fn instructions(&self) -> impl Iterator<Item = (usize, Instruction)> {
        let words = self.runs.iter().enumerate().filter(|(_, runs)| **runs);
        words.filter_map(|(word, _)| {
            let at = word * DWORD as usize;
            Some((at, Instruction::read(self.decoder.isa, &self.code[at..])?))
        })
    }

    /// Finds the first operand that is read and for which `unset_in` gives a register.
    pub fn first_read(
        &self,
        unset_in: impl Fn(Operand) -> Option<Register>,
    ) -> Option<(usize, Register)> {
        self.instructions().find_map(|(at, instruction)| {
            let mut found = None;
            self.decoder.operands(instruction, |operand| {
                if operand.access != Access::Write {
                    found = found.or_else(|| unset_in(operand));
                }
            });
            Some((at, found?))
        })
    }

    /// Finds the transfers at constant offsets, in the order of the code.
    pub fn transfers(&self) -> Transfers {
        let mut known_at = HashMap::new();
        let mut pending = BTreeSet::from_iter(self.entries());
        for &entry in &pending {
            known_at.insert(entry, Scalars::at_launch(self.launch));
        }
        while let Some(start) = pending.pop_first() {
            let scalars = known_at[&start].clone();
            let enter = |target: usize, scalars: &Scalars| {
                let has_changed = match known_at.get_mut(&target) {
                    Some(earlier) => earlier.intersect(scalars),
                    None => known_at.insert(target, scalars.clone()).is_none(),
                };
                pending.extend(has_changed.then_some(target));
            };
            self.run_block(start, scalars, |_, _, _| {}, enter);
        }

        let mut transfers = Transfers::default();
        let mut blocks = Vec::from_iter(known_at);
        blocks.sort_unstable_by_key(|(start, _)| *start);
        for (start, scalars) in blocks {
            let note = |at, instruction, scalars: &Scalars| {
                transfers.kernarg.extend(scalars.kernarg_load(self.decoder, at, instruction));
                transfers.scratch.extend(scalars.scratch_transfer(self.decoder, at, instruction));
            };
            self.run_block(start, scalars, note, |_, _| {});
        }
        self.mark_avoidable(&mut transfers.kernarg);
        self.mark_avoidable(&mut transfers.scratch);
        transfers
    }

    /// Every run passes an instruction that no branch jumps over, and before which the code cannot end.
    fn mark_avoidable(&self, transfers: &mut [Transfer]) {
        let mut instructions = self.instructions().peekable();
        let mut furthest_target = 0;
        for transfer in transfers {
            while let Some((at, instruction)) = instructions.next_if(|(at, _)| *at < transfer.at) {
                let exits = self.exits(at, instruction);
                let target = exits.branch.or(exits.next).unwrap_or(usize::MAX);
                furthest_target = furthest_target.max(target);
            }
            transfer.is_avoidable = furthest_target > transfer.at;
        }
    }

    /// Visits each instruction of a block with what is known before it, and then enters what follows.
    fn run_block(
        &self,
        mut at: usize,
        mut scalars: Scalars,
        mut visit: impl FnMut(usize, Instruction, &Scalars),
        mut enter: impl FnMut(usize, &Scalars),
    ) {
        while let Some(instruction) = Instruction::read(self.decoder.isa, &self.code[at..]) {
            visit(at, instruction, &scalars);
            scalars.update(self.decoder, instruction, at + instruction.size);
            let exits = self.exits(at, instruction);
            if let Some(target) = exits.branch {
                enter(target, &scalars);
            }
            let Some(next) = exits.next else { return };
            if self.starts_block[next / DWORD as usize] {
                return enter(next, &scalars);
            }
            at = next;
        }
    }
}

#[derive(Default)]
pub(crate) struct Transfers {
    pub kernarg: Vec<Transfer>,
    pub scratch: Vec<Transfer>,
}
