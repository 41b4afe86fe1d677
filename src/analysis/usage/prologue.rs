//! Follows the kernarg pointer through the start of a kernel, for as long as a register has it.
//!
//! Tensile's kernels soon reuse that register, and then load through it at offsets which the sweep cannot
//! clear. This goes through the code in its order and leaves out the branches back, so it may still see the
//! pointer where `flow` does not, but never the other way round.

use std::collections::BTreeMap;

use super::Launch;
use super::scalars::Scalars;
use crate::isa::decoder::Decoder;
use crate::isa::instruction::{Instruction, Operation};

/// No load needs a larger kernarg segment than the result. It is `None` if that is not found.
pub(crate) fn kernarg_needed(decoder: &Decoder, launch: Launch, code: &[u8]) -> Option<u64> {
    let mut ahead = Ahead::default();
    for entry in launch.entries() {
        ahead.enter(entry, &Scalars::at_launch(launch));
    }
    let mut needed = 0;
    let mut at = 0;
    let mut first_skipped = usize::MAX;
    while let Some((start, mut scalars)) = ahead.blocks.pop_first() {
        if start > at {
            first_skipped = first_skipped.min(at);
        }
        at = start;
        while at < code.len() {
            if !scalars.has_kernarg() && at > ahead.last_with_pointer {
                return Some(needed);
            }
            let instruction = Instruction::read(decoder.isa, &code[at..])?;
            if let Some(load) = scalars.kernarg_load(decoder, at, instruction) {
                needed = needed.max(load.kernarg_needed());
            }
            at += instruction.size;
            scalars.update(decoder, instruction, at);
            match instruction.operation(decoder.isa) {
                Operation::Branch { distance, is_conditional } => {
                    let target = at.wrapping_add(distance as usize);
                    if target >= at {
                        ahead.enter(target, &scalars);
                    } else if scalars.has_kernarg() && at > first_skipped {
                        return None;
                    }
                    if !is_conditional {
                        break;
                    }
                }
                Operation::Jump(_) if scalars.has_kernarg() => return None,
                Operation::Jump(_) | Operation::End => break,
                _ if instruction.is_abort(decoder.isa) => break,
                _ => {}
            }
            if ahead.blocks.first_key_value().is_some_and(|(&next, _)| next <= at) {
                ahead.enter(at, &scalars);
                break;
            }
        }
    }
    Some(needed)
}

/// The blocks that are still to come.
#[derive(Default)]
struct Ahead {
    blocks: BTreeMap<usize, Scalars>,
    /// After this offset, none of them starts with the pointer.
    last_with_pointer: usize,
}

impl Ahead {
    fn enter(&mut self, start: usize, scalars: &Scalars) {
        let known = self.blocks.entry(start).or_insert_with(|| scalars.clone());
        known.intersect(scalars);
        if known.has_kernarg() {
            self.last_with_pointer = self.last_with_pointer.max(start);
        }
    }
}
