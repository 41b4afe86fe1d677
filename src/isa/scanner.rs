//! Marks the operands of all instructions of some code, one after the other.
//!
//! A branch that the processor cannot predict costs more than a whole instruction. So a first pass over a
//! block of code does the same for each instruction: it marks the slots of its form, and lists it if it has
//! a rest. A second pass does those rests.

use super::decoder::dual_operands;
use super::encoding::Encoding;
use super::forms::{Forms, Rest};
use super::instruction::Instruction;
use super::marks::Marks;
use super::memory::Address;
use super::operand::{Access, Bits, Operand};
use super::registers::Bank;
use super::shapes::Kind;

/// A block has so many words, so that both passes find it in the fastest cache.
const BLOCK: usize = 1024;

/// The passes read so many bytes from the start of an instruction. The last instructions lack them.
const WINDOW: usize = 12;

/// What a sweep wants to know besides the operands. `at` is an offset in the code.
pub(crate) trait Listener {
    fn flow(&mut self, at: usize, instruction: Instruction);
    fn pointer(&mut self, instruction: Instruction);
    fn indexed(&mut self);
    fn may_use_scratch(&mut self, instruction: Instruction);
    fn undecodable(&mut self);
}

/// An instruction with a rest. Its offset counts from the start of its block.
#[derive(Clone, Copy, Default)]
struct Listed {
    offset: u16,
    size: u8,
    rest: Rest,
}

/// Its memory serves for one scan after the other.
pub(crate) struct Scanner {
    pub marks: Box<Marks>,
    /// For each word of the last code, whether an instruction starts there.
    pub starts: Vec<bool>,
    listed: Box<[Listed; BLOCK]>,
    listed_count: usize,
}

impl Default for Scanner {
    fn default() -> Self {
        let listed = Box::new([Listed::default(); BLOCK]);
        Self { marks: Box::default(), starts: Vec::new(), listed, listed_count: 0 }
    }
}

impl Scanner {
    pub fn scan(&mut self, forms: &Forms, code: &[u8], listener: &mut impl Listener) {
        self.starts.clear();
        self.starts.resize(code.len() / 4, false);
        let mut at = 0;
        while at + WINDOW <= code.len() {
            at = self.scan_block(forms, code, at, listener);
        }
        while let Some(is_start) = self.starts.get_mut(at / 4) {
            *is_start = true;
            at += decode_whole(forms, code, at, &mut self.marks, listener);
        }
    }

    /// Gives the offset of the first instruction after the block.
    fn scan_block(
        &mut self,
        forms: &Forms,
        code: &[u8],
        start: usize,
        listener: &mut impl Listener,
    ) -> usize {
        let words = BLOCK.min((code.len() - start - WINDOW) / 4 + 1);
        let end = start + 4 * words;
        self.listed_count = 0;
        let mut at = start;
        while at < end {
            at = start + self.mark_usual(forms, &code[start..end + 4], start / 4, at - start);
            if at < end {
                at += decode_whole(forms, code, at, &mut self.marks, listener);
            }
        }

        for &Listed { offset, size, rest } in &self.listed[..self.listed_count] {
            let at = start + usize::from(offset);
            let (window, _) = code[at..at + WINDOW].as_chunks();
            let words = [window[0], window[1], window[2]].map(u32::from_le_bytes);
            let instruction = Instruction { words, size: size.into() };
            do_rest(forms, rest, at, instruction, &mut self.marks, listener);
        }
        at
    }

    /// Goes on from an offset in a block, and gives that of its end or of an unusual instruction. The block
    /// has one more word, for the sake of its last instruction.
    #[inline(never)]
    fn mark_usual(
        &mut self,
        forms: &Forms,
        block: &[u8],
        first_word: usize,
        mut offset: usize,
    ) -> usize {
        let starts = &mut self.starts[first_word..];
        let (marks, listed) = (&mut *self.marks, &mut *self.listed);
        let mut count = self.listed_count;
        while let Some(&bytes) = block.get(offset..offset + 8).and_then(|it| it.first_chunk()) {
            let pair = u64::from_le_bytes(bytes);
            starts[offset / 4] = true;
            let Some(form) = forms.form(pair) else { break };
            let size = forms.size(pair);
            marks.add_slots(&form.slots, pair);
            listed[count % BLOCK] = Listed { offset: offset as u16, size, rest: form.rest };
            count += usize::from(form.rest != Rest::Nothing);
            offset += usize::from(size);
        }
        self.listed_count = count;
        offset
    }
}

#[inline]
fn do_rest(
    forms: &Forms,
    rest: Rest,
    at: usize,
    instruction: Instruction,
    marks: &mut Marks,
    listener: &mut impl Listener,
) {
    let (decoder, bits) = (&forms.decoder, Bits::of(instruction));
    let address = match rest {
        Rest::Nothing => return,
        Rest::Flow => return listener.flow(at, instruction),
        Rest::Pointer => return listener.pointer(instruction),
        Rest::Dual => return dual_operands(bits, &mut |operand| marks.add(operand)),
        Rest::Carry => {
            let (first, width) = (bits.get(8, 7), decoder.lanes / 32);
            return marks.add(Operand { bank: Bank::Scalar, first, width, access: Access::Write });
        }
        Rest::FlatAddress => Address::of_flat(decoder.family, bits),
        Rest::BufferAddress => Address::of_buffer(decoder.isa, bits),
    };
    for field in address.fields(decoder.isa) {
        let (bank, width) = (field.size.bank, field.size.width);
        marks.add(Operand {
            bank,
            first: bits.get(field.low, field.bits),
            width,
            access: field.access,
        });
    }
    if address.vgprs == 0 && address.may_be_scratch {
        listener.may_use_scratch(instruction);
    }
}

/// Takes an unusual instruction through the whole decoder, and gives its size. What is none counts as one
/// word.
#[inline(never)]
fn decode_whole(
    forms: &Forms,
    code: &[u8],
    at: usize,
    marks: &mut Marks,
    listener: &mut impl Listener,
) -> usize {
    let decoder = &forms.decoder;
    let Some(instruction) = Instruction::read(decoder.isa, &code[at..]) else {
        listener.undecodable();
        return 4;
    };
    match decoder.operands(instruction, |operand| marks.add(operand)) {
        Some(Kind::Flow) => listener.flow(at, instruction),
        Some(Kind::Pointer) => listener.pointer(instruction),
        Some(Kind::Indexed) => listener.indexed(),
        Some(Kind::Plain | Kind::Stores | Kind::Atomic | Kind::Swaps | Kind::Matrix) => {}
        None => listener.undecodable(),
    }
    if matches!(Encoding::of(decoder.isa, instruction.words[0]), Encoding::Flat | Encoding::Buffer)
    {
        listener.may_use_scratch(instruction);
    }
    instruction.size
}

#[cfg(test)]
mod tests {
    use proptest::prelude::Rng;
    use proptest::test_runner::{RngAlgorithm, TestRng};

    use super::*;
    use crate::abi::Gpu;

    /// It counts the calls of `flow`, `pointer`, `indexed` and `undecodable`.
    #[derive(Debug, Default, PartialEq)]
    struct Counts([usize; 4]);

    impl Listener for Counts {
        fn flow(&mut self, _: usize, _: Instruction) {
            self.0[0] += 1;
        }
        fn pointer(&mut self, _: Instruction) {
            self.0[1] += 1;
        }
        fn indexed(&mut self) {
            self.0[2] += 1;
        }
        fn may_use_scratch(&mut self, _: Instruction) {}
        fn undecodable(&mut self) {
            self.0[3] += 1;
        }
    }

    /// Few bits are set in some, and others announce a literal, SDWA or DPP.
    fn random_word(random: &mut TestRng) -> u32 {
        let word = random.next_u32();
        match random.next_u32() % 8 {
            0 => word & !0x1ff | [255, 255, 249, 250, 233][word as usize % 5],
            1 => word & !0x3_fe00 | [255 << 8, 255 << 9][word as usize % 2],
            2..5 => word & (random.next_u32() | 0xfc00_0000),
            _ => word,
        }
    }

    #[test]
    fn the_tables_give_what_the_whole_decoder_does() {
        let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
        let mut scanner = Scanner::default();
        let mut marks = Marks::default();
        for name in ["gfx908", "gfx90a", "gfx950", "gfx1030", "gfx1100", "gfx1201"] {
            let gpu = Gpu::by_name(name).unwrap();
            for lanes in [32, 64].into_iter().filter(|&lanes| gpu.has_wave_size(lanes)) {
                let forms = Forms::of(gpu, lanes).unwrap();
                for count in (0..600).map(|round| if round == 0 { 3 * BLOCK } else { 8 }) {
                    let mut code = Vec::new();
                    let mut starts = Vec::new();
                    while starts.len() < count {
                        let words = [0; 5].map(|_| random_word(&mut random).to_le_bytes());
                        if let Some(instruction) = Instruction::read(gpu.isa, words.as_flattened())
                        {
                            starts.push(code.len());
                            code.extend(&words.as_flattened()[..instruction.size]);
                        }
                    }
                    let (mut fast, mut whole) = (Counts::default(), Counts::default());
                    scanner.scan(forms, &code, &mut fast);
                    for &at in &starts {
                        decode_whole(forms, &code, at, &mut marks, &mut whole);
                    }
                    let found = (0..code.len()).step_by(4).filter(|at| scanner.starts[at / 4]);
                    assert_eq!(
                        (Vec::from_iter(found), fast),
                        (starts, whole),
                        "{name} {code:02x?}"
                    );
                    for access in [Access::Read, Access::Address, Access::Write] {
                        let (fast, whole) = (scanner.marks.take(access), marks.take(access));
                        assert_eq!(
                            (fast.all, fast.firsts),
                            (whole.all, whole.firsts),
                            "{name} {code:02x?}"
                        );
                    }
                }
            }
        }
    }
}
