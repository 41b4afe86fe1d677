//! Reads some code once from start to end, and gives upper bounds of what it uses.
//!
//! It does not follow branches, so it also counts code that never runs, and takes data for code.

use super::{DWORD, Launch, needed_of_load};
use crate::isa::arithmetic::{Arithmetic, Formula, Source};
use crate::isa::decoder::Decoder;
use crate::isa::forms::Forms;
use crate::isa::instruction::{Instruction, Operation, ScalarLoad};
use crate::isa::operand::Access;
use crate::isa::pc_relative;
use crate::isa::registers::RegisterSet;
use crate::isa::scanner::{Listener, Scanner};

/// A scalar field has so many values that can name a register.
const SCALAR_FIELD: usize = 128;

#[derive(Clone, Default)]
pub(crate) struct Sweep {
    pub named: RegisterSet,
    pub written: RegisterSet,
    /// These are all registers of addresses, and the first of each other operand that is read.
    pub needed: RegisterSet,
    /// No load needs a larger kernarg segment.
    pub kernarg_needed: u64,
    /// No access to scratch memory goes further, if a constant in its address is set in the code before it.
    pub scratch_end: i64,
    /// The addresses that it computes from its own, as distances from its start.
    pub references: Vec<u64>,
    pub has_call: bool,
    /// Other code may write its registers, or an instruction that does not name them.
    pub may_write_any: bool,
    /// Something is no instruction, or a branch leads into the middle of one. The bounds then do not hold.
    pub is_in_doubt: bool,
}

/// The memory of a sweep, which serves for one after the other.
#[derive(Default)]
pub(crate) struct Sweeper {
    scanner: Scanner,
    branch_targets: Vec<usize>,
}

impl Sweeper {
    pub fn sweep(&mut self, forms: &Forms, launch: Launch, code: &[u8]) -> Sweep {
        self.branch_targets.clear();
        let mut notes = Notes {
            decoder: &forms.decoder,
            launch,
            code,
            sweep: Sweep::default(),
            branch_targets: &mut self.branch_targets,
            kernarg_offsets: [None; SCALAR_FIELD],
            early_load_ends: [0; SCALAR_FIELD],
            constants: [0; SCALAR_FIELD],
        };
        if let Some(register) = launch.kernarg_pointer {
            notes.kernarg_offsets[register as usize] = Some(0);
        }
        self.scanner.scan(forms, code, &mut notes);
        let Scanner { marks, starts, .. } = &mut self.scanner;

        let mut sweep = notes.finish();
        sweep.is_in_doubt |= self.branch_targets.iter().any(|&word| !starts[word]);
        let read = marks.take(Access::Read);
        sweep.written = marks.take(Access::Write).all;
        sweep.needed = marks.take(Access::Address).all;
        sweep.needed.add_all(&read.firsts);
        sweep.named = read.all;
        sweep.named.add_all(&sweep.written);
        sweep.named.add_all(&sweep.needed);
        sweep
    }
}

struct Notes<'n> {
    decoder: &'n Decoder,
    launch: Launch,
    code: &'n [u8],
    sweep: Sweep,
    /// They count words.
    branch_targets: &'n mut Vec<usize>,
    /// For each SGPR, the furthest offset in the kernarg segment at which it may have pointed so far.
    kernarg_offsets: [Option<u32>; SCALAR_FIELD],
    /// For each SGPR, the end of the loads through it before that. A branch back can lead to them later.
    early_load_ends: [u32; SCALAR_FIELD],
    /// For each SGPR, the last constant that it was given. Any other value counts as 0.
    constants: [u32; SCALAR_FIELD],
}

impl Notes<'_> {
    fn finish(mut self) -> Sweep {
        for register in 0..SCALAR_FIELD {
            if let (Some(offset), end @ 1..) =
                (self.kernarg_offsets[register], self.early_load_ends[register])
            {
                self.need_kernarg(offset, end);
            }
        }
        self.sweep
    }

    #[inline]
    fn note_load(&mut self, load: ScalarLoad) {
        let Some(distance) = load.distance else { return };
        let end = (distance as i64 + i64::from(needed_of_load(load.count))).max(1) as u32;
        let base = load.base as usize % SCALAR_FIELD;
        match self.kernarg_offsets[base] {
            Some(offset) => self.need_kernarg(offset, end),
            None => self.early_load_ends[base] = self.early_load_ends[base].max(end),
        }
    }

    fn constant(&self, source: Source) -> u32 {
        match source {
            Source::Constant(value) => value,
            Source::Register(register) => self.constants[register as usize % SCALAR_FIELD],
        }
    }

    #[inline]
    fn note_constant(&mut self, to: u32, formula: Formula) {
        self.constants[to as usize % SCALAR_FIELD] = match formula {
            Formula::Copy(from) => self.constant(from),
            Formula::Sum(left, right) => self.constant(left).wrapping_add(self.constant(right)),
            _ => return,
        };
    }

    fn need_kernarg(&mut self, offset: u32, end: u32) {
        self.sweep.kernarg_needed =
            self.sweep.kernarg_needed.max(u64::from(offset) + u64::from(end));
    }

    fn note_call(&mut self, target: Option<u64>) {
        self.sweep.references.extend(target);
        self.sweep.has_call = true;
        self.sweep.may_write_any = true;
    }
}

impl Listener for Notes<'_> {
    #[inline]
    fn flow(&mut self, at: usize, instruction: Instruction) {
        let next = (at + instruction.size) as u64;
        match instruction.operation(self.decoder.isa) {
            Operation::Branch { distance, .. } => {
                let word = next.wrapping_add(distance) / u64::from(DWORD);
                if word < (self.code.len() / DWORD as usize) as u64 {
                    self.branch_targets.push(word as usize);
                } else {
                    self.note_call(Some(next.wrapping_add(distance)));
                }
            }
            Operation::CallRelative(distance) => self.note_call(Some(next.wrapping_add(distance))),
            Operation::Call(_) | Operation::Jump(_) => self.note_call(None),
            Operation::GetPc(_) => {
                self.sweep.references.extend(pc_relative::distance_at(
                    self.decoder.isa,
                    self.code,
                    at,
                ));
            }
            _ => {}
        }
    }

    #[inline]
    fn pointer(&mut self, instruction: Instruction) {
        let isa = self.decoder.isa;
        if let Some(load) = instruction.scalar_load(isa) {
            return self.note_load(load);
        }
        let Some(Arithmetic { to, formula }) = instruction.arithmetic(isa) else { return };
        self.note_constant(to, formula);
        let (from, added) = match formula {
            Formula::Copy(Source::Register(from)) | Formula::CopyPair(Source::Register(from)) => {
                (from, 0)
            }
            Formula::Sum(Source::Register(from), Source::Constant(added)) => (from, added),
            _ => return,
        };
        if let Some(&Some(offset)) = self.kernarg_offsets.get(from as usize) {
            let moved = offset.saturating_add((added as i32).max(0) as u32);
            let known = &mut self.kernarg_offsets[to as usize % SCALAR_FIELD];
            *known = Some(moved).max(*known);
        }
    }

    fn indexed(&mut self) {
        self.sweep.may_write_any = true;
    }

    fn may_use_scratch(&mut self, instruction: Instruction) {
        let Some(access) = self.decoder.scratch_access(instruction) else { return };
        if access.buffer.is_some() && !self.launch.has_scratch_buffer {
            return;
        }
        let base = access.base.map_or(0, |field| self.constant(Source::of_field(field)));
        let base = if access.buffer.is_some() { base / self.launch.lanes } else { base };
        self.sweep.scratch_end = self.sweep.scratch_end.max(access.end((base as i32).into()));
    }

    fn undecodable(&mut self) {
        self.sweep.is_in_doubt = true;
    }
}
