//! The decoder, prepared as tables for a sweep over all instructions.
//!
//! The top bits of an instruction lead to a `Layout`, which gives its length and its opcode. The opcode
//! leads to a `Form`, whose slots cut out the register fields. All of that is computed from `length` and
//! `decoder`, to which an unusual instruction falls back.

use std::sync::OnceLock;

use super::decoder::{Decoder, RESULT_IN_AGPRS};
use super::encoding::{Encoding, OpcodeField};
use super::fields::{LITERAL_32, is_dpp, is_sdwa};
use super::length;
use super::marks::Slot;
use super::operand::{Bits, span_of};
use super::shapes::{Family, Kind, Shape};
use crate::abi::{Gpu, Isa};

/// The top bits of the first word that tell the encoding.
const LAYOUT_BITS: u32 = 9;

/// It is a power of two, and more than all encodings together have opcodes.
const OPCODE_COUNT: usize = 4096;
const FORM_COUNT: usize = 256;
const UNUSUAL_FORM: u8 = 0;
const DUAL_FORM: u8 = 1;

/// What is left to do for an instruction when the slots of its form are marked.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Rest {
    #[default]
    Nothing,
    Flow,
    Pointer,
    /// It has a carry as its fifth operand.
    Carry,
    FlatAddress,
    BufferAddress,
    /// It is VOPD, which has no slots.
    Dual,
}

#[derive(Clone, Copy)]
pub(super) struct Form {
    pub slots: [Slot; 4],
    /// With one of these bits set, the instruction is unusual.
    modifier_bits: u64,
    pub rest: Rest,
}

impl Form {
    fn without_slots(rest: Rest) -> Self {
        Self { slots: std::array::from_fn(Slot::unused), modifier_bits: 0, rest }
    }

    fn unusual() -> Self {
        Self { modifier_bits: u64::MAX, ..Self::without_slots(Rest::Nothing) }
    }

    fn of(decoder: &Decoder, encoding: Encoding, shape: &Shape, bits: Bits) -> Self {
        let mut fields = Vec::new();
        decoder.fields(encoding, shape, bits, &mut |field| fields.push(field));
        fields.retain(|field| field.size.width != 0);
        let has_address = shape.operands[1].width != 0;
        let mut form = Self::without_slots(match (shape.kind, encoding) {
            (Kind::Indexed, _) => return Self::unusual(),
            (Kind::Flow, _) => Rest::Flow,
            (Kind::Pointer, _) => Rest::Pointer,
            (_, Encoding::Vop3) if fields.len() == 5 => Rest::Carry,
            (_, Encoding::Flat) if has_address => Rest::FlatAddress,
            (_, Encoding::Buffer) if has_address => Rest::BufferAddress,
            _ => Rest::Nothing,
        });
        for (slot, field) in form.slots.iter_mut().zip(fields) {
            *slot = Slot::of(field);
        }
        Self { modifier_bits: decoder.modifier_bits(encoding, shape), ..form }
    }
}

/// What the top bits of an instruction tell.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Layout {
    /// These have, for each source that can announce a literal: all of its bits, the value that does so,
    /// its lowest bit and its highest.
    source_bits: u64,
    literal_values: u64,
    lowest_bits: u64,
    highest_bits: u64,
    /// It is in bytes, without such a literal.
    size: u8,
    opcode_low: u8,
    opcode_mask: u16,
    first_opcode: u16,
    /// This is the source that can announce SDWA or DPP. The mask is 0 if there is none.
    announcer_low: u8,
    announcer_mask: u16,
}

impl Layout {
    /// It tries each source to see whether a literal makes the instruction longer.
    fn add_lengths(&mut self, isa: Isa, encoding: Encoding, first: u32) -> Option<()> {
        let words = |pair: u64| length::words(isa, pair as u32, (pair >> 32) as u32);
        // The opcodes of VOPD that have a literal of their own are unusual.
        let first = if encoding == Encoding::Vopd { first & !(0xf << 22) } else { first };
        let plain = words(first.into())?;
        self.size = 4 * plain as u8;
        let (lows, width): (&[u32], u32) = match encoding {
            Encoding::Vop1 | Encoding::Vop2 | Encoding::Vopc => (&[0], 9),
            Encoding::Vop3 | Encoding::Vop3p => (&[32, 41, 50], 9),
            Encoding::Sop1 | Encoding::Sop2 | Encoding::Sopc => (&[0, 8], 8),
            Encoding::Vopd => (&[0, 32], 9),
            _ => return Some(()),
        };
        for &low in lows {
            let literal = u64::from(LITERAL_32) << low;
            if words(u64::from(first) | literal) == Some(plain + 1) {
                self.source_bits |= u64::from(span_of(width)) << low;
                self.literal_values |= literal;
                self.lowest_bits |= 1 << low;
                self.highest_bits |= 1 << (low + width - 1);
            }
        }
        if width == 9 {
            (self.announcer_low, self.announcer_mask) = (lows[0] as u8, 0x1ff);
        }
        Some(())
    }

    /// A source that announces a literal is 0 in `differences`, so taking 1 from it sets its highest bit.
    #[inline]
    fn has_literal(&self, pair: u64) -> bool {
        let differences = (pair ^ self.literal_values) & self.source_bits;
        differences.wrapping_sub(self.lowest_bits) & !differences & self.highest_bits != 0
    }
}

pub(crate) struct Forms {
    pub decoder: Decoder,
    layouts: [Layout; 1 << LAYOUT_BITS],
    /// For each opcode of each encoding, the position of its form.
    by_opcode: [u8; OPCODE_COUNT],
    forms: [Form; FORM_COUNT],
    announces_more: [bool; 512],
}

impl Forms {
    /// They are prepared on first use. It is `None` for a GPU whose instructions kdbind does not know.
    pub fn of(gpu: &Gpu, lanes: u32) -> Option<&'static Self> {
        static ALL: [[OnceLock<Box<Forms>>; 2]; Family::COUNT] =
            [const { [const { OnceLock::new() }; 2] }; Family::COUNT];
        let family = Family::of(gpu)?;
        let cell = &ALL[family as usize][usize::from(lanes == 32)];
        Some(cell.get_or_init(|| Self::new(Decoder::new(family, lanes))))
    }

    fn new(decoder: Decoder) -> Box<Self> {
        let isa = decoder.isa;
        let mut all = Box::new(Self {
            decoder,
            layouts: [Layout::default(); 1 << LAYOUT_BITS],
            by_opcode: [UNUSUAL_FORM; OPCODE_COUNT],
            forms: [Form::unusual(); FORM_COUNT],
            announces_more: std::array::from_fn(|source| {
                is_sdwa(isa, source as u32) || is_dpp(isa, source as u32)
            }),
        });
        // gfx12.5 has literals of two lengths, so all of its instructions count as unusual.
        if isa == Isa::Gfx12_5 {
            return all;
        }
        all.forms[usize::from(DUAL_FORM)] = Form::without_slots(Rest::Dual);
        let mut builder = Builder { all: &mut all, opcode_count: 1, form_count: 2 };
        let mut by_encoding = [None; Encoding::COUNT];
        for top in 0..1 << LAYOUT_BITS {
            let first = top << (32 - LAYOUT_BITS);
            let encoding = Encoding::of(isa, first);
            let mut layout =
                *by_encoding[encoding as usize].get_or_insert_with(|| builder.add(encoding));
            if layout.add_lengths(isa, encoding, first).is_some() {
                builder.all.layouts[top as usize] = layout;
            }
        }
        all
    }

    #[inline]
    fn layout(&self, pair: u64) -> &Layout {
        &self.layouts[pair as u32 as usize >> (32 - LAYOUT_BITS)]
    }

    /// The size in bytes of the instruction that starts with a pair of words, unless that is unusual.
    #[inline]
    pub(super) fn size(&self, pair: u64) -> u8 {
        let layout = self.layout(pair);
        layout.size + 4 * u8::from(layout.has_literal(pair))
    }

    /// It is `None` for an unusual instruction.
    #[inline]
    pub(super) fn form(&self, pair: u64) -> Option<&Form> {
        let layout = self.layout(pair);
        let opcode = (pair >> layout.opcode_low) as usize & usize::from(layout.opcode_mask);
        let position = self.by_opcode[(usize::from(layout.first_opcode) + opcode) % OPCODE_COUNT];
        let form = &self.forms[usize::from(position)];
        let announcer =
            (pair >> layout.announcer_low) as usize & usize::from(layout.announcer_mask);
        // Zeros must count as unusual too, if their form is.
        let is_usual =
            (pair | 1) & form.modifier_bits == 0 && !self.announces_more[announcer % 512];
        is_usual.then_some(form)
    }
}

struct Builder<'b> {
    all: &'b mut Forms,
    opcode_count: usize,
    form_count: usize,
}

impl Builder<'_> {
    /// Adds the forms of an encoding's opcodes, and gives a layout that leads to them.
    fn add(&mut self, encoding: Encoding) -> Layout {
        let decoder = &self.all.decoder;
        let OpcodeField { low, width } = encoding.opcode_field(decoder.isa);
        // The bit that chooses the bank of a matrix is just below the opcode, and counts as part of it.
        let bank_bits = u32::from(encoding == Encoding::Vop3p && decoder.family.chooses_bank());
        let mut made = vec![[None; 2]; decoder.shapes.rows.len()];
        let first_opcode = self.opcode_count;
        self.opcode_count += 1 << (width + bank_bits);
        for number in 0..1 << (width + bank_bits) {
            let decoder = &self.all.decoder;
            let bank = number & bank_bits as usize;
            let form = match decoder.shapes.position(encoding, number >> bank_bits) {
                None if encoding == Encoding::Vopd
                    && length::dual_words((number << low) as u32, 0) == 2 =>
                {
                    DUAL_FORM
                }
                None => UNUSUAL_FORM,
                Some(row) => made[row][bank].unwrap_or_else(|| {
                    let bits = Bits((bank as u128) << RESULT_IN_AGPRS);
                    let decoder = &self.all.decoder;
                    let form = Form::of(decoder, encoding, &decoder.shapes.rows[row], bits);
                    *made[row][bank].insert(self.push(form))
                }),
            };
            self.all.by_opcode[first_opcode + number] = form;
        }
        Layout {
            opcode_low: (low - bank_bits) as u8,
            opcode_mask: span_of(width + bank_bits) as u16,
            first_opcode: first_opcode as u16,
            ..Layout::default()
        }
    }

    fn push(&mut self, form: Form) -> u8 {
        self.all.forms[self.form_count] = form;
        self.form_count += 1;
        (self.form_count - 1) as u8
    }
}
