//! Follows addresses through one function, to tell those that it calls from those that it only takes.
//!
//! An address starts as `s_getpc_b64` plus a constant. Before it is called it may be loaded from the
//! GOT, copied, hoisted out of a loop, or spilled, so this is a forward data-flow analysis over the
//! function's branches. Where paths meet and disagree, the value is forgotten, and a call through a
//! forgotten value is an indirect one.

use std::collections::{BTreeMap, BTreeSet};

use object::elf;

use super::unknown::Unknown;
use crate::abi::Isa;
use crate::code_object::Address;
use crate::isa;
use crate::isa::decode::{Instruction, Operation, Slot, StackAccess, Vector};
use crate::loader::Loaded;

/// By the calling convention, `s[30:31]` has the return address.
const RETURN_REGISTER: u32 = 30;

#[derive(Default)]
pub(super) struct Traced {
    pub calls: Vec<Address>,
    /// Every address that it computes.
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

/// The slots whose values are known. There are few at a time.
#[derive(Clone, Default)]
struct State(Vec<(Slot, Value)>);

impl State {
    fn get(&self, slot: Slot) -> Option<Value> {
        self.0.iter().find(|&&(other, _)| other == slot).map(|&(_, value)| value)
    }

    fn set(&mut self, slot: Slot, value: Option<Value>) {
        self.0.retain(|&(other, _)| other != slot);
        self.0.extend(value.map(|value| (slot, value)));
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
        self.0.retain(|(slot, _)| !matches!(slot, Slot::Lane(vector, _) if *vector == to));
        for index in 0..self.0.len() {
            if let (Slot::Lane(vector, lane), value) = self.0[index]
                && vector == from
            {
                self.0.push((Slot::Lane(to, lane), value));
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
    /// What is known at each branch target.
    states: BTreeMap<Address, State>,
    pending: BTreeSet<Address>,
    fuel: &'t mut usize,
    traced: Traced,
}

/// Traces the function at `start`, which ends no later than at the next of the `starts`.
pub(super) fn function(
    loaded: &Loaded,
    start: Address,
    starts: &[Address],
    fuel: &mut usize,
) -> Traced {
    let give_up = |why: Unknown| Traced { unknown: Some(why), ..Traced::default() };
    let Some(isa) = loaded.object.target.gpu().map(|gpu| gpu.isa).filter(|&isa| isa::is_known(isa))
    else {
        return give_up(Unknown::Gpu);
    };
    let Some(code) = loaded.object.code_from(start, starts) else {
        return give_up(Unknown::NoCode);
    };
    let (states, pending, traced) = Default::default();
    let mut tracer = Tracer { loaded, isa, start, code, states, pending, fuel, traced };
    tracer.enter(start, &State(vec![(Slot::Scalar(RETURN_REGISTER), Value::ReturnAddress)]));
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
        address.within(4, self.start, self.code.len() as u64).map(|offset| offset as usize)
    }

    /// Goes on at `target`, which is a tail call if it lies outside the function.
    fn enter(&mut self, target: Address, state: &State) {
        if self.offset_of(target).is_none() {
            return self.traced.calls.push(target);
        }
        *self.fuel = self.fuel.saturating_sub(state.0.len() * state.0.len() / 16);
        let is_news = match self.states.get_mut(&target) {
            None => self.states.insert(target, state.clone()).is_none(),
            Some(known) => {
                let before = known.0.len();
                known.0.retain(|&(slot, value)| state.get(slot) == Some(value));
                known.0.len() != before
            }
        };
        if is_news {
            self.pending.insert(target);
        }
    }

    /// Runs from `at` to the next branch.
    fn run(&mut self, mut at: Address) -> Result<(), Unknown> {
        let mut state = self.states[&at].clone();
        // Code after a call that never returns can run off the end.
        while let Some(offset) = self.offset_of(at) {
            *self.fuel =
                self.fuel.checked_sub(1 + state.0.len() / 16).ok_or(Unknown::TooMuchWork)?;
            let instruction = Instruction::read(self.isa, &self.code[offset..])
                .ok_or(Unknown::Undecodable(at))?;
            let (operation, next) =
                (instruction.operation(self.isa), at.plus(instruction.size as u64));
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
                    match state.scalar(register) {
                        Some(Value::Pointer(target)) => self.enter(target, &state),
                        Some(Value::ReturnAddress) => {}
                        _ if register == RETURN_REGISTER => {}
                        _ => self.note_indirect_call(at),
                    }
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
                self.traced.references.extend(sum);
                state.set(Slot::Scalar(to), sum.map(Value::Pointer));
            }
            Operation::LoadPointer { to, from, distance } => {
                let value = match state.scalar(from) {
                    Some(Value::Pointer(base)) => self.constant_pointer(base.displaced(distance)),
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
                state.0.retain(|(slot, _)| !matches!(slot, Slot::Scalar(n) if (first..first + count).contains(n)));
            }
            _ => {}
        }
    }

    /// The pointer at an address, if no kernel can change it.
    fn constant_pointer(&self, address: Address) -> Option<Address> {
        let section = self.loaded.object.elf.section_at(address, 8)?;
        let is_constant = !section.flags.contains(elf::SHF_WRITE)
            || section.is_named(b".got")
            || section.is_named(b".data.rel.ro");
        self.loaded.image.pointer(address).filter(|_| is_constant)
    }
}
