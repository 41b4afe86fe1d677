//! A table in which a sweep marks the operands that it meets, without a branch.

use super::operand::{Access, Field, Operand, SGPR_COUNT, span_of};
use super::registers::{Bank, RegisterSet};

/// Each access has its own cells. The numbers of a field of 9 bits fit them as they are: scalars come
/// first, then VGPRs, and after a gap AGPRs.
const CELLS_PER_ACCESS: usize = 1024;
const CELL_COUNT: usize = 4 * CELLS_PER_ACCESS;
/// The slots that have no operand mark the cells from here on.
const UNUSED_CELLS: usize = 3 * CELLS_PER_ACCESS;

fn first_cell(access: Access, bank: Bank) -> usize {
    let in_access = match bank {
        Bank::Scalar => 0,
        Bank::Vector => 256,
        Bank::Accumulator => 768,
    };
    access as usize * CELLS_PER_ACCESS + in_access
}

/// The operands that some code has. Each cell has the `Operand::span` of all that start at one register.
pub(crate) struct Marks([u32; CELL_COUNT]);

impl Default for Marks {
    fn default() -> Self {
        Self([0; CELL_COUNT])
    }
}

impl Marks {
    #[inline]
    pub(super) fn add(&mut self, operand: Operand) {
        let cell = first_cell(operand.access, operand.bank) + operand.first as usize;
        self.0[cell % CELL_COUNT] |= operand.span();
    }

    /// Marks the operands that some slots cut out of the first two words of an instruction.
    #[inline]
    pub(super) fn add_slots(&mut self, slots: &[Slot], pair: u64) {
        for slot in slots {
            let number = pair.rotate_right(slot.rotation.into()) as u32 & u32::from(slot.mask);
            self.0[(slot.first_cell + number) as usize % CELL_COUNT] |= slot.span;
        }
    }

    /// Takes out the registers of one access.
    pub fn take(&mut self, access: Access) -> Marked {
        // Most registers are not used at all, so their cells are passed over in groups.
        const GROUP: usize = 16;
        let mut marked = Marked::default();
        for bank in Bank::ALL {
            let count = if bank == Bank::Scalar {
                (SGPR_COUNT as usize).next_multiple_of(GROUP)
            } else {
                256
            };
            let (groups, _) = self.0[first_cell(access, bank)..][..count].as_chunks_mut::<GROUP>();
            if bank == Bank::Scalar {
                groups.as_flattened_mut()[SGPR_COUNT as usize..].fill(0);
            }
            for (position, group) in groups.iter_mut().enumerate() {
                if group.iter().fold(0, |any, span| any | span) == 0 {
                    continue;
                }
                let (mut all, mut firsts) = (0, 0);
                for (shift, span) in std::mem::take(group).into_iter().enumerate() {
                    all |= u64::from(span) << shift;
                    firsts |= u64::from(span & 1) << shift;
                }
                marked.all.add_span(bank, (position * GROUP) as u32, all);
                marked.firsts.add_span(bank, (position * GROUP) as u32, firsts);
            }
        }
        marked
    }
}

#[derive(Default)]
pub(crate) struct Marked {
    pub all: RegisterSet,
    /// It has only the first register of each operand.
    pub firsts: RegisterSet,
}

/// One register field, ready to be marked.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    span: u32,
    rotation: u16,
    mask: u16,
    first_cell: u32,
}

impl Slot {
    pub fn of(field: Field) -> Self {
        let Field { low, bits, unstored_bits, size, access } = field;
        let stored_bits = if size.is_half && bits == 8 { 7 } else { bits };
        let vector_start = if bits == 9 { first_cell(Access::Read, Bank::Vector) } else { 0 };
        Self {
            span: span_of(size.width),
            rotation: ((64 + low - unstored_bits) % 64) as u16,
            mask: (span_of(stored_bits) << unstored_bits) as u16,
            first_cell: (first_cell(access, size.bank) - vector_start) as u32,
        }
    }

    /// Each position has a cell of its own, so that it does not wait for the others.
    pub fn unused(position: usize) -> Self {
        Self { span: 0, rotation: 0, mask: 0, first_cell: (UNUSED_CELLS + position) as u32 }
    }
}
