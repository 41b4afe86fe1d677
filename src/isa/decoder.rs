//! The registers that an instruction names, from gfx8 to gfx12.5.
//!
//! Each encoding has its register fields in fixed places, and the opcode's `Shape` says which of them are
//! used. Registers that an instruction uses without naming them, such as `vcc`, are left out.

use super::encoding::Encoding;
use super::fields::{is_dpp, is_sdwa};
use super::instruction::Instruction;
use super::memory::{self, ScratchAccess};
use super::operand::{Access, Bits, Field, Operand, size};
use super::registers::Bank;
use super::shapes::{Family, Kind, Shape, Shapes};
use crate::abi::Isa::{self, *};

/// Finds the operands of the instructions of one family of GPUs, for one size of wave.
pub(crate) struct Decoder {
    pub isa: Isa,
    pub(super) family: Family,
    pub(super) shapes: Shapes,
    pub lanes: u32,
}

impl Decoder {
    pub(super) fn new(family: Family, lanes: u32) -> Self {
        Self { isa: family.isa(), family, shapes: Shapes::new(family, lanes), lanes }
    }

    #[inline]
    pub(super) fn shape(&self, encoding: Encoding, first: u32) -> Option<&Shape> {
        Some(&self.shapes.rows[self.shapes.position(encoding, encoding.opcode(self.isa, first))?])
    }

    /// Visits the operands of an instruction. It gives `None` for an opcode that is not known.
    pub fn operands(
        &self,
        instruction: Instruction,
        mut visit: impl FnMut(Operand),
    ) -> Option<Kind> {
        let bits = Bits::of(instruction);
        let mut visit_field = |field: Field| field.operand(bits).into_iter().for_each(&mut visit);
        match Encoding::of(self.isa, instruction.words[0]) {
            Encoding::Other => Some(Kind::Indexed),
            Encoding::Vopd => {
                dual_operands(bits, &mut visit);
                Some(Kind::Plain)
            }
            encoding => {
                let shape = self.shape(encoding, instruction.words[0])?;
                self.fields(encoding, shape, bits, &mut visit_field);
                memory::address_fields(self.family, encoding, shape, bits, &mut visit_field);
                Some(shape.kind)
            }
        }
    }

    pub fn scratch_access(&self, instruction: Instruction) -> Option<ScratchAccess> {
        let encoding = Encoding::of(self.isa, instruction.words[0]);
        let shape = self.shape(encoding, instruction.words[0])?;
        ScratchAccess::of(self.family, encoding, shape, Bits::of(instruction))
    }

    /// Visits the fields of an instruction, but for those that `memory::address_fields` has. Of its bits,
    /// only the `modifier_bits` and an announcement of SDWA or DPP make a difference.
    pub(super) fn fields(
        &self,
        encoding: Encoding,
        shape: &Shape,
        bits: Bits,
        visit: &mut impl FnMut(Field),
    ) {
        let [result, source0, source1, ..] = shape.operands;
        let result_access = if shape.kind == Kind::Stores { Access::Read } else { Access::Write };
        match encoding {
            Encoding::Vop1 | Encoding::Vop2 | Encoding::Vopc => {
                self.short_fields(encoding, shape, bits, visit);
            }
            Encoding::Vop3 | Encoding::Vop3p => self.long_fields(shape, bits, visit),
            Encoding::Sop1 | Encoding::Sop2 | Encoding::Sopc | Encoding::Sopk => {
                visit(Field::new(16, 7, result, result_access));
                visit(Field::new(0, 8, source0, Access::Read));
                visit(Field::new(8, 8, source1, Access::Read));
            }
            Encoding::Smem => {
                visit(Field::new(6, 7, result, result_access));
                visit(Field { unstored_bits: 1, ..Field::new(0, 6, source0, Access::Address) });
            }
            Encoding::Ds | Encoding::Flat | Encoding::Buffer => {
                memory::data_fields(self.family, encoding, shape, bits, visit);
            }
            Encoding::Sopp | Encoding::Vopd | Encoding::Other => {}
        }
    }

    /// The bits that change the `fields` of an instruction when they are set.
    pub(super) fn modifier_bits(&self, encoding: Encoding, shape: &Shape) -> u64 {
        match encoding {
            // The same bit is set in the constants.
            Encoding::Vop1 | Encoding::Vop2 | Encoding::Vopc if shape.operands[1].is_half => 1 << 7,
            Encoding::Vop3p if shape.kind == Kind::Matrix => {
                1 << SOURCE0_IN_AGPRS | 1 << SOURCE1_IN_AGPRS
            }
            _ => memory::modifier_bits(self.family, encoding, shape),
        }
    }

    /// The fields of VOP1, VOP2 and VOPC.
    fn short_fields(
        &self,
        encoding: Encoding,
        shape: &Shape,
        bits: Bits,
        visit: &mut impl FnMut(Field),
    ) {
        let [result, source0, source1, ..] = shape.operands;
        let access0 = if shape.kind == Kind::Swaps { Access::Write } else { Access::Read };
        let mut source0 = Field::new(0, 9, source0, access0);
        let mut source1 = Field::new(9, 8, source1, Access::Read);

        // With DPP or SDWA, the first source is in the second word. SDWA can make SGPRs of the operands.
        let has_sdwa = is_sdwa(self.isa, bits.get(0, 9));
        if has_sdwa || is_dpp(self.isa, bits.get(0, 9)) {
            source0 = Field { low: 32, bits: 8, ..source0 };
        }
        if has_sdwa && bits.has(55) {
            source0 = source0.in_bank(Bank::Scalar);
        }
        if has_sdwa && bits.has(63) {
            source1 = source1.in_bank(Bank::Scalar);
        }
        if has_sdwa && encoding == Encoding::Vopc && bits.has(47) {
            visit(Field::new(40, 7, size(Bank::Scalar, self.lanes / 32), Access::Write));
        }
        visit(Field::new(17, 8, result, Access::Write));
        visit(source0);
        visit(source1);
    }

    /// The fields of VOP3 and VOP3P.
    fn long_fields(&self, shape: &Shape, bits: Bits, visit: &mut impl FnMut(Field)) {
        let [result, source0, source1, source2, carry] = shape.operands;
        let access0 = if shape.kind == Kind::Swaps { Access::Write } else { Access::Read };
        let mut fields = [
            Field::new(0, 8, result, Access::Write),
            Field::new(32, 9, source0, access0),
            Field::new(41, 9, source1, Access::Read),
            Field::new(50, 9, source2, Access::Read),
            Field::new(8, 7, carry, Access::Write),
        ];
        if self.isa >= Gfx11 && is_dpp(self.isa, bits.get(32, 9)) {
            fields[1] = Field { low: 64, bits: 8, ..fields[1] };
        }
        if shape.kind == Kind::Matrix {
            let result_in_agprs = self.family.chooses_bank() && bits.has(RESULT_IN_AGPRS);
            // The third source lies where the result does, unless it is the index of a sparse matrix.
            let in_agprs = [
                result_in_agprs,
                bits.has(SOURCE0_IN_AGPRS),
                bits.has(SOURCE1_IN_AGPRS),
                result_in_agprs && source2.width == result.width,
            ];
            for (field, _) in fields.iter_mut().zip(in_agprs).filter(|(_, is_so)| *is_so) {
                field.size.bank = Bank::Accumulator;
            }
        }
        fields.into_iter().for_each(visit);
    }
}

// These bits of a matrix instruction put an operand into AGPRs.
pub(super) const RESULT_IN_AGPRS: u32 = 15;
const SOURCE0_IN_AGPRS: u32 = 59;
const SOURCE1_IN_AGPRS: u32 = 60;

/// The operands of VOPD, which holds two operations, X and Y.
#[inline]
pub(super) fn dual_operands(bits: Bits, visit: &mut impl FnMut(Operand)) {
    const V_DUAL_MOV_B32: u32 = 8;
    let result = |first, width| Operand { bank: Bank::Vector, first, width, access: Access::Write };
    let source = |low, field_bits, width| {
        Field::new(low, field_bits, size(Bank::Vector, width), Access::Read).operand(bits)
    };
    let is_long = bits.get(26, 6) == 0x33;
    let operands = if is_long {
        // gfx12.5 has a form of three words, in which X can work on doubles. Third sources are left out.
        let (x_opcode, y_opcode) = (bits.get(18, 6), bits.get(12, 6));
        let x_width = if x_opcode >= 0x20 { 2 } else { 1 };
        [
            Some(result(bits.get(64, 8), x_width)),
            Some(result(bits.get(88, 8), 1)),
            source(0, 9, x_width),
            source(32, 9, 1),
            source(48, 8, x_width).filter(|_| x_opcode != V_DUAL_MOV_B32),
            source(72, 8, 1).filter(|_| y_opcode != V_DUAL_MOV_B32),
        ]
    } else {
        // Y's lowest bit is not stored, since one result must be even and the other odd.
        let x_result = bits.get(56, 8);
        [
            Some(result(x_result, 1)),
            Some(result(bits.get(49, 7) << 1 | !x_result & 1, 1)),
            source(0, 9, 1),
            source(32, 9, 1),
            source(9, 8, 1).filter(|_| bits.get(22, 4) != V_DUAL_MOV_B32),
            source(41, 8, 1).filter(|_| bits.get(17, 5) != V_DUAL_MOV_B32),
        ]
    };
    operands.into_iter().flatten().for_each(visit);
}
