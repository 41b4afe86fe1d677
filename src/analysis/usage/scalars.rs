//! What is known of the SGPRs at one point of a kernel's code.

use super::{DWORD, Launch, Transfer};
use crate::isa::arithmetic::{Arithmetic, Formula, Source};
use crate::isa::decoder::Decoder;
use crate::isa::instruction::{Instruction, Operation};
use crate::isa::memory::ScratchAccess;
use crate::isa::operand::{Access, SGPR_COUNT};
use crate::isa::registers::Bank;
use crate::isa::shapes::Kind;

/// Code keeps few values that matter, and this bounds how often a block is run again.
const MOST_KNOWN: usize = 12;
/// A constant matters only just after it is made, so a new one pushes out the oldest.
const MOST_CONSTANTS: usize = 3;

/// What lies past the stack pointer belongs to a callee, so its value is not followed.
const STACK_POINTER: u32 = 32;

/// Of a pointer, only the register with the lower half is followed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Value {
    Constant(u32),
    /// It points at this offset in the kernarg segment.
    Kernarg(u32),
    /// It points at this distance from the start of the code.
    Code(u32),
    /// These are the first and the last of the four registers that describe scratch memory as a buffer.
    ScratchBase,
    ScratchFormat,
    WaveOffset,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Known {
    register: u32,
    value: Value,
}

#[derive(Clone, Default)]
pub(super) struct Scalars(Vec<Known>);

impl Scalars {
    pub fn at_launch(launch: Launch) -> Self {
        let mut scalars = Self::default();
        if let Some(register) = launch.kernarg_pointer {
            scalars.set(register, Value::Kernarg(0));
        }
        if launch.has_scratch_buffer {
            scalars.set(0, Value::ScratchBase);
            scalars.set(3, Value::ScratchFormat);
        }
        if let Some(register) = launch.wave_offset {
            scalars.set(register, Value::WaveOffset);
        }
        scalars
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_kernarg(&self) -> bool {
        self.0.iter().any(|known| matches!(known.value, Value::Kernarg(_)))
    }

    pub fn kernarg_load(
        &self,
        decoder: &Decoder,
        at: usize,
        instruction: Instruction,
    ) -> Option<Transfer> {
        let load = instruction.scalar_load(decoder.isa)?;
        let Value::Kernarg(offset) = self.get(load.base)? else { return None };
        let offset = u32::try_from(u64::from(offset).wrapping_add(load.distance?)).ok()?;
        // The hardware ignores the low bits of the address.
        let start = (offset - offset % DWORD).into();
        Some(Transfer { at, start, dwords: load.count, is_store: false, is_avoidable: false })
    }

    pub fn scratch_transfer(
        &self,
        decoder: &Decoder,
        at: usize,
        instruction: Instruction,
    ) -> Option<Transfer> {
        let access = decoder.scratch_access(instruction)?;
        let base = access.base.map_or(Source::Constant(0), Source::of_field);
        let base = match (access.buffer, self.value_of(base)?) {
            (None, Value::Constant(base)) => base,
            (Some(_), Value::Constant(base)) => base / decoder.lanes,
            (Some(_), Value::WaveOffset) => 0,
            _ => return None,
        };
        let is_scratch = |first: u32| {
            self.get(first) == Some(Value::ScratchBase)
                && self.get(first + 3) == Some(Value::ScratchFormat)
        };
        let start = (base as i32).checked_add(access.offset)?.try_into().ok()?;
        let ScratchAccess { dwords, is_store, .. } = access;
        let transfer = Transfer { at, start, dwords, is_store, is_avoidable: false };
        access.buffer.is_none_or(is_scratch).then_some(transfer)
    }

    pub fn get(&self, register: u32) -> Option<Value> {
        Some(self.0.iter().find(|known| known.register == register)?.value)
    }

    fn value_of(&self, source: Source) -> Option<Value> {
        match source {
            Source::Register(register) => self.get(register),
            Source::Constant(value) => Some(Value::Constant(value)),
        }
    }

    /// Forgets whatever `other` does not agree with, and tells whether there was any such thing.
    pub fn intersect(&mut self, other: &Self) -> bool {
        let before = self.0.len();
        self.0.retain(|known| other.0.contains(known));
        self.0.len() != before
    }

    /// Forgets what an instruction overwrites, and adds what it makes. `next` is the offset after it.
    pub fn update(&mut self, decoder: &Decoder, instruction: Instruction, next: usize) {
        let arithmetic = instruction.arithmetic(decoder.isa);
        let made = arithmetic.map_or([None; 2], |it| self.values_made_by(it.formula));
        let spares_lower_half = arithmetic
            .is_some_and(|it| matches!(it.formula, Formula::UpperHalf | Formula::Copy(_)));
        let kind = decoder.operands(instruction, |operand| {
            if operand.bank == Bank::Scalar && operand.access == Access::Write {
                // The hardware ignores the low bits of a wide operand's number.
                let alignment = if spares_lower_half {
                    1
                } else {
                    operand.width.next_power_of_two().clamp(2, 4)
                };
                let written = operand.first & !(alignment - 1)..operand.first + operand.width;
                self.0.retain(|known| !written.contains(&known.register));
            }
        });
        if let Some(Arithmetic { to, .. }) = arithmetic {
            for (register, value) in (to..).zip(made) {
                value.into_iter().for_each(|value| self.set(register, value));
            }
        }
        match kind {
            None => self.0.clear(),
            Some(Kind::Indexed) if instruction.is_scalar(decoder.isa) => self.0.clear(),
            Some(Kind::Flow) => match instruction.operation(decoder.isa) {
                Operation::GetPc(to) => self.set(to, Value::Code(next as u32)),
                Operation::Call(_) | Operation::CallRelative(_) => self.0.clear(),
                _ => {}
            },
            Some(_) => {}
        }
    }

    /// The values of the result's register and of the next.
    fn values_made_by(&self, formula: Formula) -> [Option<Value>; 2] {
        let constant = |source| match self.value_of(source) {
            Some(Value::Constant(value)) => Some(value),
            _ => None,
        };
        let value = match formula {
            Formula::CopyPair(Source::Register(from)) => {
                return [self.get(from), self.get(from + 1)];
            }
            Formula::Copy(from) | Formula::CopyPair(from) => self.value_of(from),
            Formula::Sum(left, right) => self.sum(left, right),
            Formula::Difference(left, right) => match (self.value_of(left), constant(right)) {
                (Some(Value::Code(at)), Some(less)) => Some(Value::Code(at.wrapping_sub(less))),
                _ => None,
            },
            Formula::SumWithoutCarry(left, right) => {
                constant(left).zip(constant(right)).map(|(a, b)| Value::Constant(a.wrapping_add(b)))
            }
            Formula::Magnitude(from) => {
                constant(from).map(|it| Value::Constant((it as i32).unsigned_abs()))
            }
            Formula::UpperHalf => None,
        };
        [value, None]
    }

    fn sum(&self, left: Source, right: Source) -> Option<Value> {
        Some(match (self.value_of(left)?, self.value_of(right)?) {
            // The sweep sees only a constant that is in the instruction.
            (Value::Kernarg(offset), Value::Constant(more))
                if matches!(right, Source::Constant(_)) =>
            {
                Value::Kernarg(offset.checked_add_signed(more as i32)?)
            }
            (Value::Code(at), Value::Constant(more)) => Value::Code(at.wrapping_add(more)),
            (Value::Constant(one), Value::Constant(other)) => {
                Value::Constant(one.wrapping_add(other))
            }
            (Value::ScratchBase, Value::WaveOffset) => Value::ScratchBase,
            _ => return None,
        })
    }

    fn set(&mut self, register: u32, value: Value) {
        let is_constant = |known: &Known| matches!(known.value, Value::Constant(_));
        let known = Known { register, value };
        let is_misplaced = match value {
            Value::Kernarg(_) | Value::Code(_) => !register.is_multiple_of(2),
            _ => register == STACK_POINTER,
        };
        if register >= SGPR_COUNT || is_misplaced {
            return;
        }
        if is_constant(&known)
            && self.0.iter().filter(|it| is_constant(it)).count() == MOST_CONSTANTS
        {
            self.0.remove(self.0.iter().position(is_constant).unwrap_or(0));
        }
        if self.0.len() < MOST_KNOWN {
            self.0.push(known);
        }
    }
}
