//! The operands of the instructions for LDS, flat memory and buffers.

use super::encoding::Encoding;
use super::instruction::sign_extend;
use super::operand::{Access, Bits, Field, size};
use super::registers::Bank;
use super::shapes::{Family, Kind, Shape, Size};
use crate::abi::Isa::{self, *};

// With these bits, the data is in AGPRs on the GPUs that can choose.
const LDS_DATA_IN_AGPRS: u32 = 25;
const DATA_IN_AGPRS: u32 = 55;

/// A load or store of scratch memory that has no VGPR in its address.
#[derive(Clone, Copy)]
pub(crate) struct ScratchAccess {
    /// The first of the four SGPRs that describe a buffer. It is scratch memory only if they say so. An
    /// instruction that is for scratch memory alone has none.
    pub buffer: Option<u32>,
    /// The scalar operand that is added to `offset`. For a buffer, it counts the bytes of the whole wave.
    pub base: Option<u32>,
    pub offset: i32,
    pub dwords: u32,
    pub is_store: bool,
}

/// The bit with which a load goes to the LDS, and to no register.
fn to_lds_bit(family: Family, encoding: Encoding) -> Option<u32> {
    match (encoding, family.isa()) {
        (Encoding::Buffer, Gfx8 | Gfx10) => Some(16),
        (Encoding::Flat, Gfx10) => Some(13),
        (Encoding::Flat, Gfx8) if family != Family::Gfx942 => Some(13),
        _ => None,
    }
}

/// The bit with which a load from a buffer writes a status into one more register.
fn status_bit(family: Family, encoding: Encoding) -> Option<u32> {
    match (encoding, family.isa()) {
        _ if family.chooses_bank() => None,
        (Encoding::Buffer, Gfx8 | Gfx10) => Some(55),
        (Encoding::Buffer, Gfx11) => Some(53),
        (Encoding::Buffer, _) => Some(22),
        _ => None,
    }
}

fn agpr_bit(family: Family, encoding: Encoding) -> Option<u32> {
    match encoding {
        _ if !family.chooses_bank() => None,
        Encoding::Ds => Some(LDS_DATA_IN_AGPRS),
        Encoding::Flat | Encoding::Buffer => Some(DATA_IN_AGPRS),
        _ => None,
    }
}

/// The bit with which an atomic operation in flat memory has a result.
fn return_bit(isa: Isa) -> u32 {
    match isa {
        Gfx11 => 14,
        Gfx12 | Gfx12_5 => 52,
        _ => 16,
    }
}

pub(super) fn modifier_bits(family: Family, encoding: Encoding, shape: &Shape) -> u64 {
    let returns = (shape.kind == Kind::Atomic).then(|| return_bit(family.isa()));
    let bits = [to_lds_bit, status_bit, agpr_bit].map(|bit| bit(family, encoding));
    bits.into_iter().chain([returns]).flatten().map(|bit| 1 << bit).sum()
}

/// Visits the fields that are always in the same place.
pub(super) fn data_fields(
    family: Family,
    encoding: Encoding,
    shape: &Shape,
    bits: Bits,
    visit: &mut impl FnMut(Field),
) {
    let has = |bit: Option<u32>| bit.is_some_and(|bit| bits.has(bit));
    let bank = if has(agpr_bit(family, encoding)) { Bank::Accumulator } else { Bank::Vector };
    let data =
        |low: u32, size: Size, access: Access| Field::new(low, 8, size, access).in_bank(bank);
    let [mut result, address, data0, data1, _] = shape.operands;
    let is_new = family.isa() >= Gfx12;
    let uses_a_buffer = result.width != 0;

    let returns_nothing = shape.kind == Kind::Atomic && !bits.has(return_bit(family.isa()));
    if has(to_lds_bit(family, encoding)) || returns_nothing {
        result.width = 0;
    } else if has(status_bit(family, encoding)) && result.width != 0 {
        result.width += 1;
    }
    match encoding {
        Encoding::Ds => {
            visit(data(56, result, Access::Write));
            visit(Field::new(32, 8, address, Access::Read));
            visit(data(40, data0, Access::Read));
            visit(data(48, data1, Access::Read));
        }
        Encoding::Flat => {
            visit(data(if is_new { 32 } else { 56 }, result, Access::Write));
            visit(data(if is_new { 55 } else { 40 }, data0, Access::Read));
        }
        _ => {
            let access = if shape.kind == Kind::Stores { Access::Read } else { Access::Write };
            visit(data(if is_new { 32 } else { 40 }, result, access));
            if uses_a_buffer {
                visit(buffer_field(family.isa()));
                visit(buffer_offset_field(family.isa()));
            }
        }
    }
}

fn buffer_field(isa: Isa) -> Field {
    let four = size(Bank::Scalar, 4);
    if isa >= Gfx12 {
        return Field::new(41, 7, four, Access::Address);
    }
    Field { unstored_bits: 2, ..Field::new(48, 5, four, Access::Address) }
}

fn buffer_offset_field(isa: Isa) -> Field {
    let one = size(Bank::Scalar, 1);
    if isa >= Gfx12 {
        return Field::new(0, 7, one, Access::Address);
    }
    Field::new(56, 8, one, Access::Address)
}

/// Visits the fields of an address whose form the instruction's bits choose.
pub(super) fn address_fields(
    family: Family,
    encoding: Encoding,
    shape: &Shape,
    bits: Bits,
    visit: &mut impl FnMut(Field),
) {
    if let Some(address) = Address::of(family, encoding, shape, bits) {
        address.fields(family.isa()).into_iter().for_each(visit);
    }
}

/// The form of the address of FLAT or BUFFER.
#[derive(Clone, Copy)]
pub(super) struct Address {
    pub vgprs: u32,
    /// These are the SGPRs with a base in flat memory.
    sgprs: u32,
    /// It may be in scratch memory.
    pub may_be_scratch: bool,
}

impl Address {
    #[inline]
    pub fn of(family: Family, encoding: Encoding, shape: &Shape, bits: Bits) -> Option<Self> {
        match encoding {
            _ if shape.operands[1].width == 0 => None,
            Encoding::Flat => Some(Self::of_flat(family, bits)),
            Encoding::Buffer => Some(Self::of_buffer(family.isa(), bits)),
            _ => None,
        }
    }

    /// It has one VGPR for each of the bits OFFEN and IDXEN that is set.
    #[inline]
    pub fn of_buffer(isa: Isa, bits: Bits) -> Self {
        let flags = match isa {
            Gfx11 => bits.get(54, 2),
            Gfx12 | Gfx12_5 => bits.get(62, 2),
            _ => bits.get(12, 2),
        };
        Self { vgprs: flags.div_ceil(2), sgprs: 0, may_be_scratch: isa <= Gfx10 }
    }

    #[inline]
    pub fn of_flat(family: Family, bits: Bits) -> Self {
        const SCRATCH: u32 = 1;
        const GLOBAL: u32 = 2;
        let isa = family.isa();
        let (segment, base) = match isa {
            Gfx11 => (bits.get(16, 2), bits.get(48, 7)),
            Gfx12 | Gfx12_5 => (bits.get(24, 2), bits.get(0, 7)),
            _ => (bits.get(14, 2), bits.get(48, 7)),
        };
        // Each family has its own values for "no register".
        let has_base = match isa {
            Gfx8 => base != 0x7f,
            Gfx10 => base != 0x7d && base != 0x7f,
            _ => base != 0x7c,
        };
        if segment == SCRATCH {
            let has_vgpr = match isa {
                Gfx8 if family == Family::Gfx942 => bits.has(13),
                Gfx8 => !has_base,
                Gfx10 => base == 0x7d,
                Gfx11 => bits.has(55),
                _ => bits.has(49),
            };
            return Self { vgprs: has_vgpr.into(), sgprs: has_base.into(), may_be_scratch: true };
        }
        // With a base in SGPRs, the VGPR holds only an offset of 32 bits.
        let sgprs = if has_base && (segment == GLOBAL || isa == Gfx12_5) { 2 } else { 0 };
        Self { vgprs: 2 - sgprs / 2, sgprs, may_be_scratch: false }
    }

    #[inline]
    pub fn fields(self, isa: Isa) -> [Field; 2] {
        let [vector_low, scalar_low] = if isa >= Gfx12 { [64, 0] } else { [32, 48] };
        [
            Field::new(vector_low, 8, size(Bank::Vector, self.vgprs), Access::Address),
            Field::new(scalar_low, 7, size(Bank::Scalar, self.sgprs), Access::Address),
        ]
    }
}

impl ScratchAccess {
    pub(super) fn of(
        family: Family,
        encoding: Encoding,
        shape: &Shape,
        bits: Bits,
    ) -> Option<Self> {
        let isa = family.isa();
        let address = Address::of(family, encoding, shape, bits)?;
        if address.vgprs != 0 || !address.may_be_scratch {
            return None;
        }
        let [first_operand, _, data, ..] = shape.operands;
        let dwords = first_operand.width.max(data.width).max(1);
        if encoding == Encoding::Buffer {
            return Some(Self {
                buffer: Some(bits.get(48, 5) * 4),
                base: Some(bits.get(56, 8)),
                offset: bits.get(0, 12) as i32,
                dwords,
                is_store: shape.kind == Kind::Stores,
            });
        }
        let [low, width] = match isa {
            Gfx10 => [0, 12],
            Gfx12 | Gfx12_5 => [72, 24],
            _ => [0, 13],
        };
        let [_, base] = address.fields(isa);
        Some(Self {
            buffer: None,
            base: (address.sgprs != 0).then(|| bits.get(base.low, base.bits)),
            offset: sign_extend(bits.get(low, width), width) as i32,
            dwords,
            is_store: data.width != 0,
        })
    }
}
