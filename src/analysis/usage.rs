//! What a kernel's own instructions use: registers, and bytes of its arguments.
//!
//! Only code that a branch or the code before it leads to is read, so data between instructions is not.
//! A register counts as pointing at the arguments only if it does so on every path.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use crate::abi::{Gpu, Isa};
use crate::isa::decode::{Instruction, Operation, Slot};
use crate::isa::{scalar_writes, vector_registers};

/// Instructions start at multiples of this, and a scalar load reads whole ones.
const DWORD: u32 = 4;

/// Registers from this number on are special ones, such as `vcc`, and are not followed.
const SGPR_COUNT: u32 = 102;

/// Compilers keep few copies of the kernarg pointer, and this bounds how often a block is run again.
const MOST_POINTERS: usize = 4;

/// The most registers of one kind that any instruction needs.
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

/// A scalar load from the kernarg segment.
#[derive(Clone, Copy)]
pub(crate) struct Load {
    /// The instruction is at this offset in the code.
    pub at: usize,
    /// The bytes that it reads start at this offset in the kernarg segment.
    pub start: u32,
    pub size: u32,
}

impl Load {
    /// Returns the size that the segment must have. A compiler widens a load of 3 dwords to 4, of 5
    /// to 8, and so on, and AMD's clang 15 also widens one to twice its size. So half of the load is
    /// enough.
    pub fn needs(self) -> u64 {
        let used = if self.size > DWORD { self.size / 2 } else { 1 };
        u64::from(self.start) + u64::from(used)
    }

    /// Whether it reads all the arguments, and as many bytes again.
    pub fn doubles(self, segment: u32) -> bool {
        self.start == 0 && self.size > DWORD && self.size / 2 == segment
    }
}

/// The offsets at which the code may go on after a block.
#[derive(Clone, Copy, Default)]
struct Exits {
    branch: Option<usize>,
    fall_through: Option<usize>,
}

impl Exits {
    fn iter(self) -> impl Iterator<Item = usize> {
        self.branch.into_iter().chain(self.fall_through)
    }
}

/// A branch that is too far for `s_branch` takes three steps: it reads the program counter, adds a
/// distance, and jumps to the sum. This says what a register holds between the steps.
#[derive(Clone, Copy)]
enum LongBranch {
    Pc { register: u32, pc: usize },
    Target { register: u32, to: usize },
}

impl LongBranch {
    fn register(self) -> u32 {
        match self {
            Self::Pc { register, .. } | Self::Target { register, .. } => register,
        }
    }
}

/// One kernel's code, from its entry point up to the next function.
pub(crate) struct Code<'a> {
    bytes: &'a [u8],
    isa: Isa,
    block_starts: BTreeSet<usize>,
    pub vgprs: Peak,
    pub agprs: Peak,
}

impl<'a> Code<'a> {
    /// Finds the blocks that the entry point leads to, and the registers that they use.
    pub fn read(gpu: &Gpu, lanes: u32, bytes: &'a [u8]) -> Self {
        let mut code = Self {
            bytes,
            isa: gpu.isa,
            block_starts: BTreeSet::from([0]),
            vgprs: Peak::default(),
            agprs: Peak::default(),
        };
        let mut vgprs = Peak::default();
        let mut agprs = Peak::default();
        let mut is_read = vec![false; bytes.len() / DWORD as usize];
        let mut pending = vec![0];
        while let Some(start) = pending.pop() {
            let exits = code.walk_block(start, |at, instruction, _| {
                let counts = vector_registers::of(gpu, lanes, instruction);
                vgprs.raise(counts.vgprs, at);
                agprs.raise(counts.agprs, at);
                let was_read = std::mem::replace(&mut is_read[at / DWORD as usize], true);
                if was_read { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            });
            for target in exits.iter() {
                if code.block_starts.insert(target) {
                    pending.push(target);
                }
            }
        }
        Self { vgprs, agprs, ..code }
    }

    /// Visits the instructions from `at` up to a branch. If `visit` breaks, the block ends before
    /// that instruction, and falls through to it.
    fn walk_block(
        &self,
        mut at: usize,
        mut visit: impl FnMut(usize, Instruction, Operation) -> ControlFlow<()>,
    ) -> Exits {
        let mut long_branch = None;
        while let Some(instruction) = self.instruction_at(at) {
            let operation = instruction.operation(self.isa);
            let next = at + instruction.size;
            if visit(at, instruction, operation).is_break() {
                return Exits { branch: None, fall_through: Some(at) };
            }
            match (operation, long_branch) {
                (Operation::Branch { distance, is_conditional }, _) => {
                    let branch = self.branch_target(next, distance);
                    return Exits { branch, fall_through: is_conditional.then_some(next) };
                }
                (Operation::GetPc(register), _) => {
                    long_branch = Some(LongBranch::Pc { register, pc: next });
                }
                (Operation::Add { to, from, distance }, Some(LongBranch::Pc { register, pc }))
                    if from == register =>
                {
                    let target = self.branch_target(pc, distance);
                    long_branch =
                        target.map(|target| LongBranch::Target { register: to, to: target });
                }
                (Operation::Jump(through), Some(LongBranch::Target { register, to }))
                    if through == register =>
                {
                    return Exits { branch: Some(to), fall_through: None };
                }
                (Operation::End | Operation::Jump(_), _) => break,
                _ => {
                    if instruction.is_trap(self.isa) {
                        break;
                    }
                    if let Some(branch) = long_branch
                        && scalar_writes::of(self.isa, instruction).contains(&branch.register())
                    {
                        long_branch = None;
                    }
                }
            }
            at = next;
        }
        Exits::default()
    }

    fn instruction_at(&self, at: usize) -> Option<Instruction> {
        Instruction::read(self.isa, self.bytes.get(at..)?)
    }

    /// Returns `None` for a target at which no instruction of this kernel can start.
    fn branch_target(&self, from: usize, distance: u64) -> Option<usize> {
        let target = from.wrapping_add(distance as usize);
        (target < self.bytes.len() && target.is_multiple_of(DWORD as usize)).then_some(target)
    }

    /// Finds the load that needs most of the kernarg segment, whose pointer starts in `register`.
    /// Of loads that need the same, it returns the first.
    pub fn furthest_load(&self, register: u32) -> Option<Load> {
        let at_entry = KernargPointers(vec![KernargPointer { register, offset: 0 }]);
        let mut pointers_at = BTreeMap::from([(0, at_entry)]);
        let mut pending = BTreeSet::from([0]);
        let mut furthest_by_block = BTreeMap::new();
        while let Some(start) = pending.pop_first() {
            let mut pointers = pointers_at[&start].clone();
            let mut furthest = None;
            let end = self.block_starts.range(start + 1..).next().copied();
            let exits = self.walk_block(start, |at, instruction, operation| {
                if end.unwrap_or(usize::MAX) <= at {
                    return ControlFlow::Break(());
                }
                if !pointers.0.is_empty() {
                    if let Some(load) = pointers.load(self.isa, at, instruction) {
                        keep_further(&mut furthest, load);
                    }
                    pointers.update(self.isa, instruction, operation);
                }
                ControlFlow::Continue(())
            });
            // A block that is run again knows fewer pointers, so its new result replaces the old.
            furthest_by_block.insert(start, furthest);
            for target in exits.iter().filter(|target| self.block_starts.contains(target)) {
                let has_changed = match pointers_at.get_mut(&target) {
                    Some(earlier) => earlier.intersect(&pointers),
                    None => {
                        pointers_at.insert(target, pointers.clone());
                        true
                    }
                };
                if has_changed {
                    pending.insert(target);
                }
            }
        }
        let mut furthest = None;
        for load in furthest_by_block.into_values().flatten() {
            keep_further(&mut furthest, load);
        }
        furthest
    }
}

fn keep_further(furthest: &mut Option<Load>, load: Load) {
    if furthest.is_none_or(|furthest| load.needs() > furthest.needs()) {
        *furthest = Some(load);
    }
}

/// A pair of SGPRs that points into the kernarg segment.
#[derive(Clone, Copy, PartialEq, Eq)]
struct KernargPointer {
    /// This even SGPR holds the low half.
    register: u32,
    offset: u32,
}

/// The pointers into the kernarg segment that are known at one point in the code.
#[derive(Clone)]
struct KernargPointers(Vec<KernargPointer>);

impl KernargPointers {
    /// Returns the offset in the segment that is `distance` past where `register` points.
    fn offset(&self, register: u32, distance: u64) -> Option<u32> {
        let pointer = self.0.iter().find(|pointer| pointer.register == register)?;
        u32::try_from(u64::from(pointer.offset).wrapping_add(distance)).ok()
    }

    /// Forgets the pointers that `other` lacks, and returns whether there were any.
    fn intersect(&mut self, other: &Self) -> bool {
        let before = self.0.len();
        self.0.retain(|pointer| other.0.contains(pointer));
        self.0.len() != before
    }

    /// Returns what the instruction at `at` loads through one of the pointers, if anything.
    fn load(&self, isa: Isa, at: usize, instruction: Instruction) -> Option<Load> {
        let load = instruction.scalar_load(isa)?;
        let offset = self.offset(load.base, load.distance?)?;
        // The hardware ignores the low bits of the address.
        Some(Load { at, start: offset - offset % DWORD, size: load.count * DWORD })
    }

    /// Forgets the pointers that an instruction overwrites, and adds the one that it makes.
    fn update(&mut self, isa: Isa, instruction: Instruction, operation: Operation) {
        let made = self.made_by(operation);
        if matches!(operation, Operation::Call(_) | Operation::CallRelative(_)) {
            self.0.clear();
        } else {
            let written = scalar_writes::of(isa, instruction);
            self.0.retain(|pointer| !written.contains(&pointer.register));
        }
        if let Some(pointer) = made
            && pointer.register.is_multiple_of(2)
            && pointer.register < SGPR_COUNT
            && self.0.len() < MOST_POINTERS
        {
            self.0.push(pointer);
        }
    }

    fn made_by(&self, operation: Operation) -> Option<KernargPointer> {
        match operation {
            Operation::Add { to, from, distance } => {
                Some(KernargPointer { register: to, offset: self.offset(from, distance)? })
            }
            Operation::CopyPair { to, from }
            | Operation::Copy { to: Slot::Scalar(to), from: Slot::Scalar(from) } => {
                Some(KernargPointer { register: to, offset: self.offset(from, 0)? })
            }
            _ => None,
        }
    }
}
