//! Follows addresses through one function, to tell those that it calls from those that it only takes.
//!
//! An address starts as `s_getpc_b64` plus a constant. Before it is called it may be loaded from the
//! GOT, copied, hoisted out of a loop, or spilled, so this is a forward data-flow analysis over the
//! function's branches. Where paths meet and disagree, the value is forgotten, and a call through a
//! forgotten value is an indirect one.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use object::elf;

use super::unknown::Unknown;
use crate::abi::{Isa, POINTER_SIZE};
use crate::code_object::Address;
use crate::isa;
use crate::isa::instruction::{Instruction, Operation, Slot, StackAccess, Vector};
use crate::loader::Loaded;

/// By the calling convention, `s[30:31]` has the return address.
const RETURN_REGISTER: u32 = 30;

/// Looking at this many known slots costs as much fuel as one instruction does.
const SLOTS_PER_STEP: usize = 16;

/// No instruction has fewer bytes than this.
const SHORTEST_INSTRUCTION: u64 = 4;

#[derive(Default)]
pub(crate) struct Traced {
    pub calls: Vec<Address>,
    /// These are all the addresses that the function computes.
    pub references: Vec<Address>,
    pub unknown: Option<Unknown>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Value {
    Pc(Address),
    Pointer(Address),
    ReturnAddress,
    FrameOffset(u32),
}

/// A slot whose value is known.
#[derive(Clone, Copy)]
struct Known {
    slot: Slot,
    value: Value,
}

/// What is known at one point in the code. Few slots are known at a time, so a list will do.
#[derive(Clone, Default)]
struct State {
    known: Vec<Known>,
}

impl State {
    fn get(&self, slot: Slot) -> Option<Value> {
        let known = self.known.iter().find(|known| known.slot == slot)?;
        Some(known.value)
    }

    fn set(&mut self, slot: Slot, value: Option<Value>) {
        self.known.retain(|known| known.slot != slot);
        if let Some(value) = value {
            self.known.push(Known { slot, value });
        }
    }

    /// Forgets whatever `other` does not agree with, and returns whether there was any such thing.
    fn intersect(&mut self, other: &Self) -> bool {
        let before = self.known.len();
        self.known.retain(|known| other.get(known.slot) == Some(known.value));
        self.known.len() != before
    }

    fn forget_scalars(&mut self, registers: Range<u32>) {
        self.known.retain(|known| match known.slot {
            Slot::Scalar(register) => !registers.contains(&register),
            Slot::Lane(..) => true,
        });
    }

    fn scalar(&self, register: u32) -> Option<Value> {
        self.get(Slot::Scalar(register))
    }

    fn set_pair(&mut self, register: u32, value: Option<Value>) {
        self.set(Slot::Scalar(register), value);
        self.set(Slot::Scalar(register + 1), None);
    }

    fn copy_vector(&mut self, to: Vector, from: Vector) {
        if to == from {
            return;
        }
        self.known.retain(|known| !matches!(known.slot, Slot::Lane(vector, _) if vector == to));
        for index in 0..self.known.len() {
            let Known { slot, value } = self.known[index];
            if let Slot::Lane(vector, lane) = slot
                && vector == from
            {
                self.known.push(Known { slot: Slot::Lane(to, lane), value });
            }
        }
    }

    fn stack_slot(&self, access: StackAccess) -> Vector {
        match self.scalar(access.base) {
            Some(Value::FrameOffset(base)) => Vector::Stack(base, access.offset),
            _ => Vector::Stack(0, access.offset),
        }
    }
}

struct Tracer<'t, 'a> {
    loaded: &'t Loaded<'a>,
    isa: Isa,
    start: Address,
    code: &'a [u8],
    /// This holds what is known at each branch target.
    states: BTreeMap<Address, State>,
    /// The code at these targets must be run, because what is known there has changed.
    pending: BTreeSet<Address>,
    fuel: &'t mut usize,
    traced: Traced,
}

/// Traces the function at `start`, which ends no later than at the next of the `starts`.
pub(crate) fn function(
    loaded: &Loaded,
    start: Address,
    starts: &[Address],
    fuel: &mut usize,
) -> Traced {
    let give_up = |why: Unknown| Traced { unknown: Some(why), ..Traced::default() };
    let Some(gpu) = loaded.object.target.gpu().filter(|gpu| isa::is_known(gpu.isa)) else {
        return give_up(Unknown::Gpu);
    };
    let Some(code) = loaded.object.code_from(start, starts) else {
        return give_up(Unknown::NoCode);
    };
    let mut tracer = Tracer {
        loaded,
        isa: gpu.isa,
        start,
        code,
        states: BTreeMap::new(),
        pending: BTreeSet::new(),
        fuel,
        traced: Traced::default(),
    };
    let mut at_entry = State::default();
    at_entry.set(Slot::Scalar(RETURN_REGISTER), Some(Value::ReturnAddress));
    tracer.enter(start, &at_entry);
    while let Some(at) = tracer.pending.pop_first() {
        if let Err(why) = tracer.run(at) {
            tracer.traced.unknown = Some(why);
            break;
        }
    }
    let mut traced = tracer.traced;
    for addresses in [&mut traced.calls, &mut traced.references] {
        addresses.sort_unstable();
        addresses.dedup();
    }
    traced
}

impl Tracer<'_, '_> {
    fn offset_of(&self, address: Address) -> Option<usize> {
        address
            .within(SHORTEST_INSTRUCTION, self.start, self.code.len() as u64)
            .map(|offset| offset as usize)
    }

    /// Goes on at `target`, which is a tail call if it lies outside the function.
    fn enter(&mut self, target: Address, state: &State) {
        if self.offset_of(target).is_none() {
            self.traced.calls.push(target);
            return;
        }
        let slots = state.known.len();
        *self.fuel = self.fuel.saturating_sub(slots * slots / SLOTS_PER_STEP);
        let has_changed = match self.states.get_mut(&target) {
            Some(earlier) => earlier.intersect(state),
            None => {
                self.states.insert(target, state.clone());
                true
            }
        };
        if has_changed {
            self.pending.insert(target);
        }
    }

    /// Runs from `at` to the next branch.
    fn run(&mut self, mut at: Address) -> Result<(), Unknown> {
        let mut state = self.states[&at].clone();
        // Code after a call that never returns can run off the end.
        while let Some(offset) = self.offset_of(at) {
            let cost = 1 + state.known.len() / SLOTS_PER_STEP;
            *self.fuel = self.fuel.checked_sub(cost).ok_or(Unknown::TooMuchWork)?;
            let instruction = Instruction::read(self.isa, &self.code[offset..])
                .ok_or(Unknown::Undecodable(at))?;
            let operation = instruction.operation(self.isa);
            let next = at.plus(instruction.size as u64);
            match operation {
                Operation::End => break,
                Operation::Branch { distance, is_conditional } => {
                    self.enter(next.displaced(distance), &state);
                    if is_conditional && self.offset_of(next).is_some() {
                        self.enter(next, &state);
                    }
                    break;
                }
                Operation::Jump(register) => {
                    self.jump(at, register, &state);
                    break;
                }
                Operation::Call(register) => match state.scalar(register) {
                    Some(Value::Pointer(target)) => self.traced.calls.push(target),
                    _ => self.note_indirect_call(at),
                },
                Operation::CallRelative(distance) => {
                    self.traced.calls.push(next.displaced(distance))
                }
                _ => self.compute(operation, next, &mut state),
            }
            at = next;
        }
        Ok(())
    }

    /// Follows a jump through a register, unless it is a return.
    fn jump(&mut self, at: Address, register: u32, state: &State) {
        let value = state.scalar(register);
        let is_return = value == Some(Value::ReturnAddress) || register == RETURN_REGISTER;
        if let Some(Value::Pointer(target)) = value {
            self.enter(target, state);
        } else if !is_return {
            self.note_indirect_call(at);
        }
    }

    fn note_indirect_call(&mut self, at: Address) {
        self.traced.unknown.get_or_insert(Unknown::IndirectCall(at));
    }

    fn compute(&mut self, operation: Operation, next: Address, state: &mut State) {
        match operation {
            Operation::GetPc(to) => state.set_pair(to, Some(Value::Pc(next))),
            Operation::Add { to, from, distance } => {
                // Only the first sum names something. Later ones step through an array.
                let sum = match state.scalar(from) {
                    Some(Value::Pc(pc)) => Some(pc.displaced(distance)),
                    _ => None,
                };
                if let Some(address) = sum {
                    self.traced.references.push(address);
                }
                state.set(Slot::Scalar(to), sum.map(Value::Pointer));
            }
            Operation::LoadPointer { to, from, distance } => {
                let value = match state.scalar(from) {
                    Some(Value::Pointer(base)) => {
                        constant_pointer(self.loaded, base.displaced(distance))
                    }
                    _ => None,
                };
                state.set_pair(to, value.map(Value::Pointer));
            }
            Operation::Copy { to, from } => {
                // A frame offset is made just before its use. Other constants would only pile up.
                state.set(to, state.get(from).filter(|v| !matches!(v, Value::FrameOffset(_))));
            }
            Operation::CopyPair { to, from } => state.set_pair(to, state.scalar(from)),
            Operation::CopyVector { to, from } => state.copy_vector(to, from),
            Operation::FrameOffset { to, offset } => {
                state.set(Slot::Scalar(to), Some(Value::FrameOffset(offset)));
            }
            Operation::Spill(access) => {
                state.copy_vector(state.stack_slot(access), Vector::Register(access.vector));
            }
            Operation::Reload(access) => {
                state.copy_vector(Vector::Register(access.vector), state.stack_slot(access));
            }
            Operation::Overwrite { first, count } => {
                state.forget_scalars(first..first + count);
            }
            _ => {}
        }
    }
}

/// Returns the pointer at an address, if no kernel can change it.
pub(crate) fn constant_pointer(loaded: &Loaded, address: Address) -> Option<Address> {
    let section = loaded.object.elf.section_at(address, POINTER_SIZE)?;
    let is_constant = !section.flags.contains(elf::SHF_WRITE)
        || section.is_named(b".got")
        || section.is_named(b".data.rel.ro");
    if is_constant { loaded.image.pointer(address) } else { None }
}
