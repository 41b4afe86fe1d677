//! What a kernel's own instructions use: registers, and bytes of its arguments.
//!
//! Only code that a branch or the code before it leads to is read, so data between instructions is not.
//! A register counts as pointing at the arguments only if it does so on every path.

use std::collections::{BTreeMap, BTreeSet};

use crate::abi::{Gpu, Isa};
use crate::isa::decode::{Instruction, Operation, Slot};
use crate::isa::{scalar_writes, vector_registers};

/// A count, and the offset of the first instruction that needs it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Peak {
    pub count: u32,
    pub at: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Load {
    pub at: usize,
    /// In the kernarg segment.
    pub start: u32,
    pub size: u32,
}

impl Load {
    /// The size that the segment must have. A compiler widens a load of 3 dwords to 4, of 5 to 8, and
    /// so on, and AMD's clang 15 also widens one to twice its size. So half of the load is enough.
    pub fn needs(self) -> u64 {
        let used = if self.size > 4 { self.size / 2 } else { 1 };
        u64::from(self.start) + u64::from(used)
    }

    /// Whether it reads all the arguments, and as many bytes again.
    pub fn doubles(self, segment: u32) -> bool {
        self.start == 0 && self.size > 4 && self.size / 2 == segment
    }
}

/// One kernel's code, from its entry point up to the next function.
pub(crate) struct Code<'a> {
    bytes: &'a [u8],
    isa: Isa,
    /// Where a block starts.
    targets: BTreeSet<usize>,
    pub vgprs: Peak,
    pub agprs: Peak,
}

/// The even SGPRs that hold the low half of the kernarg pointer, each with what was added to it.
type Pointers = Vec<(u32, u32)>;

/// Compilers keep few copies, and this bounds how often a block is run again.
const MOST_POINTERS: usize = 4;

impl<'a> Code<'a> {
    pub fn read(gpu: &Gpu, lanes: u32, bytes: &'a [u8]) -> Self {
        let (targets, vgprs, agprs) = (BTreeSet::from([0]), Peak::default(), Peak::default());
        let mut code = Self { bytes, isa: gpu.isa, targets, vgprs, agprs };
        let (mut is_read, mut pending) = (vec![false; bytes.len() / 4], vec![0]);
        while let Some(start) = pending.pop() {
            let mut peaks = [code.vgprs, code.agprs];
            let exits = code.block(start, |at, instruction, _| {
                let counts = vector_registers::of(gpu, lanes, instruction);
                for (peak, count) in peaks.iter_mut().zip([counts.vgprs, counts.agprs]) {
                    if count > peak.count || (count == peak.count && at < peak.at) {
                        *peak = Peak { count, at };
                    }
                }
                !std::mem::replace(&mut is_read[at / 4], true)
            });
            [code.vgprs, code.agprs] = peaks;
            pending
                .extend(exits.into_iter().flatten().filter(|&target| code.targets.insert(target)));
        }
        code
    }

    /// Visits instructions up to a branch, or until `visit` gives false. Gives where it may go on.
    fn block(
        &self,
        mut at: usize,
        mut visit: impl FnMut(usize, Instruction, Operation) -> bool,
    ) -> [Option<usize>; 2] {
        // The register and the offset of a long branch that is being made.
        let mut far = None;
        while let Some(instruction) =
            self.bytes.get(at..).and_then(|rest| Instruction::read(self.isa, rest))
        {
            let (operation, next) = (instruction.operation(self.isa), at + instruction.size);
            if !visit(at, instruction, operation) {
                return [Some(at), None];
            }
            let target = |from: usize, distance: u64| {
                Some(from.wrapping_add(distance as usize))
                    .filter(|&to| to < self.bytes.len() && to % 4 == 0)
            };
            match operation {
                Operation::End => break,
                Operation::Branch { distance, is_conditional } => {
                    return [target(next, distance), is_conditional.then_some(next)];
                }
                Operation::Jump(register) => {
                    return [
                        far.filter(|&(own, _, is_added)| own == register && is_added)
                            .map(|(_, to, _)| to),
                        None,
                    ];
                }
                Operation::GetPc(to) => far = Some((to, next, false)),
                Operation::Add { to, from, distance }
                    if far.is_some_and(|(own, _, is_added)| own == from && !is_added) =>
                {
                    far = far.and_then(|(_, pc, _)| Some((to, target(pc, distance)?, true)));
                }
                _ if instruction.is_trap(self.isa) => break,
                _ => {
                    far = far
                        .filter(|(own, ..)| !scalar_writes::of(self.isa, instruction).contains(own))
                }
            }
            at = next;
        }
        [None, None]
    }

    /// The load that needs most of the kernarg segment, whose pointer starts in `register`.
    pub fn furthest_load(&self, register: u32) -> Option<Load> {
        let (mut states, mut pending) =
            (BTreeMap::from([(0, vec![(register, 0)])]), BTreeSet::from([0]));
        let mut loads = BTreeMap::new();
        while let Some(start) = pending.pop_first() {
            let (mut pointers, mut furthest) = (states[&start].clone(), None::<Load>);
            let end = self.targets.range(start + 1..).next().copied();
            let exits = self.block(start, |at, instruction, operation| {
                let is_own = end.is_none_or(|end| at < end);
                if is_own && !pointers.is_empty() {
                    let load = self.step(at, instruction, operation, &mut pointers);
                    furthest = load.into_iter().chain(furthest).max_by_key(|load| load.needs());
                }
                is_own
            });
            loads.insert(start, furthest);
            for target in exits.into_iter().flatten().filter(|target| self.targets.contains(target))
            {
                let known = states.get(&target).map(Vec::len);
                let state = states.entry(target).or_insert_with(|| pointers.clone());
                state.retain(|pointer| pointers.contains(pointer));
                pending.extend((known != Some(state.len())).then_some(target));
            }
        }
        loads.into_values().flatten().rev().max_by_key(|load| load.needs())
    }

    fn step(
        &self,
        at: usize,
        instruction: Instruction,
        operation: Operation,
        pointers: &mut Pointers,
    ) -> Option<Load> {
        let offset = |register: u32, distance: u64| {
            let &(_, added) = pointers.iter().find(|&&(own, _)| own == register)?;
            u32::try_from(u64::from(added).wrapping_add(distance)).ok()
        };
        let load = instruction.scalar_load(self.isa).and_then(|load| {
            // The hardware ignores the low bits of the address.
            Some(Load { at, start: offset(load.base, load.distance?)? & !3, size: load.count * 4 })
        });
        let made = match operation {
            Operation::Add { to, from, distance } => {
                offset(from, distance).map(|added| (to, added))
            }
            Operation::CopyPair { to, from }
            | Operation::Copy { to: Slot::Scalar(to), from: Slot::Scalar(from) } => {
                offset(from, 0).map(|added| (to, added))
            }
            _ => None,
        };
        let (is_call, written) = (
            matches!(operation, Operation::Call(_) | Operation::CallRelative(_)),
            scalar_writes::of(self.isa, instruction),
        );
        pointers.retain(|(register, _)| !is_call && !written.contains(register));
        pointers.extend(
            made.filter(|(to, _)| to % 2 == 0 && *to < 102 && pointers.len() < MOST_POINTERS),
        );
        load
    }
}
